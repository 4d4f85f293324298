// One series of synthetic data, in the table forms that the npm package takes.
import { generateRows, listChannelNames, type Shape } from "./synthetic-data.ts";

export function createRowTable(shape: Shape): Record<string, number>[] {
  const names = listChannelNames(shape);
  return generateRows(shape)
    .filter(({ isOmitted }) => !isOmitted)
    .map(({ time, groundTruth, isMasked }) => ({
      time,
      ...Object.fromEntries(names.map((name, channel) => [name, isMasked[channel] ? NaN : groundTruth[channel]!])),
    }))
    .toArray();
}

export function createColumnTable(shape: Shape): { time: number[]; columns: Record<string, number[]> } {
  const rows = createRowTable(shape);
  const getColumn = (name: string): number[] => rows.map((row) => row[name]!);
  const columns = Object.fromEntries(listChannelNames(shape).map((name) => [name, getColumn(name)]));
  return { time: getColumn("time"), columns };
}
