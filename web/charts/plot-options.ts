// The uPlot configuration of one track's chart.
import uPlot from "uplot";
import { formatNumber, formatTimestamp } from "./format.ts";
import type { TimeRange, Track } from "./track.ts";

export interface PlotConfig {
  container: HTMLElement;
  /** Receives the description of the row under the cursor. */
  readout: HTMLElement;
  hasTimestamps: boolean;
  timeRange: TimeRange;
  getSharedAxisTracks(): Track[];
}

export const PLOT_HEIGHT = 150;
const SECOND_MS = 1000;
const DAY_MS = 86_400_000;
/** The format of the time axis's labels, by the minimum tick spacing at which it applies. */
const TIME_LABEL_FORMATS = [
  [365 * DAY_MS, "{YYYY}"],
  [28 * DAY_MS, "{MMM} {YYYY}"],
  [DAY_MS, "{D} {MMM}"],
  [3600 * SECOND_MS, "{D} {MMM} {HH}:{mm}"],
  [60 * SECOND_MS, "{HH}:{mm}"],
  [SECOND_MS, "{HH}:{mm}:{ss}"],
  [1, "{mm}:{ss}.{fff}"],
].map(([spacing, format]) => [spacing!, format!, null, null, null, null, null, null, 1]);

/** The series are in the order of `toUplotData`. */
export function createPlotOptions(config: PlotConfig): uPlot.Options {
  const { container, readout, hasTimestamps, timeRange } = config;
  // uPlot calls these getters on each redraw, so the colors follow the color scheme.
  const createColorGetter = (property: string) => (): string => getComputedStyle(container).getPropertyValue(property);
  const createLine = (colorProperty: string, width: number): uPlot.Series => ({
    stroke: createColorGetter(colorProperty),
    width,
    points: { show: false },
  });
  const createLineWithPoints = (colorProperty: string): uPlot.Series => ({
    ...createLine(colorProperty, 1.25),
    points: { show: false, size: 3.5, width: 0, fill: createColorGetter(colorProperty), filter: findIsolatedPoints },
  });
  const axisStyle = {
    stroke: createColorGetter("--muted"),
    font: "11px system-ui, sans-serif",
    grid: { stroke: createColorGetter("--grid"), width: 1 },
    ticks: { show: false },
  };
  return {
    width: container.clientWidth,
    height: PLOT_HEIGHT,
    ms: 1,
    tzDate: (time) => uPlot.tzDate(new Date(time), "Etc/UTC"),
    padding: [6, 8, 0, 0],
    legend: { show: false },
    scales: {
      x: { time: hasTimestamps, ...timeRange },
      y: { range: (plot, min, max) => computeAxisRange(plot, [min, max], config.getSharedAxisTracks()) },
    },
    axes: [
      { ...axisStyle, size: 26, space: 84, ...(hasTimestamps && { values: TIME_LABEL_FORMATS }) },
      { ...axisStyle, size: 56, space: 28 },
    ],
    series: [
      {},
      createLine("--interval", 0),
      createLine("--interval", 0),
      createLineWithPoints("--masked"),
      createLine("--fill", 1.75),
      createLineWithPoints("--reading"),
    ],
    bands: [{ series: [1, 2], fill: createColorGetter("--interval") }],
    cursor: {
      y: false,
      points: { show: false },
      drag: { x: false },
      sync: { key: "gapweave" },
      bind: { dblclick: () => null },
    },
    hooks: { setCursor: [(plot) => (readout.textContent = describeCursorRow(plot, hasTimestamps))] },
  };
}

function describeCursorRow({ cursor: { idx: row }, data }: uPlot, hasTimestamps: boolean): string {
  if (typeof row !== "number") return "";
  const [time, upper, lower, , fill, reading] = data.map((values) => values[row] ?? undefined);
  if (time === undefined) return "";
  const timeLabel = hasTimestamps ? formatTimestamp(time) : `step ${time}`;
  if (reading !== undefined || fill === undefined) return `${timeLabel} · ${reading ?? "no value"}`;
  const interval =
    lower === undefined || upper === undefined ? "" : ` (${formatNumber(lower, 6)} to ${formatNumber(upper, 6)})`;
  return `${timeLabel} · filled ${formatNumber(fill, 6)}${interval}`;
}

/** Extends the range of the plot's own data to cover `sharedAxisTracks` in the visible rows. */
function computeAxisRange(plot: uPlot, dataRange: (number | null)[], sharedAxisTracks: Track[]): uPlot.Range.MinMax {
  const [firstRow = 0, lastRow = -1] = plot.series[0]?.idxs ?? [];
  const sharedValues = sharedAxisTracks
    .flatMap(({ values, lower, upper }) => [values, lower ?? [], upper ?? []])
    .flatMap((values): (number | null)[] => Array.prototype.slice.call(values, firstRow, lastRow + 1));
  const values = [...dataRange, ...sharedValues].filter((value) => value !== null);
  if (values.length === 0) return [null, null];
  const min = values.reduce((a, b) => Math.min(a, b));
  const max = values.reduce((a, b) => Math.max(a, b));
  return uPlot.rangeNum(min, max, 0.1, true);
}

/** Returns the visible rows whose value has no adjacent value, which a line alone would not show. */
function findIsolatedPoints(plot: uPlot, seriesIndex: number): number[] {
  const values = plot.data[seriesIndex] ?? [];
  const [firstRow = 0, lastRow = -1] = plot.series[0]?.idxs ?? [];
  const rows = Array.from({ length: lastRow - firstRow + 1 }, (_, offset) => firstRow + offset);
  return rows.filter((row) => values[row] !== null && (values[row - 1] ?? values[row + 1] ?? null) === null);
}
