import { parseReading } from "./cells.ts";
import { callWasm, GapweaveError } from "./errors.ts";
import type * as wasm from "./generated/gapweave.js";
import { getInstanceId } from "./instance.ts";
import type { StreamOptions } from "./options.ts";
import { findTimeKey, getCell, type Row } from "./row.ts";
import { convertToUnit, parseTime, type TimeUnit } from "./time.ts";

/** The filtered estimate of a row, given that row and the earlier ones. */
export interface Estimate {
  time: number;
  /** The readings, and an estimate for each sensor that has no reading. */
  values: Record<string, number>;
  lower: Record<string, number>;
  upper: Record<string, number>;
  /** The absolute z-score of each reading's one-step prediction error. NaN for a missing value. */
  surprise: Record<string, number>;
  /** Updated estimates for the gaps that this row ends, including the cells of missing rows. */
  revised: Revision[];
}

/** An updated estimate of a missing cell in an earlier row. */
export interface Revision {
  time: number;
  column: string;
  value: number;
  lower: number;
  upper: number;
}

/** Filters one row at a time, at a constant cost per row. */
export class Stream {
  /** `undefined` after `dispose`. */
  #wasmStream: wasm.Stream | undefined;
  readonly #columns: string[];
  readonly #timeUnit: TimeUnit;
  readonly #timeKey: string | undefined;
  readonly #instanceId = getInstanceId();
  #rowCount = 0;

  /** @internal */
  constructor(wasmStream: wasm.Stream, schema: wasm.ModelSchema, options: StreamOptions) {
    this.#wasmStream = wasmStream;
    this.#columns = schema.columns;
    this.#timeKey = options.time;
    this.#timeUnit = schema.timeKind === "steps" ? "steps" : (options.timeUnit ?? "ms");
  }

  /** Adds a row such as `{ time, temperature, humidity }`. A rejected row leaves the stream unchanged. */
  push(row: object): Estimate {
    const wasmStream = this.#wasmStream;
    if (!wasmStream) throw new GapweaveError("disposed", "the stream has been disposed");
    if (this.#instanceId !== getInstanceId()) {
      throw new GapweaveError("crashed", "the stream's state was lost when a call crashed; create a new stream");
    }
    const { time, readings } = this.#parseRow(row as Row);
    const update = callWasm(() => wasmStream.push(time, readings));
    this.#rowCount++;
    return this.#decodeUpdate(update);
  }

  /** Frees the stream's memory without waiting for the garbage collector. */
  dispose(): void {
    if (this.#instanceId === getInstanceId()) this.#wasmStream?.free();
    this.#wasmStream = undefined;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #parseRow(row: Row): { time: number | undefined; readings: Float64Array } {
    const rowIndex = this.#rowCount;
    if (typeof row !== "object" || row === null || Array.isArray(row)) {
      const message = `row ${rowIndex} must be an object such as { time, ${this.#columns[0]} }`;
      throw new GapweaveError("table", message, { row: rowIndex });
    }
    const timeKey = this.#timeKey ?? findTimeKey(row);
    const unmatchedKeys = Object.keys(row).filter((key) => key !== timeKey && !this.#columns.includes(key));
    const sensorKeys = this.#columns.map((name) =>
      Object.hasOwn(row, name) ? name : unmatchedKeys.find((key) => key.toLowerCase() === name.toLowerCase()),
    );
    if (sensorKeys.every((key) => key === undefined) && unmatchedKeys.length > 0) {
      const message = `row ${rowIndex} has none of the model's columns, such as ${JSON.stringify(this.#columns[0])}`;
      throw new GapweaveError("mismatch", message, { row: rowIndex });
    }
    return {
      time: timeKey === undefined ? undefined : parseTime(getCell(row, timeKey), this.#timeUnit, rowIndex),
      readings: Float64Array.from(sensorKeys, (key) =>
        key === undefined ? NaN : parseReading(row[key], key, rowIndex),
      ),
    };
  }

  #decodeUpdate({ time, estimates, revisions }: wasm.StreamUpdate): Estimate {
    const collectByColumn = (field: keyof wasm.CellEstimate): Record<string, number> =>
      Object.fromEntries(estimates.map((estimate, index) => [this.#columns[index], estimate[field]]));
    return {
      time: convertToUnit(time, this.#timeUnit),
      values: collectByColumn("value"),
      lower: collectByColumn("lower"),
      upper: collectByColumn("upper"),
      surprise: collectByColumn("zScore"),
      revised: revisions.map(({ time, sensorIndex, ...interval }) => ({
        time: convertToUnit(time, this.#timeUnit),
        column: this.#columns[sensorIndex]!,
        ...interval,
      })),
    };
  }
}
