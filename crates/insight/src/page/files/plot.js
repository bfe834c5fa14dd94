// Draws series of counts: the stacked bars of the load, a sparkline, and a bar of parts.

import { el, svg, update } from "./dom.js";
import { clock } from "./format.js";

const stretched = (width) => ({ viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": "true" });
const round = (number) => +number.toFixed(2);

export const swatch = (colour) => el("span.swatch", { "data-colour": colour });

/** The least round number that is not below `value`. A `unit` of 1024 makes it round in bytes. */
function ceiling(value, unit) {
  const scale = unit ** Math.max(0, Math.floor(Math.log(value) / Math.log(unit)));
  const decade = scale * 10 ** Math.floor(Math.log10(value / scale));
  return [1, 2, 3, 4, 6, 8, 10].map((factor) => factor * decade).find((candidate) => candidate >= value);
}

export class StackedPlot {
  #element;
  #data;
  /** Where the pointer is, from 0 to 1. */
  #pointer;

  constructor(element) {
    this.#element = element;
    element.addEventListener("pointermove", ({ clientX }) => {
      const area = element.querySelector(".area")?.getBoundingClientRect();
      this.#point(area && clientX >= area.left && clientX < area.right ? (clientX - area.left) / area.width : undefined);
    });
    element.addEventListener("pointerleave", () => this.#point(undefined));
  }

  /** Each of the `layers` has a `name`, a `colour` and `values`. They are rates, whose last is at `time`. */
  show(data) {
    this.#data = data;
    this.#draw();
  }

  #point(pointer) {
    this.#pointer = pointer;
    if (this.#data) this.#draw();
  }

  #draw() {
    const { layers, title, format, unit, time, stepSeconds } = this.#data;
    const steps = layers[0].values.length;
    const totals = layers[0].values.map((_, step) => layers.reduce((sum, layer) => sum + layer.values[step], 0));
    const top = ceiling(Math.max(...totals, 1), unit);

    const floors = totals.map(() => 100);
    const bars = ({ values, colour }) => {
      const shapes = values.map((value, step) => {
        const height = (100 * value) / top;
        floors[step] -= height;
        return value > 0 ? `M${step + 0.12} ${round(floors[step])}h.76v${round(height)}h-.76z` : "";
      });
      return svg("path", { d: shapes.join(""), "data-colour": colour });
    };
    const pointed = Math.floor(this.#pointer * steps);
    const minutes = Math.round((steps * stepSeconds) / 60);
    const reading = () =>
      el(pointed < steps / 2 ? "div.reading.right" : "div.reading",
        el("div", el("b", clock(new Date(time) - 1000 * stepSeconds * (steps - 1 - pointed))), el("b", format(totals[pointed]))),
        layers.filter(({ values }) => values[pointed] > 0).map(({ name, colour, values }) =>
          el("div", el("span", swatch(colour), name), el("span", format(values[pointed]))),
        ),
      );

    update(this.#element,
      el("div.scale", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => el("span", value ? format(value) : "0"))),
      el("div.area", { role: "img", "aria-label": `${title}, by client. The peak is ${format(Math.max(...totals))}.` },
        svg("svg", stretched(steps),
          svg("path.grid", { d: `M0 0h${steps}M0 50h${steps}M0 100h${steps}` }),
          svg("path.pointed", { d: pointed >= 0 ? `M${pointed} 0h1v100h-1z` : "" }),
          layers.map(bars),
          svg("path.unfinished", { d: `M${steps - 1} 0h1v100h-1z` }),
        ),
        pointed >= 0 && reading(),
      ),
      el("div.times", { "aria-hidden": "true" },
        Array.from({ length: minutes }, (_, place) => el("span", `${minutes - place} min`)), el("span", "now"),
      ),
    );
  }
}

/** On a scale of its own. The last step, which is still in progress, is left out. */
export function sparkline(series, colour) {
  const values = series.slice(0, -1);
  const top = Math.max(...values, 1);
  const line = values.map((value, step) => `${step} ${round(96 - (92 * value) / top)}`).join("L");
  return svg("svg.sparkline", { ...stretched(values.length - 1), "data-colour": colour },
    svg("path.under", { d: `M0 100L${line}V100z` }),
    svg("path.over", { d: `M${line}` }),
  );
}

/** Parts side by side, each a `[share, colour]`. The shares are of 1. */
export function bar(parts) {
  let start = 0;
  const part = ([share, colour]) =>
    svg("rect", { x: round(100 * ((start += share) - share)), width: round(100 * share), height: 100, "data-colour": colour });
  return svg("svg.bar", stretched(100), parts.map(part));
}
