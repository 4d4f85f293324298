// Validates option names, and the values that JavaScript reads. The wasm module validates the other values.
import { createOptionError, GapweaveError } from "./errors.ts";
import type * as wasm from "./generated/gapweave.js";
import { listActionValues, listAllKeys } from "./option-groups.ts";
import type { Plan } from "./options.ts";

interface Validator {
  /** Completes the message "`option` must be ...". */
  expected: string;
  isValid(value: unknown): boolean;
}

const PREPARATION_KEYS = listAllKeys<wasm.Preprocessing>()("shortest", "dropOutliers", "maxCorrelation");
const BOUNDS_KEYS = listAllKeys<wasm.Bounds>()("column", "lowest", "highest");

const VALIDATORS: Record<string, Validator> = {
  onProgress: { expected: "a function", isValid: (value) => typeof value === "function" },
  onCheckpoint: { expected: "a function", isValid: (value) => typeof value === "function" },
  checkpoint: { expected: "a Uint8Array", isValid: (value) => value instanceof Uint8Array },
  preparation: {
    expected: "an object of the form { shortest, dropOutliers, maxCorrelation }",
    isValid: (value) => hasOnlyKeys(value, PREPARATION_KEYS),
  },
  bounds: {
    expected: "an array of { column, lowest, highest }",
    isValid: (value) => Array.isArray(value) && value.every((entry) => hasOnlyKeys(entry, BOUNDS_KEYS)),
  },
  plans: {
    expected: "an array of objects that map each action to a finite number or an array of finite numbers",
    isValid: (value) => Array.isArray(value) && value.every(isPlan),
  },
  models: { expected: "an object that maps names to models", isValid: (value) => !(Symbol.iterator in Object(value)) },
  signal: { expected: "an AbortSignal", isValid: (value) => value instanceof AbortSignal },
  timeUnit: { expected: '"ms", "s" or "steps"', isValid: (value) => ["ms", "s", "steps"].includes(value as string) },
  time: { expected: "a column name", isValid: isString },
  series: { expected: "a column name or an array of column names", isValid: (value) => [value].flat().every(isString) },
  ignore: { expected: "an array of column names", isValid: (value) => Array.isArray(value) && value.every(isString) },
};

/** Throws for an invalid value, and for a key that no group has: a misspelled option would otherwise be ignored. */
export function validateOptions(options: unknown, ...keyGroups: string[][]): void {
  if (typeof options !== "object" || options === null) throw new GapweaveError("option", "options must be an object");
  const validKeys = [...new Set(keyGroups.flat())];
  for (const [key, value] of Object.entries(options)) {
    if (value === undefined || value === null) continue;
    if (!validKeys.includes(key)) {
      throw createOptionError(key, `is not an option of this call; the valid options are ${validKeys.join(", ")}`);
    }
    const validator = VALIDATORS[key];
    if (validator && !validator.isValid(value)) throw createOptionError(key, `must be ${validator.expected}`);
  }
}

function isString(value: unknown): boolean {
  return typeof value === "string";
}

function hasOnlyKeys(value: unknown, keys: string[]): boolean {
  return Object.keys(Object(value)).every((key) => keys.includes(key));
}

function isPlan(plan: unknown): boolean {
  if (Object(plan) !== plan) return false;
  return Object.values(plan as Plan).every((values) => listActionValues(values).every(Number.isFinite));
}
