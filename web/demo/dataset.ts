// The table that the demo displays, with its model.
import type { ColumnSummary, FillResult, Model } from "gapweave";

export interface Dataset {
  model: Model;
  /** In ascending order. */
  times: Float64Array;
  sensors: Sensor[];
  columnSummaries: ColumnSummary[];
  /** A sentence or two on the data's origin. */
  description: string;
}

export interface Sensor {
  name: string;
  /** The readings before any masking. NaN where the sensor has no reading. */
  groundTruth: Float64Array;
  isAngle: boolean;
}

/** The nominal coverage of the demo's prediction intervals. */
export const INTERVAL_COVERAGE = 0.9;
/** Enough rows to explore, and few enough to fill again after every drag. */
const MAX_ROW_COUNT = 5000;

/** Takes the latest readings of the first series in `result`, with one row per time. */
export function createDataset(result: FillResult, model: Model, description: string): Dataset {
  const { time, series, columns, flags, summary } = result;
  const rows = [...time.keys()]
    .filter((row) => series?.[row] === series?.[0])
    .sort((a, b) => time[a]! - time[b]!)
    .filter((row, index, sortedRows) => time[row] !== time[sortedRows[index + 1] ?? -1])
    .slice(-MAX_ROW_COUNT);
  const createSensor = ({ name, kind }: ColumnSummary): Sensor => ({
    name,
    groundTruth: Float64Array.from(rows, (row) => (flags[name]![row] ? NaN : columns[name]![row]!)),
    isAngle: kind === "angle",
  });
  return {
    model,
    times: Float64Array.from(rows, (row) => time[row]!),
    sensors: summary.columns.filter(({ skipReason }) => !skipReason).map(createSensor),
    columnSummaries: summary.columns,
    description,
  };
}

/** Returns the ground truth where `readings` is NaN, and NaN elsewhere. */
export function getMaskedReadings({ groundTruth }: Sensor, readings: Float64Array): Float64Array {
  return groundTruth.map((value, row) => (Number.isNaN(readings[row]) ? value : NaN));
}
