// Compares the fills of masked readings with the ground truth.
import { formatNumber } from "../charts/format.ts";
import type { Sensor } from "./dataset.ts";

/** Formats the mean absolute errors of `fills` and of linear interpolation, over the cells that `readings` masks. */
export function formatErrorSummary(sensor: Sensor, readings: Float64Array, fills: ArrayLike<number>): string {
  const { groundTruth } = sensor;
  const period = getPeriod(sensor);
  let cellCount = 0;
  let fillErrorSum = 0;
  let interpolationErrorSum = 0;
  // The rows of the nearest readings on either side of the current row.
  let previousRow = -1;
  let nextRow = -1;
  for (const [row, reading] of readings.entries()) {
    if (!Number.isNaN(reading)) previousRow = row;
    if (!Number.isNaN(reading) || Number.isNaN(groundTruth[row]! + fills[row]!)) continue;
    while (nextRow < readings.length && (nextRow <= row || Number.isNaN(readings[nextRow]))) nextRow++;
    const start = readings[previousRow] ?? readings[nextRow] ?? NaN;
    const end = readings[nextRow] ?? readings[previousRow] ?? NaN;
    const interpolated = start + (wrapDifference(end - start, period) * (row - previousRow)) / (nextRow - previousRow);
    cellCount++;
    fillErrorSum += Math.abs(wrapDifference(groundTruth[row]! - fills[row]!, period));
    interpolationErrorSum += Math.abs(wrapDifference(groundTruth[row]! - interpolated, period));
  }
  if (cellCount === 0) return "";
  const fillText = `MAE ${formatNumber(fillErrorSum / cellCount)}`;
  if (Number.isNaN(interpolationErrorSum)) return fillText;
  return `${fillText} · linear interpolation ${formatNumber(interpolationErrorSum / cellCount)}`;
}

/** Returns an angle's period, in degrees or radians according to its values. */
function getPeriod({ groundTruth, isAngle }: Sensor): number | undefined {
  if (!isAngle) return undefined;
  return groundTruth.some((value) => Math.abs(value) > 2 * Math.PI) ? 360 : 2 * Math.PI;
}

/** Wraps a difference of angles to within half a period of zero. */
function wrapDifference(difference: number, period: number | undefined): number {
  return period === undefined ? difference : difference - period * Math.round(difference / period);
}
