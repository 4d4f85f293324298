// Range selection with pointer events, which cover touch too. uPlot itself handles only mouse events.
import type uPlot from "uplot";
import type { TimeRange } from "./track.ts";

const MIN_DRAG_PIXELS = 4;

export function addDragListener(plot: uPlot, onDragEnd: (range: TimeRange) => void): void {
  const overlay = plot.over;
  let startX: number | undefined;
  const getPointerX = ({ clientX }: PointerEvent): number =>
    Math.min(Math.max(clientX - overlay.getBoundingClientRect().left, 0), overlay.clientWidth);
  const drawSelection = (fromX: number, toX: number): void =>
    plot.setSelect(
      { left: Math.min(fromX, toX), width: Math.abs(toX - fromX), top: 0, height: overlay.clientHeight },
      false,
    );
  const clearSelection = (): void => {
    startX = undefined;
    drawSelection(0, 0);
  };
  overlay.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    startX = getPointerX(event);
    overlay.setPointerCapture(event.pointerId);
    // uPlot would start its own drag on the mouse event that follows.
    event.preventDefault();
  });
  overlay.addEventListener("pointermove", (event) => startX !== undefined && drawSelection(startX, getPointerX(event)));
  overlay.addEventListener("pointercancel", clearSelection);
  overlay.addEventListener("pointerup", (event) => {
    const toX = getPointerX(event);
    const fromX = startX ?? toX;
    clearSelection();
    if (Math.abs(toX - fromX) < MIN_DRAG_PIXELS) return;
    onDragEnd({ min: plot.posToVal(Math.min(fromX, toX), "x"), max: plot.posToVal(Math.max(fromX, toX), "x") });
  });
}
