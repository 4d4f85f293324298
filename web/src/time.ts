// Converts JavaScript's time values to milliseconds or step numbers, and back.
import { describeCell, type Numeric, parseNumber } from "./cells.ts";
import { createOptionError, GapweaveError } from "./errors.ts";
import type { TimeKind } from "./generated/gapweave.js";

/** A number, a `Date`, an exact `Temporal` time or an ISO 8601 string. A string without an offset is in UTC. */
export type Time = Numeric | Date | { epochMilliseconds: number };
/** The unit of numeric times. */
export type TimeUnit = "ms" | "s" | "steps";

/** The information from which the unit of numeric times is chosen. */
export interface TimeUnitHints {
  /** The `timeUnit` option, which disables detection. */
  timeUnit: TimeUnit | undefined;
  modelTimeKind: TimeKind | undefined;
  isUplotData: boolean;
}

export interface ParsedTimes {
  /** The unit of the numeric cells. */
  unit: TimeUnit;
  /** Milliseconds since 1970, or step numbers. */
  times: Float64Array;
}

const ISO_8601_PATTERN = /^(\d{4}-\d\d-(\d\d))(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?)?$/i;
/** As milliseconds, this time is in 1973. As seconds, it is in the year 5138. */
const MAX_DETECTED_SECONDS = 1e11;
const MAX_DETECTED_STEP_NUMBER = 1e8;
/** The range of `Date`. */
const MAX_EPOCH_MILLISECONDS = 8.64e15;

export function isDate(value: unknown): boolean {
  return getEpochMilliseconds(value) !== undefined || (typeof value === "string" && ISO_8601_PATTERN.test(value));
}

/** Returns `undefined` unless `value` is a `Date`, a `Temporal.Instant` or a `Temporal.ZonedDateTime`. */
export function getEpochMilliseconds(value: unknown): number | undefined {
  return value instanceof Date ? value.getTime() : (value as { epochMilliseconds?: number } | null)?.epochMilliseconds;
}

export function getTimeKind(unit: TimeUnit): TimeKind {
  return unit === "steps" ? "steps" : "timestamps";
}

export function parseTimes(cells: ArrayLike<unknown>, hints: TimeUnitHints): ParsedTimes {
  const unit = hints.timeUnit ?? detectTimeUnit(cells, hints);
  if (isDate(cells[0])) validateUnitForDates(unit);
  return { unit, times: Float64Array.from({ length: cells.length }, (_, row) => parseTime(cells[row], unit, row)) };
}

/** Dates and date strings have no unit, so only the default unit is valid for them. */
export function validateUnitForDates(unit: TimeUnit): void {
  if (unit !== "ms") throw createOptionError("timeUnit", `applies only to numeric times, got "${unit}" with dates`);
}

/**
 * Returns steps if the model uses step numbers or, without a model, if two adjacent times differ by 1. Otherwise returns
 * seconds for uPlot data with small times, and milliseconds for everything else.
 */
function detectTimeUnit(cells: ArrayLike<unknown>, { modelTimeKind, isUplotData }: TimeUnitHints): TimeUnit {
  const firstTime = parseNumber(cells[0]);
  if (firstTime === undefined) return "ms";
  const isConsecutive = (cell: unknown, row: number): boolean =>
    Math.abs((parseNumber(cell) ?? NaN) - (parseNumber(cells[row - 1]) ?? NaN)) === 1;
  const hasStepNumbers = modelTimeKind
    ? modelTimeKind === "steps"
    : Math.abs(firstTime) < MAX_DETECTED_STEP_NUMBER && Array.prototype.some.call(cells, isConsecutive);
  if (hasStepNumbers) return "steps";
  return isUplotData && Math.abs(firstTime) < MAX_DETECTED_SECONDS ? "s" : "ms";
}

/** Returns milliseconds since 1970, or a step number. `row` is for the error. */
export function parseTime(cell: unknown, unit: TimeUnit, row: number): number {
  let time = getEpochMilliseconds(cell) ?? NaN;
  const number = parseNumber(cell);
  if (number !== undefined) time = unit === "s" ? Math.round(number * 1e6) / 1e3 : number;
  else if (typeof cell === "string") time = parseIso8601(cell);
  if (Math.abs(time) <= MAX_EPOCH_MILLISECONDS) return time;
  const problem = `${describeCell(cell)} is not a time; expected a number, a Date or an ISO 8601 string`;
  throw new GapweaveError("table", `row ${row}: ${problem}`, { row });
}

/** Returns NaN for an invalid date. */
function parseIso8601(text: string): number {
  const [, date, day, timeOfDay = "00:00", offset = "Z"] = ISO_8601_PATTERN.exec(text) ?? [];
  // `Date` would roll 30 February over into March.
  const isValidDay = new Date(date ?? NaN).getUTCDate() === Number(day);
  return isValidDay ? Date.parse(`${date}T${timeOfDay}${offset}`) : NaN;
}

/** The inverse of `parseTime` for a numeric cell. */
export function convertToUnit(time: number, unit: TimeUnit): number {
  return unit === "s" ? time / 1000 : time;
}

/** Returns `time`, which is in the table's unit, as a value of the same type as `example`. */
export function formatTimeLike(example: unknown, time: number): Time {
  if (example instanceof Date) return new Date(time);
  if (typeof example === "bigint" && Number.isInteger(time)) return BigInt(time);
  if (typeof example === "string") return isDate(example) ? new Date(time).toISOString() : String(time);
  const temporal = example as { epochMilliseconds: number; add?: (duration: { milliseconds: number }) => Time };
  return temporal.add?.({ milliseconds: Math.round(time - temporal.epochMilliseconds) }) ?? time;
}
