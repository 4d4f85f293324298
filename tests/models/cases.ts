// The tables that the saved models are tested on, and the fill that is recorded for each.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createNormalSampler } from "../random.ts";
import { root } from "../tools.ts";
import { parseColumns, formatCsv, createTempFile, runTrainer } from "../trainer.ts";

export const modelDirectory = join(root, "tests/models/format-1");

type Columns = Record<string, number[]>;

/** A skewed, an angular, a cumulative and a binary column, which one AR(1) process drives. For `kinds`. */
function generateColumnKinds(rowCount: number, seed: number): Columns {
  const sampleNormal = createNormalSampler(seed);
  const columns = { step: [], flow: [], direction: [], energy: [], pump: [] } as Columns;
  for (let step = 0, state = 0, energy = 0; step < rowCount; step++) {
    state = 0.9 * state + 0.4 * sampleNormal();
    energy += Math.max(2 + state + 0.2 * sampleNormal(), 0);
    const direction = (720 + 50 * state + 8 * sampleNormal()) % 360;
    const row = { step, flow: Math.exp(state + 0.1 * sampleNormal()), direction, energy, pump: Number(state > 0) };
    for (const [name, value] of Object.entries(row)) columns[name]!.push(Number(value.toFixed(4)));
  }
  return columns;
}

/** More channels than a dense VAR supports, so that they are modeled in blocks. For `blocks`. */
function generateWideTable(rowCount: number, seed: number): Columns {
  const sampleNormal = createNormalSampler(seed);
  let states = [0, 0, 0];
  const rows = Array.from({ length: rowCount }, () => {
    states = states.map((state) => 0.9 * state + sampleNormal());
    return Array.from({ length: 66 }, (_, index) => Number((states[index % 3]! + 0.3 * sampleNormal()).toFixed(4)));
  });
  const sensors = rows[0]!.map((_, index) => [`s${index}`, rows.map((row) => row[index]!)]);
  return { step: [...rows.keys()], ...Object.fromEntries(sensors) };
}

/** The first 200 rows of the example room, with four decimals so that rounding conceals no change. */
function readRoomTable(): Record<string, (number | string)[]> {
  const { time, room, outside, heater } = parseColumns(readFileSync(join(root, "examples/room.csv"), "utf8"));
  const formatValues = (values: number[]): (number | string)[] =>
    values.slice(0, 200).map((value) => (Number.isNaN(value) ? value : value.toFixed(4)));
  const times = time!.slice(0, 200).map((_, row) => new Date(Date.UTC(2020, 0, 6) + row * 1_800_000).toISOString());
  return { time: times, room: formatValues(room!), outside: formatValues(outside!), heater: heater!.slice(0, 200) };
}

/** Masks a single cell, a gap in one column, a row across several columns, and the last rows. */
function isMasked(row: number, columnIndex: number, rowCount: number): boolean {
  const isSingleCell = row === 10 + (columnIndex % 4);
  const isColumnGap = columnIndex % 16 === 1 && row >= 20 && row < 25;
  const isRowGap = columnIndex < 5 && (row === 40 || row >= rowCount - 2);
  return columnIndex > 0 && columnIndex <= 34 && (isSingleCell || isColumnGap || isRowGap);
}

/** Each masked cell's fill, and then its 90% interval bounds, by column. The `paper` model has no intervals. */
export function fillMaskedCells(name: string): Columns {
  const table =
    { kinds: () => generateColumnKinds(80, 2), blocks: () => generateWideTable(50, 2) }[name]?.() ?? readRoomTable();
  const maskedEntries = Object.entries(table).map(([columnName, values], columnIndex) => [
    columnName,
    values.map((value, row) => (isMasked(row, columnIndex, values.length) ? NaN : value)),
  ]);
  const inputPath = createTempFile(`${name}.csv`, formatCsv(Object.fromEntries(maskedEntries)));
  const flags = ["--model", join(modelDirectory, `${name}.safetensors`), "--device", "cpu"];
  const filled = parseColumns(
    runTrainer("fill", inputPath, ...flags, ...(name === "paper" ? [] : ["--intervals", "0.9"])),
  );
  const selectMaskedCells = (columnName: string, columnIndex: number): [string, number[]] => [
    columnName,
    [columnName, `${columnName}_lo`, `${columnName}_hi`].flatMap(
      (header) =>
        filled[header]?.filter((_, row, columnValues) => isMasked(row, columnIndex, columnValues.length)) ?? [],
    ),
  ];
  return Object.fromEntries(
    Object.keys(table)
      .map(selectMaskedCells)
      .filter(([, values]) => values.length > 0),
  );
}
