// An application outside the checkout, with the packed tarball installed in it.
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../tools.ts";
import { parseColumns, createTempFile, weatherPath } from "../trainer.ts";

const { version } = JSON.parse(readFileSync(join(root, "web/package.json"), "utf8"));
export const appDirectory = createTempFile("");
createTempFile("package.json", '{ "type": "module", "private": true }');
const tarballPath = join(root, `web/gapweave-${version}.tgz`);
execFileSync("npm", ["install", "--offline", "--no-audit", tarballPath], {
  cwd: appDirectory,
  shell: process.platform === "win32",
});

export const modelPath = createTempFile("weather.safetensors");
cpSync(join(root, "examples/weather.safetensors"), modelPath);

/** The start of the weather example, with a temperature outage and a missing row. */
export const csv = readFileSync(weatherPath, "utf8")
  .split("\n")
  .slice(0, 300)
  .map((line, row) => (row > 100 && row < 120 ? line.replace(/,[^,]*/, ",") : line))
  .toSpliced(200, 1)
  .join("\n");
export const csvPath = createTempFile("input.csv", csv);
const { time, ...columns } = parseColumns(csv);
export const table = { time, columns };

/** Converts a result to the form that `parseColumns` returns. */
export function flattenResult({ time, columns }): Record<string, number[]> {
  return Object.fromEntries(Object.entries({ time, ...columns }).map(([name, values]) => [name, Array.from(values)]));
}

/** Imports the package as the application resolves it. */
export function importPackage() {
  return import(createTempFile("entry.js", 'export * from "gapweave";'));
}
