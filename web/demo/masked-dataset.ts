// A dataset in which the user has masked readings, and the model's fill or forecast of them.
import type { FillResult } from "gapweave";
import type { TimeRange, Track } from "../charts/track.ts";
import { type Dataset, getMaskedReadings, INTERVAL_COVERAGE } from "./dataset.ts";
import { formatErrorSummary } from "./metrics.ts";

/** `end` is exclusive. */
export interface RowRange {
  start: number;
  end: number;
}

export class MaskedDataset {
  readonly #dataset: Dataset;
  #readingsBySensor: Float64Array[] = [];

  constructor(dataset: Dataset) {
    this.#dataset = dataset;
    this.clearMask();
  }

  clearMask(): void {
    this.#readingsBySensor = this.#dataset.sensors.map(({ groundTruth }) => groundTruth.slice());
  }

  /** Without `sensorIndex`, masks all sensors. */
  maskRange({ min, max }: TimeRange, sensorIndex?: number): void {
    for (const readings of this.#readingsBySensor.filter((_, index) => index === (sensorIndex ?? index))) {
      for (const [row, time] of this.#dataset.times.entries()) if (min <= time && time <= max) readings[row] = NaN;
    }
  }

  /** Fills the gaps. With `forecastRows`, the model sees only the rows before that range, and also forecasts it. */
  async computeTracks(forecastRows?: RowRange): Promise<{ tracks: Track[]; backend: string }> {
    const { model, times, sensors } = this.#dataset;
    const inputRowCount = forecastRows?.start ?? times.length;
    const readingsBySensor = this.#readingsBySensor.map((readings) => readings.slice().fill(NaN, inputRowCount));
    const table = {
      time: times.subarray(0, inputRowCount),
      columns: Object.fromEntries(
        sensors.map(({ name }, index) => [name, readingsBySensor[index]!.subarray(0, inputRowCount)]),
      ),
    };
    const options = { intervals: INTERVAL_COVERAGE };
    const results = await Promise.all([
      model.fill(table, options),
      ...(forecastRows ? [model.forecast(table, { ...options, steps: forecastRows.end - forecastRows.start })] : []),
    ]);
    const rowsByTime = new Map(Array.from(times, (time, row) => [time, row]));
    const tracks = sensors.map((sensor, index): Track => {
      const readings = readingsBySensor[index]!;
      const values = mergeResults(results, "columns", sensor.name, rowsByTime);
      return {
        name: sensor.name,
        readings,
        values,
        lower: mergeResults(results, "lower", sensor.name, rowsByTime),
        upper: mergeResults(results, "upper", sensor.name, rowsByTime),
        maskedReadings: getMaskedReadings(sensor, readings),
        note: formatErrorSummary(sensor, readings, values),
      };
    });
    return { tracks, backend: results[0].summary.device.kind === "cpu" ? "wasm SIMD" : "WebGPU" };
  }
}

/** Aligns one column of several results with the dataset's rows, by time. */
function mergeResults(
  results: FillResult[],
  field: "columns" | "lower" | "upper",
  column: string,
  rowsByTime: Map<number, number>,
): Float64Array {
  const merged = new Float64Array(rowsByTime.size).fill(NaN);
  for (const result of results) {
    for (const [index, time] of result.time.entries()) {
      const row = rowsByTime.get(time);
      if (row !== undefined) merged[row] = result[field][column]?.[index] ?? NaN;
    }
  }
  return merged;
}
