// Writes synthetic data as CSV, and scores a fill of that file.
import { createReadStream, createWriteStream, existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { DAY_MS, generateRows, listChannelNames, type Shape } from "./synthetic-data.ts";

const MIN_CHUNK_LENGTH = 1 << 16;

function listKeyColumns({ seriesCount }: Shape): string[] {
  return seriesCount ? ["time", "station"] : ["time"];
}

/** Formatting dominates the cost of writing a large file, and the values repeat. */
function memoize(format: (key: number) => string): (key: number) => string {
  const cache = new Map<number, string>();
  return (key) => cache.get(key) ?? cache.set(key, format(key)).get(key)!;
}

function* generateCsvChunks(shape: Shape): Generator<string> {
  const formatCell = memoize((hundredths) => `,${(hundredths / 100).toFixed(2)}`);
  const formatDate = memoize((day) => new Date(day * DAY_MS).toISOString().slice(0, 10));
  const formatTimeOfDay = memoize((time) => new Date(time).toISOString().slice(11, 19));
  let chunk = `${[...listKeyColumns(shape), ...listChannelNames(shape)].join()}\n`;
  for (const { seriesIndex, time, groundTruth, isMasked, isOmitted } of generateRows(shape)) {
    if (isOmitted) continue;
    chunk += `${formatDate(Math.floor(time / DAY_MS))} ${formatTimeOfDay(time % DAY_MS)}`;
    if (shape.seriesCount) chunk += `,s${seriesIndex}`;
    for (let channel = 0; channel < groundTruth.length; channel++) {
      chunk += isMasked[channel] ? "," : formatCell(Math.round(100 * groundTruth[channel]!));
    }
    chunk += "\n";
    if (chunk.length < MIN_CHUNK_LENGTH) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}

/** Writes the file for `shape` unless `directory` already has it, and returns its path. */
export async function ensureCsv(shape: Shape, directory: string): Promise<string> {
  const { seriesCount = 1, rowCount, channelCount, stepMinutes } = shape;
  const path = join(directory, `${seriesCount}x${rowCount}x${channelCount}-${stepMinutes}min.csv`);
  if (!existsSync(path)) {
    await pipeline(generateCsvChunks(shape), createWriteStream(`${path}.part`));
    renameSync(`${path}.part`, path);
  }
  return path;
}

/** Returns the fill's mean absolute error on the masked cells, divided by that of linear interpolation. */
export async function computeRelativeMae(shape: Shape, filledPath: string): Promise<number> {
  const lines = createInterface(createReadStream(filledPath))[Symbol.asyncIterator]();
  await lines.next();
  const channelStates = listChannelNames(shape).map(() => ({ lastReading: 0, gapValues: [] as number[] }));
  let fillErrorSum = 0;
  let interpolationErrorSum = 0;
  for (const { groundTruth, isMasked } of generateRows(shape)) {
    const line = await lines.next();
    if (line.done) throw new Error(`${filledPath} has too few rows`);
    const cells = line.value.split(",").slice(listKeyColumns(shape).length);
    for (const [channel, state] of channelStates.entries()) {
      const expected = groundTruth[channel]!;
      const actual = parseFloat(cells[channel]!);
      if (isMasked[channel]) {
        fillErrorSum += Math.abs(actual - expected);
        state.gapValues.push(expected);
        continue;
      }
      if (actual !== expected) throw new Error(`${filledPath} has the reading ${actual}, expected ${expected}`);
      const increment = (expected - state.lastReading) / (state.gapValues.length + 1);
      for (const [index, value] of state.gapValues.entries()) {
        interpolationErrorSum += Math.abs(state.lastReading + increment * (index + 1) - value);
      }
      state.lastReading = expected;
      state.gapValues.length = 0;
    }
  }
  await lines.return?.();
  return fillErrorSum / interpolationErrorSum;
}
