// Bundles each report into a single HTML file that the command line embeds. The files are committed, so that building
// the command line does not require Node.js. With --check, this script fails if a file is out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, type Rolldown } from "vite";

const sourceDirectory = import.meta.dirname;
const readText = (path: string): string => readFileSync(join(sourceDirectory, path), "utf8");
const licenseComment = `/* Includes uPlot.\n\n${readText("../node_modules/uplot/LICENSE")} */`;

async function bundlePage(name: string): Promise<string> {
  const [{ output }] = (await build({
    root: sourceDirectory,
    logLevel: "warn",
    build: { write: false, lib: { entry: `${name}.ts`, formats: ["iife"], name, cssFileName: name } },
  })) as [Rolldown.RolldownOutput];
  const css = output.find((file) => file.type === "asset")?.source;
  return readText(`${name}.html`)
    .replace("<!-- style -->", () => `<style>${String(css).trim()}</style>`)
    .replace("<!-- script -->", () => `<script>\n${licenseComment}\n${output[0].code.trim()}\n</script>`);
}

for (const name of ["report", "evaluation"]) {
  const html = await bundlePage(name);
  const assetPath = `../../native-trainer/assets/${name}.html`;
  if (!process.argv.includes("--check")) writeFileSync(join(sourceDirectory, assetPath), html);
  else if (readText(assetPath) !== html)
    throw new Error(`${name}.html is out of date; run \`node web/report/build.ts\``);
}
