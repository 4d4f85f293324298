// Runs the command line on temporary files, and parses its output.
import assert from "node:assert/strict";
import { spawnSync, type SpawnSyncReturns } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { root } from "./tools.ts";

export const trainerPath = process.env.TRAINER ?? join(root, "target/debug/trainer");
export const weatherPath = join(root, "examples/weather.csv");

const tempDirectory = mkdtempSync(join(tmpdir(), "gapweave-"));
process.on("exit", () => rmSync(tempDirectory, { recursive: true }));

/** Returns a path in the temporary directory. Writes `content` to it, if that is given. */
export function createTempFile(name: string, content?: string | Uint8Array): string {
  if (content !== undefined) writeFileSync(join(tempDirectory, name), content);
  return join(tempDirectory, name);
}

export function spawnTrainer(
  args: string[],
  options: { env?: Record<string, string>; input?: string } = {},
): SpawnSyncReturns<string> {
  const env = { XDG_RUNTIME_DIR: tempDirectory, ...process.env, ...options.env };
  return spawnSync(trainerPath, args, { encoding: "utf8", maxBuffer: Infinity, ...options, env });
}

/** Asserts that the command succeeds, and returns its standard output. */
export function runTrainer(...args: string[]): string {
  const { status, stdout, stderr } = spawnTrainer(args);
  assert.equal(status, 0, stderr);
  return stdout;
}

/** Asserts that the command succeeds, and returns its output table and its JSON summary. */
export function runWithSummary(...args: string[]) {
  const { status, stdout, stderr } = spawnTrainer([...args, "--json"]);
  assert.equal(status, 0, stderr);
  return { table: parseColumns(stdout), summary: JSON.parse(stderr) };
}

/** Asserts that the command fails with a one-line message that matches `pattern`, and writes no table. */
export function assertFails(
  args: string[],
  pattern: RegExp,
  expectedStatus = 1,
  env: Record<string, string> = {},
): void {
  const { status, stdout, stderr } = spawnTrainer(args, { env });
  assert.match(stderr, pattern);
  assert.equal(stderr.trimEnd().split("\n").length, 1, stderr);
  assert.deepEqual([status, stdout], [expectedStatus, ""]);
}

export function parseCells(csv: string): string[][] {
  return csv
    .trimEnd()
    .split("\n")
    .map((line) => line.split(","));
}

/** Maps each column's name to its values, with NaN for an empty cell and epoch milliseconds for a date. */
export function parseColumns(csv: string): Record<string, number[]> {
  const [names = [], ...rows] = parseCells(csv);
  const parseCell = (cell = ""): number => (/^\d{4}-/.test(cell) ? Date.parse(cell) : cell === "" ? NaN : Number(cell));
  return Object.fromEntries(names.map((name, column) => [name, rows.map((row) => parseCell(row[column]))]));
}

export function formatCsv(columns: Record<string, (number | string)[]>): string {
  const valuesByColumn = Object.values(columns);
  const rows = (valuesByColumn[0] ?? []).map((_, row) =>
    valuesByColumn.map((values) => (Number.isNaN(values[row]) ? "" : values[row])),
  );
  return [Object.keys(columns), ...rows].map((row) => `${row.join(",")}\n`).join("");
}

export function computeMean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

export function computeStdDev(values: number[]): number {
  const center = computeMean(values);
  return Math.sqrt(computeMean(values.map((value) => (value - center) ** 2)));
}

/** Returns the maximum absolute difference between two tables, in standard deviations of the expected column. */
export function computeMaxScaledDifference(
  actual: Record<string, number[]>,
  expected: Record<string, number[]>,
): number {
  const maxDifferences = Object.entries(expected).map(([name, values]) => {
    assert.equal(actual[name]?.length, values.length, name);
    return (
      Math.max(...values.map((value, row) => Math.abs(value - (actual[name]?.[row] ?? NaN)))) / computeStdDev(values)
    );
  });
  return Math.max(...maxDifferences);
}
