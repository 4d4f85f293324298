// Converts the wasm module's output to row objects.
import type { RowSnapshot } from "./encoded-table.ts";
import type { InsertedRowColumn, Output, RowsLayout } from "./generated/gapweave.js";
import { getCell, type Row } from "./row.ts";
import { convertToUnit, formatTimeLike, getEpochMilliseconds, type TimeUnit } from "./time.ts";

export interface DecodedRows {
  rows: Row[];
  /** Each row's series label, if the table has key columns. */
  series?: string[];
}

export function decodeRows(output: Output, layout: RowsLayout, snapshot: RowSnapshot, unit: TimeUnit): DecodedRows {
  const { keys, numericTimeKey } = snapshot;

  /** Returns the entry that a non-sensor column has in an inserted row, or no entry if its cell is empty. */
  function createEntries(neighbor: Row, { column, times }: InsertedRowColumn, index: number): [string, unknown][] {
    const key = keys[column]!;
    const neighborCell = getCell(neighbor, key);
    const timeText = times?.[index];
    if (timeText === undefined) return [[key, neighborCell]];
    if (key === numericTimeKey) return [[key, formatTimeLike(neighborCell, convertToUnit(Number(timeText), unit))]];
    return timeText === "" ? [] : [[key, parseTimeTextLike(neighborCell, timeText)]];
  }

  let insertedRowCount = 0;
  const rows = Array.from(output.sourceRows, (sourceIndex, index): Row => {
    const sourceRow = snapshot.rows[sourceIndex]!;
    const filledEntries = output.columns
      .filter(({ statuses }) => statuses[index])
      .map(({ name, values }) => [name, values[index]]);
    if (!output.isInserted[index]) {
      return filledEntries.length === 0 ? sourceRow : { ...sourceRow, ...Object.fromEntries(filledEntries) };
    }
    const insertedIndex = insertedRowCount++;
    return Object.fromEntries([
      ...layout.insertedRowColumns.flatMap((column) => createEntries(sourceRow, column, insertedIndex)),
      ...output.columns.map(({ name }) => [name, null]),
      ...filledEntries,
    ]);
  });
  const getSeriesLabel = (row: Row): string => layout.keyColumns.map((index) => getCell(row, keys[index]!)).join(" ");
  return { rows, ...(layout.keyColumns.length > 0 && { series: rows.map(getSeriesLabel) }) };
}

/** Converts a time cell that the wasm module formatted as text to the type of `example`. */
function parseTimeTextLike(example: unknown, text: string): unknown {
  if (getEpochMilliseconds(example) !== undefined) return formatTimeLike(example, Date.parse(text));
  return typeof example === "number" || typeof example === "bigint" ? formatTimeLike(example, Number(text)) : text;
}
