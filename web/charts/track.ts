// The data that the charts draw.
import type uPlot from "uplot";

/** One value per row. `null` and NaN are not drawn. */
export type Values = ArrayLike<number | null>;

/** The lines of one column's chart. */
export interface Track {
  name: string;
  readings: Values;
  /** The filled values, which are drawn wherever there is no reading. */
  values: Values;
  /** The lower ends of the prediction intervals. */
  lower?: Values;
  upper?: Values;
  /** Readings that the model did not see, because they were masked or replaced by a repair. */
  maskedReadings?: Values;
  /** Tracks on other charts whose fills and intervals this chart's y axis must also cover. */
  sharedAxisTracks?: Track[];
  /** Text that is shown next to the name. */
  note?: string;
}

export interface ChartData {
  /** Milliseconds since 1970 or step numbers, in ascending order. */
  times: ArrayLike<number>;
  hasTimestamps: boolean;
  tracks: Track[];
}

export interface TimeRange {
  min: number;
  max: number;
}

/** Returns the times, then the upper ends, the lower ends, the masked readings, the fills and the readings. */
export function toUplotData(times: ArrayLike<number>, track: Track): uPlot.AlignedData {
  const rows = Array.from(times, (_, row) => row);
  const selectValues = (values: Values | undefined): (number | null)[] => rows.map((row) => getValue(values, row));
  const selectFills = (values: Values | undefined): (number | null)[] =>
    rows.map((row) => getFillValue(track, values, row));
  return [
    Array.from(times),
    selectFills(track.upper),
    selectFills(track.lower),
    selectValues(track.maskedReadings),
    selectFills(track.values),
    selectValues(track.readings),
  ];
}

function getValue(values: Values | undefined, row: number): number | null {
  return Number.isFinite(values?.[row]) ? values![row]! : null;
}

function isFilled({ readings, values }: Track, row: number): boolean {
  return getValue(readings, row) === null && getValue(values, row) !== null;
}

/** Returns `values[row]` in a gap, and the reading on either side of a gap, so that the lines connect. */
function getFillValue(track: Track, values: Values | undefined, row: number): number | null {
  if (isFilled(track, row)) return getValue(values, row);
  return values && (isFilled(track, row - 1) || isFilled(track, row + 1)) ? getValue(track.readings, row) : null;
}
