// Times the GRU-GBN of Dong et al. (2023) in Chromium: Gapweave, onnxruntime-web and TensorFlow.js. See ../README.md.
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { launch, serve } from "../../tests/browser.ts";
import { SHAPES } from "./network.ts";
import type { Workload, Measurement } from "./pages/harness.ts";
import { buildSite } from "./site.ts";

const PAGE_PATHS = {
  gapweave: "gapweave.html?",
  onnxruntime: "onnxruntime.html?",
  tfjs_wasm: "tensorflow.html?backend=wasm&",
  tfjs_cpu: "tensorflow.html?backend=cpu&",
};
type Library = keyof typeof PAGE_PATHS;
const COMPARED_LIBRARIES: Record<Workload, Library[]> = {
  forward: ["onnxruntime"],
  train: ["tfjs_wasm", "tfjs_cpu"],
  cold: ["onnxruntime", "tfjs_wasm", "tfjs_cpu"],
};

const { values: flags, positionals } = parseArgs({ allowPositionals: true, options: { quick: { type: "boolean" } } });
const invalidName = positionals.find((name) => !Object.hasOwn(SHAPES, name));
if (invalidName) throw new Error(`${invalidName} is not one of ${Object.keys(SHAPES).join(", ")}`);
const shapeNames = positionals.length > 0 ? positionals : Object.keys(SHAPES);

using directory = mkdtempDisposableSync(join(tmpdir(), "gapweave-"));
await buildSite(directory.path, shapeNames);
await using site = await serve(directory.path);
await using browser = await launch();

/** Each page has its own browser context, so its caches are empty. */
async function measureOnce(library: Library, workload: Workload, shape: string): Promise<Measurement> {
  await using page = await browser.newPage();
  page.on("pageerror", (error) => console.error(`${library}: ${error.message}`));
  await page.goto(`${site.url}${PAGE_PATHS[library]}workload=${workload}&shape=${shape}${flags.quick ? "&quick" : ""}`);
  return await page.evaluate(() => globalThis.measurement);
}

/** A page has only one cold start, so that workload takes the median of several pages. */
async function measureMedian(library: Library, workload: Workload, shape: string): Promise<Measurement> {
  const measurements: Measurement[] = [];
  const pageCount = workload === "cold" && !flags.quick ? 3 : 1;
  while (measurements.length < pageCount) measurements.push(await measureOnce(library, workload, shape));
  return measurements.toSorted((a, b) => a.milliseconds - b.milliseconds)[Math.floor(pageCount / 2)]!;
}

async function compareLibraries(workload: Workload, shape: string): Promise<string> {
  const { milliseconds: gapweaveMs } = await measureMedian("gapweave", workload, shape);
  const fields = [`${workload}: gapweave ${gapweaveMs.toFixed(1)}`];
  const losses: number[] = [];
  for (const library of COMPARED_LIBRARIES[workload]) {
    const { milliseconds, loss } = await measureMedian(library, workload, shape);
    fields.push(`${library} ${milliseconds.toFixed(1)} (${(milliseconds / gapweaveMs).toFixed(2)}x)`);
    if (loss !== undefined) losses.push(loss);
  }
  if (!losses.every((loss) => Math.abs(loss - losses[0]!) < 1e-4)) {
    throw new Error(
      `${shape}: the other libraries' networks are not equivalent; their losses are ${losses.join(", ")}`,
    );
  }
  return fields.join(", ");
}

console.log(`Milliseconds in Chromium ${browser.version()}, and each other library's time divided by Gapweave's.`);
console.log("Gapweave's forward pass is model.score, which also reads a table and computes each reading's z-score.");
for (const shape of shapeNames) {
  const fields = [];
  for (const workload of ["forward", "train", "cold"] as const) fields.push(await compareLibraries(workload, shape));
  console.log([shape, ...fields].join(" | "));
}
