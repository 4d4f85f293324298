// The tasks whose results have rows of their own: periods and faults.
import { decodeSummary } from "./decode-response.ts";
import type { AggregateOptions, DetectOptions } from "./options.ts";
import type { AggregateResult, ByColumn, DetectResult, Fault } from "./result.ts";
import { type ModelContext, runTask } from "./run-task.ts";
import type { Table } from "./table.ts";
import { convertToUnit } from "./time.ts";

export async function runAggregateTask(
  table: Table,
  options: AggregateOptions,
  model?: ModelContext,
): Promise<AggregateResult> {
  const { response, encodedTable } = await runTask("aggregate", table, options, { model });
  const { timeUnit, seriesLabels } = encodedTable;
  const { times, sourceRows, periodCoverage, columns } = response.aggregates!;
  const collectField = (field: "values" | "lower" | "upper" | "filled"): ByColumn =>
    Object.fromEntries(columns.map((column) => [column.name, column[field]]));
  const series = seriesLabels ? Array.from(sourceRows, (row) => seriesLabels[row]!) : response.seriesLabels;
  return {
    time: times.map((time) => convertToUnit(time, timeUnit)),
    columns: collectField("values"),
    lower: collectField("lower"),
    upper: collectField("upper"),
    filled: collectField("filled"),
    periodCoverage,
    ...(series && { series }),
    summary: decodeSummary(response),
  };
}

export async function runDetectTask(table: Table, options: DetectOptions, model?: ModelContext): Promise<DetectResult> {
  const { response, encodedTable } = await runTask("detect", table, options, { model });
  const { timeUnit, seriesLabels } = encodedTable;
  const faults = response.faults!.map(({ sourceRow, start, end, ...fields }, index): Fault => {
    const series = seriesLabels?.[sourceRow] ?? response.seriesLabels?.[index];
    const times = { start: convertToUnit(start, timeUnit), end: convertToUnit(end, timeUnit) };
    return { ...(series !== undefined && { series }), ...fields, ...times };
  });
  return { faults, summary: decodeSummary(response) };
}
