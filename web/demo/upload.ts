// The panel for the user's file: its detected format, the training progress, and the download links.
import { inspect, type InspectResult, type Progress, train } from "gapweave";
import { createElement, getElement } from "../charts/dom.ts";
import { formatNumber } from "../charts/format.ts";
import { createDataset, type Dataset } from "./dataset.ts";

const STAGE_LABELS: Record<string, string> = {
  linear: "Fitting the VAR model",
  generative: "Training the autoregressive network",
  regression: "Training the row regression",
  "two-way": "Training the bidirectional GRU",
  graph: "Training the graph network",
  backtest: "Backtesting on masked readings",
  filling: "Filling",
  scoring: "Scoring",
  tuning: "Tuning hyperparameters",
  sampling: "Sampling",
};
const SEPARATOR_LABELS: Record<string, string> = {
  ",": "commas",
  ";": "semicolons",
  "\t": "tabs",
  " ": "aligned spaces",
};
const IN_SAMPLE_WARNING =
  "The model was trained on these readings, so the errors in the charts are underestimates. The backtest's are not.";

const progressBar = getElement<HTMLProgressElement>("progress");

/** Inspects `file`, trains a model on it and fills it. */
export async function processUpload(file: File, signal: AbortSignal): Promise<Dataset> {
  resetPanel(file.name);
  for (const [label, text] of Object.entries(describeFile(await inspect(file, { signal })))) {
    if (text) getElement("detected-format").append(createElement("dt", "", label), createElement("dd", "", text));
  }
  const model = await train(file, { onProgress: showProgress, signal });
  const result = await model.fill(file, { onProgress: showProgress, signal });
  setDownloadLink("download-file", result.bytes, file.name.replace(/(\.[^.]*)?$/, "-filled$1"));
  setDownloadLink("download-model", model.save(), file.name.replace(/(\.[^.]*)?$/, ".safetensors"));
  getElement("training").hidden = true;
  getElement("downloads").hidden = false;

  const seriesSuffix = result.series ? `, series ${result.series[0]}` : "";
  return createDataset(result, model, `${file.name}${seriesSuffix}. ${IN_SAMPLE_WARNING}`);
}

function resetPanel(fileName: string): void {
  getElement("file-name").textContent = fileName;
  getElement("detected-format").replaceChildren();
  getElement("stage").textContent = "Reading";
  progressBar.removeAttribute("value");
  getElement("upload").hidden = false;
  getElement("training").hidden = false;
  getElement("downloads").hidden = true;
}

function showProgress({ stage, done, total }: Progress): void {
  getElement("stage").textContent = STAGE_LABELS[stage] ?? stage;
  progressBar.value = done / total;
}

function setDownloadLink(id: string, bytes: Uint8Array<ArrayBuffer>, fileName: string): void {
  const link = getElement<HTMLAnchorElement>(id);
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([bytes]));
  link.download = fileName;
}

/** Returns a description for each label. It is empty if the label does not apply to the file. */
function describeFile({ file, rowCount, missingRowCount, sampling, columns }: InspectResult): Record<string, string> {
  const format = file!;
  const separator = SEPARATOR_LABELS[format.separator] ?? format.separator;
  const header = format.headerLine ? `header on line ${format.headerLine}` : "no header";
  const missingCount = columns.reduce((sum, column) => sum + column.missingCount, 0);
  return {
    Dialect: `${separator}, decimal ${format.decimal === "," ? "commas" : "points"}, ${header}`,
    Time: format.time.length > 0 ? `${format.time.join(", ")}, as ${format.timeFormat}` : "row order",
    Step: sampling.isRegular ? sampling.step : `irregular, about ${sampling.step}`,
    Series: format.series.length > 0 ? `${sampling.seriesCount}, by ${format.series.join(", ")}` : "",
    "Sensor name columns": format.names.join(", "),
    Sensors: columns.map(({ name }) => name).join(", "),
    Rows: `${formatNumber(rowCount)} present, ${formatNumber(missingRowCount)} missing`,
    "Missing cells": formatNumber(missingCount),
    "Missing-value sentinels": format.missingSentinels.map(({ text }) => text).join(", "),
    "Passthrough columns": format.passthroughColumns.map(({ name }) => name).join(", "),
    Notes: format.notes.join(" "),
  };
}
