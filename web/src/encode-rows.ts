// Encodes row objects as CSV, so that the wasm module detects their column roles as it does a file's.
import { describeCell, parseNumber } from "./cells.ts";
import type { EncodedTable, ReadContext } from "./encoded-table.ts";
import { createCellError, GapweaveError } from "./errors.ts";
import type { ReadOptions, StructuredOptions } from "./generated/gapweave.js";
import { OPTION_KEYS, pickOptions } from "./option-groups.ts";
import type { TableOptions } from "./options.ts";
import { findTimeKey, getCell, type Row } from "./row.ts";
import type { RowTable } from "./table.ts";
import { getEpochMilliseconds, getTimeKind, parseTimes, validateUnitForDates } from "./time.ts";

export function encodeRows(table: RowTable, options: TableOptions, context: ReadContext): EncodedTable {
  const { modelTimeKind, ...sensorOptions } = context;
  const { rows, keys } = copyRows(table);

  const timeKey = options.time ?? findTimeKey(rows[0]!);
  const timeCells = timeKey !== undefined && keys.includes(timeKey) ? rows.map((row) => getCell(row, timeKey)) : [];
  const hasTextTimes = timeCells.every((cell) => typeof cell === "string" && parseNumber(cell) === undefined);
  if (hasTextTimes && timeCells.length > 0) validateUnitForDates(options.timeUnit ?? "ms");
  const { unit, times } = hasTextTimes
    ? { unit: "ms" as const }
    : parseTimes(timeCells, { timeUnit: options.timeUnit, modelTimeKind, isUplotData: false });
  const numericTimeKey = times && timeKey;

  const encodeRow = (row: Row, index: number): string =>
    keys.map((key) => (key === numericTimeKey ? times![index] : encodeCell(getCell(row, key), key, index))).join();
  const csv = new TextEncoder().encode(`${keys.map(quoteField).join()}\n${rows.map(encodeRow).join("\n")}\n`);
  const readOptions: ReadOptions = {
    // By default, no number is a missing-value sentinel, and a string without an offset is in UTC.
    missing: ["none"],
    zone: "none",
    ...pickOptions({ ...options, time: timeKey }, OPTION_KEYS.rows),
    series: [options.series ?? []].flat(),
    ignore: options.ignore?.filter((key) => keys.includes(key)) ?? [],
  };
  const structuredOptions: StructuredOptions = {
    ...sensorOptions,
    isArray: true,
    numericTimeKind: times && getTimeKind(unit),
    allowsCompactDates: parseNumber(timeCells[0]) !== undefined && !options.timeUnit && modelTimeKind !== "steps",
  };
  return {
    source: { rows: { csv, options: readOptions, structuredOptions } },
    timeUnit: unit,
    rowSnapshot: { rows, keys, numericTimeKey },
  };
}

/** Returns shallow copies of the rows, and the union of their keys. */
function copyRows(table: RowTable): { rows: Row[]; keys: string[] } {
  if (table.length === 0) throw new GapweaveError("table", "the table has no rows");
  const keys = new Set<string>();
  const rows = Array.from(table, (row, index): Row => {
    if (typeof row !== "object" || row === null) {
      throw new GapweaveError("table", `row ${index} must be an object, got ${describeCell(row)}`, { row: index });
    }
    for (const key of Object.keys(row)) keys.add(key);
    return { ...row };
  });
  return { rows, keys: [...keys] };
}

function encodeCell(cell: unknown, key: string, rowIndex: number): string {
  if (cell === null || cell === undefined || Number.isNaN(cell)) return "";
  if (cell === Infinity || cell === -Infinity) {
    throw createCellError(rowIndex, key, `${cell} is not a finite number; use null or NaN for a missing value`);
  }
  if (typeof cell === "number" || typeof cell === "bigint") return String(cell);
  if (typeof cell === "string") return quoteField(cell);
  const milliseconds = getEpochMilliseconds(cell);
  if (milliseconds !== undefined) return new Date(milliseconds).toJSON() ?? "";
  // The brackets prevent `[5]` from being parsed as a number.
  if (Array.isArray(cell) || ArrayBuffer.isView(cell)) return quoteField(`[${Array.prototype.join.call(cell)}]`);
  return quoteField(formatObject(cell));
}

/**
 * A custom `toString` may return a decimal or an id. Without one, the primitive fields still distinguish `{ id: 1 }`
 * from `{ id: 2 }`.
 */
function formatObject(cell: NonNullable<unknown>): string {
  if (typeof cell.toString === "function" && cell.toString !== Object.prototype.toString) return String(cell);
  const primitiveFields = Object.values(cell).filter((field) => Object(field) !== field);
  return `{${primitiveFields.map(String).join()}}`;
}

function quoteField(text: string): string {
  return `"${text.replaceAll('"', '""')}"`;
}
