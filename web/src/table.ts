// The forms of table that the package accepts.
import { type Bytes, isBytes } from "./bytes.ts";
import type { Numeric } from "./cells.ts";
import type { Time } from "./time.ts";

/** One sensor's values. `null`, `undefined` and `NaN` are missing values. */
export type Readings = ArrayLike<Numeric | null | undefined>;

/** A table as one array per column. */
export interface ColumnTable {
  /** If it is omitted, rows are one step apart. */
  time?: ArrayLike<Time>;
  columns: Record<string, Readings>;
  /** Each row's series label. */
  series?: ArrayLike<Numeric>;
}
/** uPlot's data format: the times, then each sensor's readings. The sensors are named `1`, `2` and so on. */
export type UplotData = readonly Readings[];
/** A table as one object per row. */
export type RowTable = readonly object[];
/** A file's text or bytes. */
export type FileContent = string | Bytes;
/** A call copies its table when it starts, and never modifies it. */
export type Table = ColumnTable | UplotData | RowTable | FileContent;

/** An empty table with the model's columns, for unconditional sampling. */
export class TemplateTable {
  readonly rowCount: number;

  constructor(rowCount: number) {
    this.rowCount = rowCount;
  }
}

export function isFileContent(table: unknown): table is FileContent {
  return typeof table === "string" || isBytes(table);
}

export function isUplotData(table: unknown): table is UplotData {
  return Array.isArray(table) && isArrayOrTypedArray(table[0]);
}

export function isRowTable(table: unknown): table is RowTable {
  return Array.isArray(table) && !isUplotData(table);
}

export function isArrayOrTypedArray(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
}
