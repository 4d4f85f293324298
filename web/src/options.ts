// The option types. Each call takes one flat object, which combines option types that are generated from Rust.
import type * as wasm from "./generated/gapweave.js";
import type { Table } from "./table.ts";
import type { TimeUnit } from "./time.ts";

export interface TableOptions extends Omit<wasm.ReadOptions, "series"> {
  /** The columns that identify each row's series. */
  series?: string | string[];
  /** The unit of numeric times. */
  timeUnit?: TimeUnit;
}
export interface ControlOptions {
  /** If the callback throws, the call is aborted. */
  onProgress?: (progress: wasm.Progress) => void;
  signal?: AbortSignal;
}
export interface InspectOptions extends TableOptions, ControlOptions {}
export interface RunOptions extends wasm.RunOptions, InspectOptions {}
export interface FillOptions extends wasm.FillOptions, RunOptions {
  /** Earlier rows, which inform the fills and are not returned. */
  history?: Table;
}
export interface AggregateOptions extends wasm.AggregateOptions, RunOptions {}
export interface DetectOptions extends RunOptions {}
/** Maps each action to a constant, or to one value per row. The last value applies to all remaining rows. */
export type Plan = Record<string, number | ArrayLike<number>>;
export interface ForecastOptions extends Omit<wasm.ForecastOptions, "plans">, RunOptions {
  /** The future values of the actions. The result concatenates one forecast per plan. */
  plans?: Plan[];
}
export interface ScoreOptions extends wasm.ScoreOptions, RunOptions {}
export interface SampleOptions extends wasm.SampleOptions, RunOptions {}
export interface TrainOptions extends wasm.TrainOptions, RunOptions {
  /** The table that selects the best epoch. It replaces the holdout. */
  validation?: Table;
  /** Receives a checkpoint every few seconds. */
  onCheckpoint?: (bytes: Uint8Array) => void;
  /** A checkpoint to resume from. The table and the options must be those of the call that produced it. */
  checkpoint?: Uint8Array;
}
export interface StreamOptions extends wasm.StreamOptions, Pick<TableOptions, "time" | "timeUnit"> {}
export interface LoadOptions extends Pick<RunOptions, "device" | "signal"> {}
