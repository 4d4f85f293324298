// Parses cells as numbers.
import { createCellError } from "./errors.ts";

/** Database drivers return wide integers as BigInt, and decimals as strings. */
export type Numeric = number | bigint | string;

/** `Number` alone would also accept `""`, `"0x10"` and `"Infinity"`. */
const DECIMAL_PATTERN = /^\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*$/i;
const MAX_MESSAGE_CELL_LENGTH = 40;

/** Returns `undefined` unless `value` is a number, a BigInt or a decimal string. */
export function parseNumber(value: unknown): number | undefined {
  if (typeof value === "number") return value;
  const isNumeric = typeof value === "bigint" || (typeof value === "string" && DECIMAL_PATTERN.test(value));
  return isNumeric ? Number(value) : undefined;
}

/** Returns NaN for a missing value. Throws for `""` and `false`, which JavaScript would coerce to a reading of 0. */
export function parseReading(value: unknown, column: string, row: number): number {
  const reading = value === null || value === undefined ? NaN : parseNumber(value);
  if (reading !== undefined) return reading;
  throw createCellError(row, column, `${describeCell(value)} is not a number; use null or NaN for a missing value`);
}

/** Formats a cell for an error message. */
export function describeCell(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, MAX_MESSAGE_CELL_LENGTH));
  return typeof value === "object" && value !== null && !(value instanceof Date) ? "an object" : String(value);
}
