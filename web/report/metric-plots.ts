// The SVG plots of an evaluation. Each takes one `Metrics` per model, of which the first is linear interpolation's.
import type { Metrics } from "gapweave";
import { createElement } from "../charts/dom.ts";
import { formatNumber } from "../charts/format.ts";

export const METRIC_LABELS = { mae: "MAE", mape: "MAPE", mdae: "MdAE", mrec: "MREC" } as const;
type MetricKey = keyof typeof METRIC_LABELS;
export const METRIC_KEYS = Object.keys(METRIC_LABELS) as MetricKey[];

const MODEL_COLORS = ["#8b95a3", "#56b4e9", "#e69f00", "#009e73", "#0072b2", "#cc79a7", "#d55e00", "#8c6d31"];
const PLOT_AREA = { left: 42, right: 470, top: 10, bottom: 240 };
const PLOT_WIDTH = PLOT_AREA.right - PLOT_AREA.left;
/** The difference in relative error between consecutive points of `Metrics.rec`. */
const REC_STEP_PERCENT = 5;

export function getModelColor(modelIndex: number): string {
  return MODEL_COLORS[modelIndex % MODEL_COLORS.length]!;
}

/** Plots the regression error characteristic (REC) curves. */
export function createRecPlot(metricsByModel: Metrics[]): HTMLElement {
  const baselineCurve = metricsByModel[0]!.rec;
  const scaleX = (point: number): number => PLOT_AREA.left + (PLOT_WIDTH * point) / (baselineCurve.length - 1);
  const labels = baselineCurve.map((_, point) => createXAxisLabel(scaleX(point), `${REC_STEP_PERCENT * point}%`));
  const curves = metricsByModel.map(({ rec }, modelIndex) => {
    const points = rec.map((fraction, point) => `${scaleX(point)},${scaleY(fraction, 1)}`).join(" ");
    return createSvgElement("polyline", { points, stroke: getModelColor(modelIndex) });
  });
  return createFigure("REC curves: the fraction of cells within each relative error", 1, [...labels, ...curves]);
}

export function createBarPlot(metricsByModel: Metrics[]): HTMLElement {
  const ratiosByMetric = METRIC_KEYS.map((key) =>
    metricsByModel.map((metrics) => computeImprovementRatio(metrics, metricsByModel[0]!, key)),
  );
  const maxY = Math.ceil(Math.max(1, ...ratiosByMetric.flat()));
  const groupWidth = PLOT_WIDTH / METRIC_KEYS.length;
  const barSpacing = groupWidth / (metricsByModel.length + 1);
  const shapes: SVGElement[] = [];
  for (const [metricIndex, ratios] of ratiosByMetric.entries()) {
    const groupX = PLOT_AREA.left + metricIndex * groupWidth;
    shapes.push(createXAxisLabel(groupX + groupWidth / 2, METRIC_LABELS[METRIC_KEYS[metricIndex]!]));
    for (const [modelIndex, ratio] of ratios.entries()) {
      const x = groupX + (modelIndex + 0.5) * barSpacing;
      const y = scaleY(ratio, maxY);
      const size = { width: 0.9 * barSpacing, height: PLOT_AREA.bottom - y };
      shapes.push(createSvgElement("rect", { x, y, ...size, fill: getModelColor(modelIndex) }));
    }
  }
  return createFigure("Performance relative to linear interpolation; higher is better", maxY, shapes);
}

/** Exceeds 1 if `metrics` is better than `baseline`. MREC is the only metric for which higher is better. */
function computeImprovementRatio(metrics: Metrics, baseline: Metrics, key: MetricKey): number {
  const ratio = key === "mrec" ? metrics[key] / baseline[key] : baseline[key] / metrics[key];
  return Number.isFinite(ratio) ? ratio : 0;
}

function scaleY(value: number, maxY: number): number {
  return PLOT_AREA.bottom - ((PLOT_AREA.bottom - PLOT_AREA.top) * value) / maxY;
}

/** Creates a figure whose y axis runs from 0 to `maxY`. */
function createFigure(caption: string, maxY: number, shapes: SVGElement[]): HTMLElement {
  const svg = createSvgElement("svg", { viewBox: "0 0 490 262", role: "img", "aria-label": caption });
  for (const tick of [0, 0.25, 0.5, 0.75, 1].map((fraction) => fraction * maxY)) {
    const y = scaleY(tick, maxY);
    svg.append(
      createSvgElement("line", { x1: PLOT_AREA.left, x2: PLOT_AREA.right, y1: y, y2: y }),
      createSvgElement("text", { x: PLOT_AREA.left - 6, y: y + 4, "text-anchor": "end" }, formatNumber(tick)),
    );
  }
  svg.append(...shapes);
  return createElement("figure", "card", createElement("figcaption", "note", caption), svg);
}

function createXAxisLabel(x: number, text: string): SVGElement {
  return createSvgElement("text", { x, y: PLOT_AREA.bottom + 16, "text-anchor": "middle" }, text);
}

function createSvgElement(tag: string, attributes: Record<string, string | number>, text = ""): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(text);
  return element;
}
