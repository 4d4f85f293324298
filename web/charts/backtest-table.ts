// The table of each column's fill counts and backtest metrics.
import type { ColumnSummary } from "gapweave";
import { createDataTable } from "./dom.ts";
import { formatNumber, formatPercent } from "./format.ts";

const COUNT_HEADINGS = ["Column", "Kind", "Filled", "Longest gap"];
const METRIC_HEADINGS = ["MAE", "Interpolation MAE", "MAE reduction", "90% interval coverage"];
const SKIP_REASON_LABELS: Record<NonNullable<ColumnSummary["skipReason"]>, string> = {
  "no-reading": "no readings",
  "not-in-model": "not in the model",
  "not-selected": "not selected",
  correlated: "correlated with another column",
};

const SOURCE_LABELS = { table: "", training: " (training data)", extrapolated: " (extrapolated)" };

export function createBacktestTable(columns: ColumnSummary[]): HTMLTableElement {
  return createDataTable([...COUNT_HEADINGS, ...METRIC_HEADINGS], columns.map(formatRow));
}

function formatRow(column: ColumnSummary): string[] {
  const { name, kind, filledCount, repairedCount, maxGapLength, backtest, skipReason } = column;
  return [
    name,
    skipReason ? SKIP_REASON_LABELS[skipReason] : kind,
    formatNumber(filledCount) + (repairedCount ? ` + ${formatNumber(repairedCount)} repaired` : ""),
    formatNumber(maxGapLength),
    ...formatMetrics(backtest),
  ];
}

function formatMetrics(backtest: ColumnSummary["backtest"]): string[] {
  if (!backtest) return METRIC_HEADINGS.map(() => "");
  const { mae, interpolationMae, coverage, source } = backtest;
  if (backtest.cellCount === 0) return [formatNumber(mae) + SOURCE_LABELS[source], "", "", ""];
  const maeReduction = 1 - mae / interpolationMae;
  return [
    formatNumber(mae) + SOURCE_LABELS[source],
    formatNumber(interpolationMae),
    formatPercent(maeReduction),
    formatPercent(coverage),
  ];
}
