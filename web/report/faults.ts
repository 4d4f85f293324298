// The faults that `trainer detect --report` lists and marks.
import type { Fault } from "gapweave";
import { createDataTable, createElement } from "../charts/dom.ts";
import { formatNumber, formatTimestamp } from "../charts/format.ts";
import type { Track } from "../charts/track.ts";

/** A longer list would make the page slow. The charts mark every fault. */
const MAX_LISTED_FAULT_COUNT = 500;

/** Moves the readings of the track's `faults` to its masked readings, which have their own color. */
export function markFaults(track: Track, times: number[], faults: Fault[]): Track {
  const readings = Array.from(track.readings);
  const maskedReadings: (number | null)[] = readings.map(() => null);
  let firstRow = 0;
  for (const { start, end } of faults.filter(({ column }) => column === track.name)) {
    while (times[firstRow]! < start) firstRow++;
    for (let row = firstRow; times[row]! <= end; row++) {
      maskedReadings[row] ??= readings[row] ?? null;
      readings[row] = null;
    }
  }
  return { ...track, readings, maskedReadings };
}

/** Each row has a button that calls `onSelect` with its fault. */
export function createFaultTable(
  faults: Fault[],
  hasTimestamps: boolean,
  onSelect: (fault: Fault) => void,
): HTMLTableElement {
  const listedFaults = faults.slice(0, MAX_LISTED_FAULT_COUNT);
  const formatTime = hasTimestamps ? formatTimestamp : String;
  const formatRow = ({ column, kind, start, end, zScore }: Fault): string[] => [
    column,
    kind,
    formatTime(start),
    formatTime(end),
    formatNumber(zScore),
    "",
  ];
  const table = createDataTable(["Column", "Fault", "Start", "End", "z-score", "Chart"], listedFaults.map(formatRow));
  listedFaults.forEach((fault, index) => {
    const button = createElement("button", "", "Show");
    button.addEventListener("click", () => onSelect(fault));
    table.rows[index + 1]!.lastElementChild!.append(button);
  });
  if (faults.length > listedFaults.length)
    table.createCaption().textContent = `The first ${listedFaults.length} of ${formatNumber(faults.length)} faults`;
  return table;
}
