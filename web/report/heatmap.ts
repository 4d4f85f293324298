// The heat map of a column's missing values.
import { createElement } from "../charts/dom.ts";
import type { TimeRange, Values } from "../charts/track.ts";

const MAX_BIN_COUNT = 600;
/** A click zooms to this fraction of the rows on either side, or to `MIN_ZOOM_RADIUS_ROWS` if that is more. */
const ZOOM_RADIUS_FRACTION = 0.01;
const MIN_ZOOM_RADIUS_ROWS = 40;

/** Draws one row of the heat map. A bin's opacity increases with its fraction of missing values. */
export function createHeatmapRow(
  times: ArrayLike<number>,
  readings: Values,
  onClick: (range: TimeRange) => void,
): HTMLCanvasElement {
  const rowCount = times.length;
  const binCount = Math.min(MAX_BIN_COUNT, rowCount);
  const getRowIndex = (fraction: number): number => Math.min(Math.max(Math.floor(fraction * rowCount), 0), rowCount);

  const canvas = createElement("canvas", "");
  canvas.width = binCount;
  canvas.height = 1;
  const context = canvas.getContext("2d")!;
  context.fillStyle = getComputedStyle(document.body).getPropertyValue("--fill");
  for (let bin = 0; bin < binCount; bin++) {
    const cells = Array.prototype.slice.call(readings, getRowIndex(bin / binCount), getRowIndex((bin + 1) / binCount));
    context.globalAlpha = Math.sqrt(cells.filter((cell) => cell === null).length / Math.max(cells.length, 1));
    context.fillRect(bin, 0, 1, 1);
  }
  canvas.addEventListener("click", ({ offsetX }) => {
    const center = offsetX / canvas.clientWidth;
    const radius = Math.max(ZOOM_RADIUS_FRACTION, MIN_ZOOM_RADIUS_ROWS / rowCount);
    onClick({ min: times[getRowIndex(center - radius)]!, max: times[getRowIndex(center + radius) - 1]! });
  });
  return canvas;
}
