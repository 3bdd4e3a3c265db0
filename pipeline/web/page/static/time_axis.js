// What the charts over time share: the axis, the marks on it, and a zoom that picks the period.

import { colour, plain, tint } from "page/charts.js";
import { byId, isOnPaper } from "page/dom.js";
import { shortened } from "page/format.js";
import { NO_DATES, periodFrom } from "page/period.js";
import { go } from "page/place.js";
import { isExcluded, kindOf } from "page/spans.js";
import { MINUTE, fromWall, toWall } from "page/time.js";

const CAN_DRAG = !matchMedia("(pointer: coarse)").matches; // A finger must scroll the page.
const SHORTEST_AXIS = MINUTE; // A first pair would otherwise be spread over its few milliseconds.
const VERSION_LETTERS = 12;
const [LETTER_PIXELS, AXIS_PIXELS, PIXELS_PER_RULE] = [7, 70, 20];

/** A time as Plotly's hover takes it. */
export const onAxis = (time) => Date.parse(`${toWall(time)}Z`);

export const dragHint = () => (CAN_DRAG && !isOnPaper() ? "Drag across the chart to pick a period." : "");

export function onZoom(change) {
  const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
  if (change["xaxis.autorange"]) go(NO_DATES);
  if (!ends.every(Boolean)) return;
  const [start, end] = ends.map(fromWall);
  const unit = end - start > 10 * MINUTE ? MINUTE : 1000;
  go(periodFrom(Math.floor(start / unit) * unit, Math.ceil(end / unit) * unit));
}

/** The whole note is written under the chart. */
function opening(note, most) {
  const letters = [...note];
  return letters.length > most ? `${letters.slice(0, most).join("")}…` : note;
}

/** The layout for the times from `start` to `end`, with `spans` shaded and a rule at each deployment. */
export function timeLayout(id, [start, end], spans, deployments) {
  if (!(start <= end)) return { xaxis: { visible: false } };
  const width = byId(id).clientWidth;
  const upright = (from, to) => ({
    x0: toWall(from),
    x1: toWall(to),
    yref: "paper",
    y0: 0,
    y1: 1,
    layer: "below",
  });
  const clipped = (span) => [Math.max(span.start ?? start, start), Math.min(span.end ?? end, end)];
  const shade = (span) => {
    const fillcolor = tint(`--${kindOf(span).tone}`, 0.14);
    // The outline keeps a short span visible in a long history.
    return { ...upright(...clipped(span)), fillcolor, line: { width: 1, color: fillcolor } };
  };
  const pixelOf = (time) => ((time - start) / (end - start)) * (width - AXIS_PIXELS);
  // A label stands right of its time, or else left of it. Without room it is left out, the older one first.
  const labels = (wanted, yanchor) => {
    const taken = [];
    const isFree = ([from, to]) =>
      from >= 0 && to <= pixelOf(end) && taken.every(([left, right]) => to <= left || from >= right);
    const label = ([time, text]) => {
      const [x, length] = [pixelOf(time), (text.length + 1) * LETTER_PIXELS];
      const sides = { left: [x, x + length], right: [x - length, x] };
      const xanchor = Object.keys(sides).find((side) => isFree(sides[side]));
      if (!xanchor) return [];
      taken.push(sides[xanchor]);
      return { text: plain(text), x: toWall(time), xanchor, yref: "paper", y: 1, yanchor, showarrow: false };
    };
    const newestFirst = wanted.toSorted(([a], [b]) => b - a);
    return newestFirst.flatMap(label).reverse();
  };

  const changes = deployments.slice(1).filter(({ since }) => since >= start && since <= end);
  const rule = ({ since }) => ({
    ...upright(since, since),
    // A model that is deployed every day would otherwise hide its own line.
    y0: changes.length * PIXELS_PER_RULE > width ? 0.97 : 0,
    type: "line",
    line: { color: colour("--quiet"), width: 1, dash: "dot" },
  });
  const versions = changes.map(({ since, name }) => [since, shortened(name, VERSION_LETTERS)]);
  const notes = spans
    .filter((span) => isExcluded(span) && span.detail)
    .map((span) => [clipped(span)[0], opening(span.detail, Math.floor(width / 4 / LETTER_PIXELS))]);

  const margin = Math.max(SHORTEST_AXIS - (end - start), 0) / 2;
  return {
    dragmode: CAN_DRAG && "zoom",
    xaxis: {
      type: "date",
      tickangle: 0,
      nticks: Math.round(width / 65),
      range: [start - margin, end + margin].map(toWall),
    },
    shapes: [...spans.map(shade), ...changes.map(rule)],
    annotations: [...labels(versions, "bottom"), ...labels(notes, "top")],
  };
}
