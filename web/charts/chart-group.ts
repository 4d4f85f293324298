// One uPlot chart per track, with a shared time axis. The command line's report and the demo both use it.
import uPlot from "uplot";
import { createElement } from "./dom.ts";
import { addDragListener } from "./drag.ts";
import { createPlotOptions, PLOT_HEIGHT } from "./plot-options.ts";
import { type ChartData, type TimeRange, toUplotData } from "./track.ts";

export interface ChartHandlers {
  onDrag: (trackIndex: number, range: TimeRange) => void;
  /** By default, a double click resets the group's zoom. */
  onDoubleClick?: () => void;
}

interface Panel {
  figure: HTMLElement;
  note: HTMLElement;
  readout: HTMLElement;
  container: HTMLElement;
  /** Created when the panel first scrolls into view, so that a page with hundreds of columns stays responsive. */
  plot?: uPlot;
}

export class ChartGroup {
  #data: ChartData = { times: [], hasTimestamps: true, tracks: [] };
  #panels: Panel[] = [];
  #zoomRange: TimeRange | undefined;
  readonly #parent: HTMLElement;
  readonly #handlers: ChartHandlers;
  readonly #visibilityObserver = new IntersectionObserver(
    (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => this.#createPlot(entry.target)),
    { rootMargin: "1200px" },
  );

  constructor(parent: HTMLElement, handlers: ChartHandlers) {
    this.#parent = parent;
    this.#handlers = handlers;
    new ResizeObserver(() =>
      this.#forEachPlot((plot, { container }) => plot.setSize({ width: container.clientWidth, height: PLOT_HEIGHT })),
    ).observe(parent);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
      this.#forEachPlot((plot) => plot.redraw(false, true)),
    );
  }

  /** Keeps the zoom if the track names and the kind of time are unchanged. */
  setData(data: ChartData): void {
    if (getLayoutKey(data) !== getLayoutKey(this.#data)) {
      this.#forEachPlot((plot) => plot.destroy());
      this.#visibilityObserver.disconnect();
      this.#panels = data.tracks.map(({ name }) => this.#createPanel(name));
      this.#parent.replaceChildren(...this.#panels.map(({ figure }) => figure));
      this.#zoomRange = undefined;
    }
    this.#data = data;
    this.#panels.forEach(({ note, plot }, index) => {
      const track = data.tracks[index]!;
      note.textContent = track.note ?? "";
      plot?.setData(toUplotData(data.times, track), false);
    });
    this.setZoom(this.#zoomRange);
  }

  /** Without a range, shows all rows. */
  setZoom(range?: TimeRange): void {
    this.#zoomRange = range;
    this.#forEachPlot((plot) => plot.setScale("x", { ...this.#getVisibleRange() }));
  }

  #getVisibleRange(): TimeRange {
    const { times } = this.#data;
    return this.#zoomRange ?? { min: times[0] ?? 0, max: times[times.length - 1] ?? 1 };
  }

  #forEachPlot(callback: (plot: uPlot, panel: Panel) => void): void {
    for (const panel of this.#panels) if (panel.plot) callback(panel.plot, panel);
  }

  #createPanel(name: string): Panel {
    const note = createElement("span", "note");
    const readout = createElement("span", "readout");
    const container = createElement("div", "plot");
    container.role = "img";
    container.ariaLabel = `Chart of ${name}`;
    const caption = createElement("figcaption", "", createElement("strong", "", name), note, readout);
    const figure = createElement("figure", "track", caption, container);
    this.#visibilityObserver.observe(figure);
    return { figure, note, readout, container };
  }

  #createPlot(figure: Element): void {
    const index = this.#panels.findIndex((panel) => panel.figure === figure);
    const panel = this.#panels[index];
    if (!panel || panel.plot) return;
    const { times, hasTimestamps, tracks } = this.#data;
    const options = createPlotOptions({
      container: panel.container,
      readout: panel.readout,
      hasTimestamps,
      timeRange: this.#getVisibleRange(),
      getSharedAxisTracks: () => this.#data.tracks[index]?.sharedAxisTracks ?? [],
    });
    panel.plot = new uPlot(options, toUplotData(times, tracks[index]!), panel.container);
    panel.plot.over.addEventListener("dblclick", this.#handlers.onDoubleClick ?? (() => this.setZoom()));
    addDragListener(panel.plot, (range) => this.#handlers.onDrag(index, range));
  }
}

function getLayoutKey({ hasTimestamps, tracks }: ChartData): string {
  return JSON.stringify([hasTimestamps, tracks.map(({ name }) => name)]);
}
