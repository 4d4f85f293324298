// The page that `trainer evaluate --report` writes. `native-trainer/src/report.rs` embeds its data.
import type { Evaluation } from "gapweave";
import { createDataTable, createElement, getElement } from "../charts/dom.ts";
import { formatNumber } from "../charts/format.ts";
import { createBarPlot, createRecPlot, getModelColor, METRIC_KEYS, METRIC_LABELS } from "./metric-plots.ts";
import "./evaluation.css";

interface EvaluationReport {
  title: string;
  seriesCount: number;
  columnCount: number;
  results: Evaluation["results"];
}

const { title, seriesCount, columnCount, results }: EvaluationReport = JSON.parse(getElement("data").textContent);

document.title = getElement("title").textContent = title;
getElement("totals").textContent =
  `${seriesCount} series of ${columnCount} columns. Errors are in standard deviations.`;
renderLegend();
renderTask("trajectory", "Trajectory prediction: the last three rows");
renderTask("completion", "Completion: half the channels in ten of the last twenty rows");
renderLogLikelihoods();

function renderLegend(): void {
  for (const [index, { name }] of results.entries()) {
    const entry = getElement("legend").appendChild(createElement("span", "", name));
    entry.dataset.swatch = "";
    entry.style.setProperty("--swatch", getModelColor(index));
  }
}

function renderTask(task: "trajectory" | "completion", heading: string): void {
  const metricsByModel = results.map((result) => result[task]);
  const rows = results.map((result) => [result.name, ...METRIC_KEYS.map((key) => formatNumber(result[task][key]))]);
  getElement("tasks").append(
    createElement("h2", "", heading),
    createElement("div", "plots", createRecPlot(metricsByModel), createBarPlot(metricsByModel)),
    createElement("div", "card", createDataTable(["Model", ...Object.values(METRIC_LABELS)], rows)),
  );
}

function renderLogLikelihoods(): void {
  const rows = results.flatMap(({ name, logLikelihood }) =>
    typeof logLikelihood === "number" ? [[name, formatNumber(logLikelihood)]] : [],
  );
  getElement("likelihood").append(createDataTable(["Model", "Nats per row"], rows));
}
