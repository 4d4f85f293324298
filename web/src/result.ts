// The result types.
import type { Bytes } from "./bytes.ts";
import type * as wasm from "./generated/gapweave.js";
import type { RowTable, Table, UplotData } from "./table.ts";

/** Maps each column's name to its values. */
export type ByColumn<Values = Float64Array> = Record<string, Values>;

/** `docs/summary.md` describes the keys. */
export interface Summary extends wasm.Summary {
  /** The detected format of a file or a row table. */
  file?: wasm.DetectedFormat;
}

export interface InspectResult extends wasm.TableSummary {
  /** The detected format of a file or a row table. */
  file?: wasm.DetectedFormat;
}

interface TableResult {
  /** Milliseconds since 1970, or the table's own unit if its times are numeric. */
  time: Float64Array;
  /** Readings are returned exactly. NaN is a missing value that was not filled. */
  columns: ByColumn;
  /** Each row's series label, if there are several series. */
  series?: string[];
  summary: Summary;
}

/** A forecast's rows, or a filled table in its original order with its missing rows inserted. */
export interface FillResult extends TableResult {
  /** The lower ends of the prediction intervals, or empty without `intervals`. At a reading, it is that reading. */
  lower: ByColumn;
  /** The upper ends of the prediction intervals. */
  upper: ByColumn;
  /** 1 for a filled cell, 2 for a repaired cell, and otherwise 0. */
  flags: ByColumn<Uint8Array>;
  /** With the `states` option: one array per dimension of the latent state, with a value for each row. */
  states?: Float64Array[];
  /** Each row's one-based plan index, if a forecast has several plans. */
  plan?: Float64Array;
}

/** The rows of all samples, concatenated. */
export interface SampleResult extends TableResult {
  /** Each row's one-based sample index. */
  sample: Uint32Array;
  /** 1 for a sampled cell. */
  flags: ByColumn<Uint8Array>;
}

export interface ScoreResult extends TableResult {
  /** Each row's log-likelihood given the preceding rows, in nats. */
  logLikelihood: Float64Array;
  /** Each row's term of the evidence lower bound (ELBO), if the model has one. */
  bound?: Float64Array;
  /** The absolute z-score of each reading's one-step prediction error. */
  surprise: ByColumn;
}

/** One entry for each period of each series. `time` is the period's start. */
export interface AggregateResult extends TableResult {
  /** The lower ends of the intervals. */
  lower: ByColumn;
  /** The upper ends of the intervals. */
  upper: ByColumn;
  /** The fraction of each period's cells that were estimated. */
  filled: ByColumn;
  /** The fraction of each period that the table covers. */
  periodCoverage: Float64Array;
}

/** Consecutive faulty readings of one sensor. */
export interface Fault {
  /** The series label, if there are several series. */
  series?: string;
  column: string;
  /** The time of the first faulty reading, in the unit of a result's `time`. */
  start: number;
  /** The time of the last faulty reading. */
  end: number;
  kind: wasm.FaultKind;
  /** The greatest distance of the readings from their prediction, in standard deviations of its error. */
  zScore: number;
}

export interface DetectResult {
  /** By series, and then by time. */
  faults: Fault[];
  summary: Summary;
}

/** The additional field that holds the result in the form of the input table. */
export type ResultFor<Input extends Table> = Input extends string
  ? { text: string }
  : Input extends Bytes
    ? { bytes: Uint8Array<ArrayBuffer> }
    : Input extends UplotData
      ? { data: [time: number[], ...columns: (number | null)[][]] }
      : Input extends RowTable
        ? { rows: Input[number][] }
        : unknown;
