// Converts the wasm module's response to a result, which has the columns and also the form of the input table.
import { decodeRows } from "./decode-rows.ts";
import type { EncodedTable } from "./encoded-table.ts";
import type { Output, OutputColumn, TaskResponse } from "./generated/gapweave.js";
import type { ByColumn, FillResult, ScoreResult, Summary } from "./result.ts";
import { isUplotData, type Table, type TemplateTable } from "./table.ts";
import { convertToUnit } from "./time.ts";

export function decodeSummary({ summary, detectedFormat }: TaskResponse): Summary {
  return { ...summary!, ...(detectedFormat && { file: detectedFormat }) };
}

export function decodeTableResult(
  response: TaskResponse,
  table: Table | TemplateTable,
  { timeUnit, seriesLabels, rowSnapshot }: EncodedTable,
): FillResult | ScoreResult {
  const { rowsLayout, fileBytes } = response;
  const output = response.output!;
  // Restore the original keys, which the wasm module has trimmed as it does a file's column names.
  rowsLayout?.sensorColumns.forEach((column, index) => (output.columns[index]!.name = rowSnapshot!.keys[column]!));
  const time = output.times.map((time) => convertToUnit(time, timeUnit));
  const series = seriesLabels ? Array.from(output.sourceRows, (row) => seriesLabels[row]!) : response.seriesLabels;
  const { plan, log_likelihood_bound: elbo, ...states } = Object.fromEntries(output.extraColumns);
  const taskFields = output.logLikelihood
    ? { logLikelihood: output.logLikelihood, surprise: collectByColumn(output, "zScores") }
    : {
        lower: collectByColumn(output, "lower"),
        upper: collectByColumn(output, "upper"),
        flags: collectByColumn(output, "statuses"),
      };
  return {
    time,
    columns: collectByColumn(output, "values"),
    ...taskFields,
    ...(series && { series }),
    ...(plan && { plan }),
    ...(elbo && { bound: elbo }),
    ...(states.state_1 && { states: Object.values(states) }),
    ...(output.sampleIndices && { sample: output.sampleIndices }),
    summary: decodeSummary(response),
    ...(fileBytes && (typeof table === "string" ? { text: decodeUtf8(fileBytes) } : { bytes: fileBytes })),
    ...(isUplotData(table) && { data: [time, ...output.columns.map(({ values }) => values)].map(replaceNanWithNull) }),
    ...(rowSnapshot && decodeRows(output, rowsLayout!, rowSnapshot, timeUnit)),
  };
}

/** Maps each column's name to its `field`, and omits the columns that lack that field. */
function collectByColumn<Field extends keyof OutputColumn>(
  { columns }: Output,
  field: Field,
): ByColumn<NonNullable<OutputColumn[Field]>> {
  return Object.fromEntries(columns.flatMap((column) => (column[field] ? [[column.name, column[field]]] : [])));
}

/** Keeps a byte order mark. */
function decodeUtf8(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

/** uPlot treats only `null` as a missing value. */
function replaceNanWithNull(values: Float64Array): (number | null)[] {
  return Array.from(values, (value) => (Number.isNaN(value) ? null : value));
}
