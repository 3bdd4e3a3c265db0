// What the charts share. The library is large, so the rest of the page does not wait for it.

import { byId, fill, isOnPaper } from "page/dom.js";
import { shortened } from "page/format.js";

const CONFIG = { displayModeBar: false, doubleClick: "autosize", showTips: false };
const KEY_STEPS = {
  ArrowLeft: -1,
  ArrowRight: 1,
  PageUp: -12,
  PageDown: 12,
  Home: -Infinity,
  End: Infinity,
};
/** By id: the latest wish for each chart, what is drawn, and where the keyboard is in it. */
const charts = new Map();
let isLoading = false;
let failures = 0;

export const libraryHasFailed = () => failures > 0 && !window.Plotly;

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

export function tint(name, alpha) {
  const digits = colour(name).slice(1);
  return `rgba(${[0, 2, 4].map((at) => parseInt(digits.slice(at, at + 2), 16))},${alpha})`;
}

/** Plotly reads tags in its labels, and fills in %{...}. */
export const plain = (text, most = 40) =>
  shortened(text, most).replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);

/** The look of an axis. */
export const axis = (settings) => ({
  gridcolor: colour("--line"),
  linecolor: colour("--line"),
  zerolinecolor: colour("--other"),
  zeroline: false,
  automargin: true,
  ...settings,
});

export const valueAxis = (settings) =>
  axis({ fixedrange: true, ticklabelstandoff: 6, nticks: 7, exponentformat: "e", ...settings });

/**
 * Draws now, or once the library has come. The arrow keys walk through `stops()`, a list of
 * `{x, words}`, where `x` is a place on the axis and `words()` tells the values there.
 */
export function plot(id, traces, { xaxis, yaxis, ...rest }, { stops, onZoom }) {
  const layout = {
    margin: { t: 18, r: 10, b: 24, l: 36 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("--quiet") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: {
      namelength: -1,
      bgcolor: colour("--card"),
      bordercolor: colour("--line"),
      font: { color: colour("--text") },
    },
    xaxis: axis({
      showgrid: false,
      showline: true,
      spikethickness: -2,
      spikecolor: colour("--other"),
      ...xaxis,
    }),
    yaxis: valueAxis(yaxis),
    ...rest,
  };
  if (!charts.has(id)) {
    charts.set(id, {});
    byId(id).onkeydown = (event) => walk(id, event);
    byId(id).onblur = () => leave(id);
    new ResizeObserver(() => window.Plotly && render(id)).observe(byId(id));
  }
  Object.assign(charts.get(id), { traces, layout, stops, onZoom });
  if (window.Plotly) render(id);
  else loadLibrary();
}

async function loadLibrary() {
  if (isLoading) return;
  isLoading = true;
  // A browser remembers that an import failed, so another try needs another URL.
  await import(failures ? `${import.meta.resolve("plotly")}?try=${failures}` : "plotly").catch(() => {});
  isLoading = false;
  if (window.Plotly) charts.forEach((_, id) => render(id));
  else failures++;
  document.body.classList.toggle("no-charts", libraryHasFailed());
}

/** Takes no pause, since a browser prints as soon as its `beforeprint` handlers return. */
function render(id) {
  const [element, chart] = [byId(id), charts.get(id)];
  const size = { width: element.clientWidth, height: element.clientHeight };
  const content = JSON.stringify([chart.traces, { ...chart.layout, ...size }]);
  // Drawing would end a drag, or remove the label under the pointer for nothing.
  const isDragging = document.querySelector(".dragcover") && !isOnPaper();
  if (!size.width || chart.drawn === content || isDragging) return;
  const isFirst = !chart.drawn;
  chart.drawn = content;
  // Plotly writes into what it is given, so it gets a copy.
  Plotly.react(element, ...JSON.parse(content), CONFIG);
  if (!isFirst) return;
  element.on("plotly_relayout", (change) => {
    chart.drawn = "zoomed";
    chart.onZoom?.(change);
  });
}

function walk(id, event) {
  const [chart, step] = [charts.get(id), KEY_STEPS[event.key]];
  const stops = step && !event.altKey && !event.metaKey ? chart.stops() : [];
  if (!stops.length) return;
  event.preventDefault();
  const at = stops.findIndex(({ x }) => x === chart.x);
  const from = at >= 0 ? at : step > 0 ? -1 : stops.length;
  const stop = stops[Math.min(Math.max(from + step, 0), stops.length - 1)];
  chart.x = stop.x;
  fill(`${id}-values`, stop.words());
  if (chart.drawn) Plotly.Fx.hover(id, { xval: stop.x });
}

function leave(id) {
  fill(`${id}-values`);
  if (charts.get(id).drawn) Plotly.Fx.unhover(id);
}
