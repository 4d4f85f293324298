// How `trainer fill` without a model scales with rows, series and channels, and the program's startup time.
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { computeRelativeMae, ensureCsv } from "./csv.ts";
import type { Shape } from "./synthetic-data.ts";
import { computeQuantile, measureProcess, runProcess, timeRuns } from "./timing.ts";

const SHAPES: Record<string, Omit<Shape, "stepMinutes">> = {
  "rows-50k": { rowCount: 50_000, channelCount: 10 },
  "rows-500k": { rowCount: 500_000, channelCount: 10 },
  "rows-5m": { rowCount: 5_000_000, channelCount: 10 },
  "series-10": { seriesCount: 10, rowCount: 5000, channelCount: 10 },
  "series-100": { seriesCount: 100, rowCount: 5000, channelCount: 10 },
  "channels-125": { rowCount: 20_000, channelCount: 125 },
  "channels-250": { rowCount: 20_000, channelCount: 250 },
  "channels-500": { rowCount: 20_000, channelCount: 500 },
};
export const SCALE_CASE_NAMES = ["start", ...Object.keys(SHAPES)];

async function measureStartup(trainerPath: string): Promise<string> {
  const exampleStem = join(import.meta.dirname, "../../examples/weather");
  const args = ["fill", `${exampleStem}.csv`, "--model", `${exampleStem}.safetensors`];
  const durations = await timeRuns(() => runProcess(trainerPath, args), 21);
  return `median_ms=${computeQuantile(durations, 0.5).toFixed(1)}`;
}

async function measureFill(trainerPath: string, shape: Shape, directory: string): Promise<string> {
  const inputPath = await ensureCsv(shape, directory);
  const outputPath = join(directory, `filled-${process.pid}.csv`);
  const { seconds, peakMegabytes } = measureProcess(trainerPath, ["fill", inputPath, "-o", outputPath]);
  const relativeMae = await computeRelativeMae(shape, outputPath);
  rmSync(outputPath);
  return [
    `file_mb=${(statSync(inputPath).size / 1e6).toFixed(1)}`,
    `seconds=${seconds.toFixed(1)}`,
    `peak_mb=${peakMegabytes.toFixed(0)}`,
    `relative_mae=${relativeMae.toFixed(3)}`,
  ].join(" ");
}

export async function runScaleCases(
  names: string[],
  trainerPath: string,
  directory: string,
  isQuick: boolean,
): Promise<void> {
  for (const name of names) {
    if (name === "start") {
      console.log(name, await measureStartup(trainerPath));
    } else {
      const shape = { ...SHAPES[name]!, stepMinutes: 10, ...(isQuick && { rowCount: 300 }) };
      console.log(name, await measureFill(trainerPath, shape, directory));
    }
  }
}
