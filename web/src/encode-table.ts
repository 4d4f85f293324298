// Copies a table of any form into the representation that the wasm module takes.
import { copyBytes } from "./bytes.ts";
import { encodeColumns } from "./encode-columns.ts";
import { encodeRows } from "./encode-rows.ts";
import type { EncodedTable, ReadContext } from "./encoded-table.ts";
import { OPTION_KEYS, pickOptions } from "./option-groups.ts";
import type { TableOptions } from "./options.ts";
import { isFileContent, isRowTable, type Table, TemplateTable } from "./table.ts";

/** Returns the options that apply to this form of table. */
export function getTableOptionKeys(table: unknown): string[] {
  if (isFileContent(table)) return OPTION_KEYS.file;
  if (table instanceof TemplateTable) return ["timeUnit"];
  return isRowTable(table) ? [...OPTION_KEYS.arrays, ...OPTION_KEYS.rows] : OPTION_KEYS.arrays;
}

export async function encodeTable(
  table: Table | TemplateTable,
  options: TableOptions,
  context: ReadContext,
): Promise<EncodedTable> {
  if (isFileContent(table)) {
    const readOptions = { ...pickOptions(options, OPTION_KEYS.file), series: [options.series ?? []].flat() };
    const bytes = typeof table === "string" ? new TextEncoder().encode(table) : await copyBytes(table);
    return { source: { file: { bytes, options: readOptions } }, timeUnit: "ms" };
  }
  if (table instanceof TemplateTable) {
    const timeUnit = context.modelTimeKind === "timestamps" && options.timeUnit === "s" ? "s" : "ms";
    return { source: { template: { rowCount: table.rowCount } }, timeUnit };
  }
  return isRowTable(table) ? encodeRows(table, options, context) : encodeColumns(table, options, context);
}
