// The page that `--report` writes for a fill, a forecast or a detection.
// `native-trainer/src/report.rs` embeds its data.
import type { Fault, Summary } from "gapweave";
import { createBacktestTable } from "../charts/backtest-table.ts";
import { ChartGroup } from "../charts/chart-group.ts";
import { createElement, getElement } from "../charts/dom.ts";
import { formatNumber } from "../charts/format.ts";
import type { TimeRange, Track } from "../charts/track.ts";
import { createFaultTable, markFaults } from "./faults.ts";
import { createHeatmapRow } from "./heatmap.ts";
import "./report.css";

interface Report {
  title: string;
  hasTimestamps: boolean;
  /** The nominal coverage of the prediction intervals. */
  coverage: number | null;
  /** One view, or one per plan of a forecast. */
  views: View[];
  summary: Summary;
  /** Set for a detection. */
  faults?: Fault[];
}

interface View {
  plan: string | null;
  /** The number of initial rows that were omitted because the table is too large for a page. */
  omittedRowCount: number;
  series: Series[];
}

interface Series {
  name: string;
  times: number[];
  tracks: Track[];
}

/** The initial zoom of a report with plans shows the forecast, and this many rows of history per forecast row. */
const HISTORY_ROWS_PER_FORECAST_ROW = 3;
/** A selected fault is shown with this many rows on each side. */
const FAULT_CONTEXT_ROW_COUNT = 48;

const report: Report = JSON.parse(getElement("data").textContent);
const firstView = report.views[0]!;
const chartGroups = report.views.map(appendChartGroup);
const seriesSelect = getElement<HTMLSelectElement>("series");

renderSummary();
for (const { name } of firstView.series) seriesSelect.add(new Option(name));
seriesSelect.hidden = firstView.series.length < 2;
seriesSelect.addEventListener("change", renderSelectedSeries);
getElement("reset-zoom").addEventListener("click", () => setZoom());
renderSelectedSeries();

function renderSummary(): void {
  const { columns, insertedRowCount, isOutOfSample } = report.summary;
  const { omittedRowCount } = firstView;
  const filledCount = columns.reduce((sum, column) => sum + column.filledCount, 0);
  const repairedCount = columns.reduce((sum, column) => sum + column.repairedCount, 0);
  document.title = getElement("title").textContent = report.title;
  getElement("totals").textContent = [
    `${formatNumber(filledCount)} cells filled`,
    `${formatNumber(insertedRowCount)} rows inserted`,
    ...(repairedCount ? [`${formatNumber(repairedCount)} readings repaired`] : []),
    ...(omittedRowCount ? [`the charts omit the first ${formatNumber(omittedRowCount)} rows`] : []),
  ].join(" · ");
  getElement("backtest").append(createBacktestTable(columns));
  getElement("in-sample-warning").hidden = isOutOfSample;
  getElement("replaced-label").hidden = repairedCount === 0;
  getElement("interval-label").hidden = report.coverage === null;
  getElement("interval-label").textContent = `${formatNumber(100 * (report.coverage ?? 0), 5)}% prediction interval`;
  if (report.faults) {
    getElement("totals").textContent = `Faults: ${formatNumber(report.faults.length)}`;
    getElement("backtest-section").hidden = true;
    getElement("fault-section").hidden = false;
    Object.assign(getElement("replaced-label"), { hidden: false, textContent: "faulty reading" });
  }
}

/** Lists the faults of `series`, and returns it with them marked. */
function renderFaults(series: Series): Series {
  if (!report.faults) return series;
  const { name, times, tracks } = series;
  const faults = report.faults.filter((fault) => fault.series === name);
  const showFault = ({ start, end }: Fault): void => {
    const firstRow = Math.max(times.findIndex((time) => time >= start) - FAULT_CONTEXT_ROW_COUNT, 0);
    const lastRow = Math.min(times.findLastIndex((time) => time <= end) + FAULT_CONTEXT_ROW_COUNT, times.length - 1);
    setZoom({ min: times[firstRow]!, max: times[lastRow]! });
    getElement("charts").scrollIntoView();
  };
  getElement("faults").replaceChildren(createFaultTable(faults, report.hasTimestamps, showFault));
  return { ...series, tracks: tracks.map((track) => markFaults(track, times, faults)) };
}

function appendChartGroup({ plan }: View): ChartGroup {
  const container = createElement("div", "");
  const headings = plan === null ? [] : [createElement("h3", "", `Plan: ${plan}`)];
  getElement("charts").append(createElement("section", "", ...headings, container));
  return new ChartGroup(container, { onDrag: (_, range) => setZoom(range), onDoubleClick: () => setZoom() });
}

function setZoom(range?: TimeRange): void {
  for (const chartGroup of chartGroups) chartGroup.setZoom(range);
}

function renderSelectedSeries(): void {
  const seriesByView = report.views.map(({ series }) => series[seriesSelect.selectedIndex]!);
  const firstSeries = seriesByView[0]!;
  getElement("map").replaceChildren(
    ...firstSeries.tracks.flatMap(({ name, readings }) => [
      createElement("span", "note", name),
      createHeatmapRow(firstSeries.times, readings, setZoom),
    ]),
  );
  // Plans are compared visually, so a column's y axis covers all plans.
  const shareAxis = (track: Track, index: number): Track =>
    seriesByView.length > 1 ? { ...track, sharedAxisTracks: seriesByView.map(({ tracks }) => tracks[index]!) } : track;
  seriesByView
    .map(renderFaults)
    .forEach(({ times, tracks }, viewIndex) =>
      chartGroups[viewIndex]!.setData({ times, hasTimestamps: report.hasTimestamps, tracks: tracks.map(shareAxis) }),
    );
  setZoom(firstView.plan === null ? undefined : getForecastRange(firstSeries));
}

function getForecastRange({ times, tracks }: Series): TimeRange {
  const forecastStart = times.findIndex((_, row) => tracks.some(({ values }) => values[row] !== null));
  const firstRow = Math.max(forecastStart - HISTORY_ROWS_PER_FORECAST_ROW * (times.length - forecastStart), 0);
  return { min: times[firstRow]!, max: times.at(-1)! };
}
