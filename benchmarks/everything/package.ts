// The npm package's size, and its latency with a fully trained model.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { fill, loadModel, train } from "../../web/dist/node.js";
import { createColumnTable, createRowTable } from "./npm-tables.ts";
import { createHourlyShape, QUICK_ROW_COUNT, type Shape } from "./synthetic-data.ts";
import { computeQuantile, timeRuns } from "./timing.ts";

export async function runPackageCase(isQuick: boolean): Promise<void> {
  function createShape(rowCount: number, channelCount: number): Shape {
    return createHourlyShape(isQuick ? QUICK_ROW_COUNT : rowCount, channelCount);
  }

  async function printLatency(name: string, runCount: number, call: (runIndex: number) => unknown): Promise<void> {
    const durations = await timeRuns(call, isQuick ? 2 : runCount);
    const median = formatDuration(computeQuantile(durations, 0.5));
    const p99 = formatDuration(computeQuantile(durations, 0.99));
    console.log(`${name}: median ${median}, 99th percentile ${p99}, first ${formatDuration(durations[0]!)}`);
  }

  printPackageSize();
  const shortTable = createColumnTable(createShape(1000, 7));
  const mediumTable = createColumnTable(createShape(5000, 5));
  const longTable = createColumnTable(createShape(20_000, 7));
  await printLatency("fill with no model, 5 by 5,000", 3, () => fill(mediumTable));
  using model = await train(createColumnTable(createShape(5000, 7)));
  const modelBytes = model.save();
  await printLatency("load a model", 50, async () => (await loadModel(modelBytes)).dispose());
  await printLatency("fill with a model, 7 by 1,000", 200, () => model.fill(shortTable, { intervals: 0.9 }));
  await printLatency("fill with a model, 7 by 20,000", 5, () => model.fill(longTable, { intervals: 0.9 }));
  await printLatency("forecast 48 rows after 1,000", 50, () => model.forecast(shortTable, { steps: 48 }));
  await printLatency("score 1,000 rows", 20, () => model.score(shortTable));
  const rows = createRowTable(createShape(20_000, 7));
  using stream = model.stream();
  await printLatency("stream a row of 7", rows.length, (runIndex) => stream.push(rows[runIndex]!));
}

function printPackageSize(): void {
  const paths = globSync(join(import.meta.dirname, "../../web/dist/**/*.{js,wasm}"));
  const byteCount = paths.reduce((sum, path) => sum + gzipSync(readFileSync(path), { level: 9 }).length, 0);
  console.log(`\nwasm and JavaScript, gzipped: ${Math.round(byteCount / 1000)} kB`);
}

function formatDuration(milliseconds: number): string {
  return `${Number(milliseconds.toPrecision(3))} ms`;
}
