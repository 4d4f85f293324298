// The package's error type, and the conversion of the wasm module's failures to it.
import type { CoreError, CoreErrorCode } from "./generated/gapweave.js";

/** `docs/web.md` describes each code. */
export type ErrorCode = CoreErrorCode | "aborted" | "disposed" | "download" | "worker" | "crashed";

/** Where in the input an error is. A field is absent if it is unknown or does not apply. */
export interface ErrorLocation {
  /** The zero-based index of the data row. */
  readonly row?: number;
  /** The one-based line number in a file. */
  readonly line?: number;
  /** The name of the column. */
  readonly column?: string;
  /** The name of the option, such as `maxGap`. */
  readonly option?: string;
}

/** An error as plain data. `postMessage` would drop the custom fields of an `Error`. */
export interface SerializedError extends ErrorLocation {
  code: ErrorCode;
  message: string;
}

/** The options whose name is not their flag in camel case: a repeatable flag is a plural option. */
const OPTION_NAMES_BY_FLAG: Record<string, string> = { kind: "kinds", plan: "plans", model: "models" };

/** The error of every failed call. Its `name` is `AbortError` if the call was aborted. */
export class GapweaveError extends Error implements ErrorLocation {
  readonly code: ErrorCode;
  declare readonly row?: number;
  declare readonly line?: number;
  declare readonly column?: string;
  declare readonly option?: string;

  constructor(code: ErrorCode, message: string, options: ErrorOptions & ErrorLocation = {}) {
    super(message, options);
    this.code = code;
    this.name = code === "aborted" ? "AbortError" : "GapweaveError";
    for (const key of ["row", "line", "column", "option"] as const) {
      if (options[key] !== undefined) Object.assign(this, { [key]: options[key] });
    }
  }
}

export function createAbortError(cause: unknown): GapweaveError {
  return new GapweaveError("aborted", "the call was aborted", { cause });
}

export function createCrashError(cause: unknown): GapweaveError {
  return new GapweaveError("crashed", `the wasm module crashed, possibly out of memory (${String(cause)})`, { cause });
}

export function createCellError(row: number, column: string, problem: string): GapweaveError {
  return new GapweaveError("table", `row ${row}, column ${JSON.stringify(column)}: ${problem}`, { row, column });
}

/** `problem` completes a sentence whose subject is the option. */
export function createOptionError(option: string, problem: string): GapweaveError {
  return new GapweaveError("option", `\`${option}\` ${problem}`, { option });
}

/** The wasm module throws a plain `CoreError`. Any other `Error` that it throws is a trap. */
export function toGapweaveError(thrown: unknown): GapweaveError {
  if (thrown instanceof GapweaveError) return thrown;
  if (thrown instanceof Error) return createCrashError(thrown);
  const { code, message, flag, ...location } = thrown as CoreError;
  if (flag === undefined) return new GapweaveError(code, message, location);
  const option = OPTION_NAMES_BY_FLAG[flag] ?? flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
  return new GapweaveError(code, replaceFlag(message, flag, option), { ...location, option });
}

/** Replaces `--flag` with the option's name in backticks, but not a longer flag that starts with it. */
function replaceFlag(message: string, flag: string, option: string): string {
  const pattern = new RegExp(`(\`?)--${flag}(?![\\w-])`, "g");
  return message.replace(pattern, (_, openingBacktick: string) => `\`${option}${openingBacktick ? "" : "`"}`);
}

export function serializeError({ code, message, row, line, column, option }: GapweaveError): SerializedError {
  return { code, message, row, line, column, option };
}

export function deserializeError({ code, message, ...location }: SerializedError): GapweaveError {
  return new GapweaveError(code, message, location);
}

/** Runs a synchronous call into the wasm module, and converts whatever it throws. */
export function callWasm<Result>(call: () => Result): Result {
  try {
    return call();
  } catch (thrown) {
    throw toGapweaveError(thrown);
  }
}
