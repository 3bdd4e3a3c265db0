// What the two charts share. The library is large, so the rest of the page does not wait for it.

import { byId } from "page/dom.js";

const CONFIG = { displayModeBar: false, doubleClick: "autosize", showTips: false };
const drawn = new Map();
let library;

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

export function tint(name, alpha) {
  const digits = colour(name).slice(1);
  return `rgba(${[0, 2, 4].map((at) => parseInt(digits.slice(at, at + 2), 16))},${alpha})`;
}

/** Plotly reads tags in its labels, and fills in %{...}. */
export const plain = (text, most = 40) =>
  text.slice(0, most).replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);

export async function plot(id, traces, { xaxis, yaxis, ...rest }, onZoom) {
  const axis = {
    gridcolor: colour("--line"),
    linecolor: colour("--line"),
    zeroline: false,
    automargin: true,
  };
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
    xaxis: {
      ...axis,
      showgrid: false,
      showline: true,
      spikethickness: -2,
      spikecolor: colour("--other"),
      ...xaxis,
    },
    yaxis: { ...axis, fixedrange: true, ticklabelstandoff: 6, nticks: 7, exponentformat: "e", ...yaxis },
    ...rest,
  };
  const [element, content] = [byId(id), JSON.stringify([traces, layout])];
  await (library ??= import("plotly"));
  // Drawing would end a drag, or remove the label under the pointer for nothing.
  if (drawn.get(id) === content || document.querySelector(".dragcover")) return;
  const isFirst = !drawn.has(id);
  drawn.set(id, content);
  await Plotly.react(element, traces, layout, CONFIG);
  if (isFirst) {
    new ResizeObserver(() => element.offsetWidth && Plotly.Plots.resize(element)).observe(element);
    if (onZoom) element.on("plotly_relayout", onZoom);
  }
}
