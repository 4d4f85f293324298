// The types that the table encoders share.
import type { StructuredOptions, TableSource, TimeKind } from "./generated/gapweave.js";
import type { Row } from "./row.ts";
import type { TimeUnit } from "./time.ts";

/** The properties of a call that affect how its table is read. */
export interface ReadContext extends Pick<StructuredOptions, "knownSensors" | "keepsStationSeries"> {
  modelTimeKind: TimeKind | undefined;
}

/** A copy of the user's table for the wasm module, and the information needed to return the result in its form. */
export interface EncodedTable {
  source: TableSource;
  timeUnit: TimeUnit;
  /** Each row's series, for a column table that has `series`. */
  seriesLabels?: string[];
  /** Set for a row table. */
  rowSnapshot?: RowSnapshot;
}

export interface RowSnapshot {
  /** Shallow copies of the user's rows. */
  rows: Row[];
  /** The rows' keys, in the order of the CSV's columns. */
  keys: string[];
  /** The time key, if the times were encoded as milliseconds or step numbers instead of text. */
  numericTimeKey: string | undefined;
}
