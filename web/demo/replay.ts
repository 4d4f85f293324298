// Replays a dataset through `model.stream()`, with random sensor outages.
import type { Revision, Stream } from "gapweave";
import type { Track } from "../charts/track.ts";
import { type Dataset, getMaskedReadings, INTERVAL_COVERAGE } from "./dataset.ts";
import { formatErrorSummary } from "./metrics.ts";

/** The probability per row that a working sensor starts an outage. */
const OUTAGE_PROBABILITY = 0.02;
const MAX_OUTAGE_ROWS = 30;
/** No sensor has an empty name, so this key cannot collide with one. */
const TIME_KEY = "";

type SensorHistory = Record<"readings" | "values" | "lower" | "upper", Float64Array>;

export class Replay {
  /** The number of rows that have been pushed. */
  rowCount = 0;
  readonly #dataset: Dataset;
  readonly #stream: Stream;
  readonly #historiesByName: Map<string, SensorHistory>;
  /** For each sensor, the row at which its latest outage ends. */
  readonly #outageEndRows: number[];

  constructor(dataset: Dataset) {
    this.#dataset = dataset;
    this.#stream = dataset.model.stream({ intervals: INTERVAL_COVERAGE, time: TIME_KEY });
    this.#historiesByName = new Map(dataset.sensors.map(({ name }) => [name, createHistory(dataset.times.length)]));
    this.#outageEndRows = dataset.sensors.map(() => 0);
  }

  pushNextRow(): void {
    const row = this.rowCount++;
    const { times, sensors } = this.#dataset;
    const readings = Object.fromEntries(sensors.map(({ name }, index) => [name, this.#sampleReading(index, row)]));
    const { values, lower, upper, revised } = this.#stream.push({ [TIME_KEY]: times[row], ...readings });
    for (const { name } of sensors) {
      this.#historiesByName.get(name)!.readings[row] = readings[name]!;
      this.#storeEstimate(name, row, { value: values[name], lower: lower[name], upper: upper[name] });
    }
    for (const revision of revised)
      this.#storeEstimate(revision.column, times.lastIndexOf(revision.time, row), revision);
  }

  getTracks(): Track[] {
    return this.#dataset.sensors.map((sensor) => {
      const history = this.#historiesByName.get(sensor.name)!;
      return {
        name: sensor.name,
        ...history,
        maskedReadings: getMaskedReadings(sensor, history.readings).fill(NaN, this.rowCount),
        note: formatErrorSummary(sensor, history.readings, history.values),
      };
    });
  }

  dispose(): void {
    this.#stream.dispose();
  }

  /** Returns NaN during an outage, and may start one. */
  #sampleReading(sensorIndex: number, row: number): number {
    if (row > 0 && row >= this.#outageEndRows[sensorIndex]! && Math.random() < OUTAGE_PROBABILITY) {
      this.#outageEndRows[sensorIndex] = row + MAX_OUTAGE_ROWS * Math.random();
    }
    return row < this.#outageEndRows[sensorIndex]! ? NaN : this.#dataset.sensors[sensorIndex]!.groundTruth[row]!;
  }

  #storeEstimate(column: string, row: number, { value = NaN, lower = NaN, upper = NaN }: Partial<Revision>): void {
    const history = this.#historiesByName.get(column);
    if (!history) return;
    history.values[row] = value;
    history.lower[row] = lower;
    history.upper[row] = upper;
  }
}

function createHistory(rowCount: number): SensorHistory {
  const createArray = (): Float64Array => new Float64Array(rowCount).fill(NaN);
  return { readings: createArray(), values: createArray(), lower: createArray(), upper: createArray() };
}
