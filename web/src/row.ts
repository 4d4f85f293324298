// Accessors for one row object.
import { isDate } from "./time.ts";

export type Row = Record<string, unknown>;

const TIME_KEY_PATTERN = /^(time|timestamp|date|datetime|date_time|_time|ts|step)$/i;

/** Returns the default of the `time` option. */
export function findTimeKey(row: Row): string | undefined {
  const keys = Object.keys(row);
  return keys.find((key) => TIME_KEY_PATTERN.test(key)) ?? keys.find((key) => isDate(row[key]));
}

/** Reads own properties only, so that a row without a `constructor` column does not inherit one. */
export function getCell(row: Row, key: string): unknown {
  return Object.hasOwn(row, key) ? row[key] : undefined;
}
