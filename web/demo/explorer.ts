// The demo's charts and the controls above them.
import { createBacktestTable } from "../charts/backtest-table.ts";
import { ChartGroup } from "../charts/chart-group.ts";
import { getElement } from "../charts/dom.ts";
import type { TimeRange, Track } from "../charts/track.ts";
import type { Dataset } from "./dataset.ts";
import { MaskedDataset } from "./masked-dataset.ts";
import { Replay } from "./replay.ts";

const REPLAY_INTERVAL_MS = 100;
const CONTROLS_DISABLED_DURING_REPLAY = ["mask-scope", "mask-randomly", "restore", "forecast"];

/** Its value is the index of the first visible row. */
const positionSlider = getElement<HTMLInputElement>("position");
const forecastCheckbox = getElement<HTMLInputElement>("forecast");
const liveCheckbox = getElement<HTMLInputElement>("live");

export class Explorer {
  #dataset: Dataset;
  #maskedDataset: MaskedDataset;
  #replay: Replay | undefined;
  #replayTimer: number | undefined;
  /** Only the result of the latest refresh is drawn. */
  #latestRefreshId = 0;
  readonly #charts = new ChartGroup(getElement("charts"), { onDrag: (index, range) => this.maskRange(range, index) });
  readonly #onError: (error: unknown) => void;

  constructor(dataset: Dataset, onError: (error: unknown) => void) {
    this.#dataset = dataset;
    this.#maskedDataset = new MaskedDataset(dataset);
    this.#onError = onError;
    positionSlider.addEventListener("input", () =>
      forecastCheckbox.checked || liveCheckbox.checked ? this.#refresh() : this.#panCharts(),
    );
    forecastCheckbox.addEventListener("change", () => this.#refresh());
    liveCheckbox.addEventListener("change", () => this.#refresh());
    getElement("restore").addEventListener("click", () => {
      this.#maskedDataset.clearMask();
      this.#refresh();
    });
    getElement("mask-randomly").addEventListener("click", () => this.#maskRandomRange());
    this.showDataset(dataset);
  }

  showDataset(dataset: Dataset): void {
    this.#dataset = dataset;
    this.#maskedDataset = new MaskedDataset(dataset);
    forecastCheckbox.checked = liveCheckbox.checked = false;
    positionSlider.value = positionSlider.max = String(dataset.times.length - this.#visibleRowCount);
    getElement("description").textContent = dataset.description;
    getElement("backtest").replaceChildren(createBacktestTable(dataset.columnSummaries));
    this.#refresh();
  }

  maskRange(range: TimeRange, sensorIndex: number): void {
    if (liveCheckbox.checked) return;
    const masksAllSensors = getElement<HTMLSelectElement>("mask-scope").value === "all";
    this.#maskedDataset.maskRange(range, masksAllSensors ? undefined : sensorIndex);
    this.#refresh();
  }

  /** Returns the times at two fractions of the charts' width. */
  getTimeRange(startFraction: number, endFraction: number): TimeRange {
    const getTime = (fraction: number): number =>
      this.#dataset.times[positionSlider.valueAsNumber + Math.round(fraction * (this.#visibleRowCount - 1))]!;
    return { min: getTime(startFraction), max: getTime(endFraction) };
  }

  get #visibleRowCount(): number {
    return Math.min(this.#dataset.times.length, innerWidth < 600 ? 144 : 288);
  }

  #maskRandomRange(): void {
    const startFraction = 0.85 * Math.random();
    const sensorIndex = Math.floor(Math.random() * this.#dataset.sensors.length);
    this.maskRange(this.getTimeRange(startFraction, startFraction + 0.12), sensorIndex);
  }

  #panCharts(): void {
    this.#charts.setZoom(this.getTimeRange(0, 1));
  }

  #renderTracks(tracks: Track[], status: string): void {
    const { times, model } = this.#dataset;
    this.#charts.setData({ times, hasTimestamps: model.clock === "timestamps", tracks });
    this.#panCharts();
    getElement("status").textContent = status;
  }

  /** Recomputes the charts for the current mask and controls. */
  #refresh(): void {
    this.#stopReplay();
    for (const id of CONTROLS_DISABLED_DURING_REPLAY) getElement<HTMLInputElement>(id).disabled = liveCheckbox.checked;
    const refreshId = ++this.#latestRefreshId;
    if (liveCheckbox.checked) return this.#startReplay();
    const end = positionSlider.valueAsNumber + this.#visibleRowCount;
    const forecastRows = { start: end - Math.ceil(this.#visibleRowCount / 6), end };
    const startTime = performance.now();
    this.#maskedDataset.computeTracks(forecastCheckbox.checked ? forecastRows : undefined).then(
      ({ tracks, backend }) => {
        if (refreshId !== this.#latestRefreshId) return;
        this.#renderTracks(tracks, `Filled in ${Math.round(performance.now() - startTime)} ms on ${backend}`);
      },
      (error: unknown) => refreshId === this.#latestRefreshId && this.#onError(error),
    );
  }

  #startReplay(): void {
    if (positionSlider.value === positionSlider.max) positionSlider.value = "0";
    const replay = new Replay(this.#dataset);
    this.#replay = replay;
    this.#replayTimer = window.setInterval(() => this.#advanceReplay(replay), REPLAY_INTERVAL_MS);
  }

  /** Pushes one row, or enough rows to cover 80% of the charts' width, and scrolls to keep the last row visible. */
  #advanceReplay(replay: Replay): void {
    if (replay.rowCount === this.#dataset.times.length) return this.#refresh();
    const firstVisibleRow = positionSlider.valueAsNumber;
    do replay.pushNextRow();
    while (replay.rowCount < firstVisibleRow + 0.8 * this.#visibleRowCount);
    positionSlider.valueAsNumber = Math.max(firstVisibleRow, replay.rowCount - Math.ceil(0.95 * this.#visibleRowCount));
    const status = `Row ${replay.rowCount} has arrived. A gap is revised when its sensor's readings resume.`;
    this.#renderTracks(replay.getTracks(), status);
  }

  #stopReplay(): void {
    clearInterval(this.#replayTimer);
    this.#replay?.dispose();
    this.#replay = undefined;
  }
}
