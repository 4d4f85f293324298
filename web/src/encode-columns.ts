// Copies a column table or uPlot data into typed arrays.
import { parseReading } from "./cells.ts";
import type { EncodedTable, ReadContext } from "./encoded-table.ts";
import { createOptionError, GapweaveError } from "./errors.ts";
import type { ArraySource } from "./generated/gapweave.js";
import { pickOptions } from "./option-groups.ts";
import type { TableOptions } from "./options.ts";
import { type ColumnTable, isArrayOrTypedArray, isUplotData, type UplotData } from "./table.ts";
import { getTimeKind, type ParsedTimes, parseTimes } from "./time.ts";

export function encodeColumns(
  table: ColumnTable | UplotData,
  options: TableOptions,
  { modelTimeKind }: ReadContext,
): EncodedTable {
  for (const option of ["time", "series"] as const) {
    if (options[option]) {
      throw createOptionError(option, `applies only to rows and files; pass an array as the table's \`${option}\``);
    }
  }
  const { time, columns, series } = toColumnTable(table);
  const { unit, times } = time
    ? parseTimes(time, { timeUnit: options.timeUnit, modelTimeKind, isUplotData: isUplotData(table) })
    : createStepNumbers(Object.values(columns)[0]?.length ?? 0);
  const seriesLabels = series && Array.from(series, String);
  const indicesByLabel = indexLabels(seriesLabels);
  const ignoredNames = new Set(options.ignore);
  const arrays: ArraySource = {
    timeKind: getTimeKind(unit),
    times,
    seriesIndices: Uint32Array.from(seriesLabels ?? [], (label) => indicesByLabel.get(label)!),
    columns: Object.entries(columns)
      .filter(([name]) => !ignoredNames.has(name))
      .map(([name, cells]) => ({ name, values: parseColumn(name, cells) })),
    ...pickOptions(options, ["step"]),
  };
  return { source: { arrays }, timeUnit: unit, seriesLabels };
}

/** Gives each series of a column table the index that it has in `reference`, or one that `reference` does not use. */
export function alignSeriesIndices({ source, seriesLabels }: EncodedTable, reference: EncodedTable): void {
  if (!("arrays" in source) || !seriesLabels) return;
  const indicesByLabel = indexLabels([...(reference.seriesLabels ?? [""]), ...seriesLabels]);
  source.arrays.seriesIndices = Uint32Array.from(seriesLabels, (label) => indicesByLabel.get(label)!);
}

function indexLabels(labels: string[] | undefined): Map<string, number> {
  return new Map([...new Set(labels)].map((label, index) => [label, index]));
}

/** Converts uPlot data to named columns, and validates that each column is an array. */
function toColumnTable(table: ColumnTable | UplotData): ColumnTable {
  const { time, columns, series }: Partial<ColumnTable> = isUplotData(table)
    ? { time: table[0] as ColumnTable["time"], columns: Object.fromEntries([...table.entries()].slice(1)) }
    : (table ?? {});
  if (typeof columns !== "object" || columns === null) {
    const forms = "{ time, columns }, an array of rows, uPlot data, or a file's text or bytes";
    throw new GapweaveError("table", `the table must be ${forms}`);
  }
  for (const [column, cells] of [["time", time ?? []], ["series", series ?? []], ...Object.entries(columns)] as const) {
    if (!isArrayOrTypedArray(cells)) {
      throw new GapweaveError("table", `column ${JSON.stringify(column)} is not an array`, { column });
    }
  }
  return { time, columns, series };
}

function createStepNumbers(rowCount: number): ParsedTimes {
  return { unit: "steps", times: Float64Array.from({ length: rowCount }, (_, row) => row) };
}

function parseColumn(name: string, cells: ArrayLike<unknown>): Float64Array {
  const values = new Float64Array(cells.length);
  for (let row = 0; row < cells.length; row++) values[row] = parseReading(cells[row], name, row);
  return values;
}
