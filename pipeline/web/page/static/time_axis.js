// What the charts over time share: the axis, the marks on it, and a zoom that picks the period.

import { colour, plain, tint } from "page/charts.js";
import { byId, isOnPaper, key } from "page/dom.js";
import { TROUBLES } from "page/format.js";
import { NO_DATES, periodFrom } from "page/period.js";
import { go } from "page/place.js";
import { MINUTE, during, fromWall, toWall } from "page/time.js";

const CAN_DRAG = !matchMedia("(pointer: coarse)").matches; // A finger must scroll the page.
const SHORTEST_AXIS = MINUTE; // A first pair would otherwise be spread over its few milliseconds.
const MOST_NOTES = 3;
const LABEL_WIDTH = 44;
const EXCLUDED = { tone: "quiet", label: "Excluded" };

const kindOf = ({ kind }) => (kind === "excluded" ? EXCLUDED : TROUBLES[kind]);

/** A time as Plotly's hover takes it. */
export const onAxis = (time) => Date.parse(`${toWall(time)}Z`);

export const overlapping = (spans, [start, end]) =>
  spans.filter((span) => (span.start ?? start) <= end && (span.end ?? end) >= start);

export const spanLegend = (spans) =>
  [...new Set(spans.map(kindOf))].map(({ tone, label }) => [key(`--${tone}`, "area"), label.toLowerCase()]);

export const spanNotes = (spans) =>
  spans.slice(-MOST_NOTES).map((span) => {
    const detail = span.detail && `: ${span.detail.replace(/\.$/, "")}`;
    return `${kindOf(span).label} ${during(span)}${detail}.`;
  });

export const dragHint = () => (CAN_DRAG && !isOnPaper() ? "Drag across the chart to pick a period." : "");

export function onZoom(change) {
  const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
  if (change["xaxis.autorange"]) go(NO_DATES);
  if (!ends.every(Boolean)) return;
  const [start, end] = ends.map(fromWall);
  const unit = end - start > 10 * MINUTE ? MINUTE : 1000;
  go(periodFrom(Math.floor(start / unit) * unit, Math.ceil(end / unit) * unit));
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
  const text = (words, time, rest) => ({
    text: words,
    x: toWall(time),
    yref: "paper",
    showarrow: false,
    ...rest,
  });
  // A note runs towards the middle, where there is room for it.
  const note = (span) => {
    const [from, to] = clipped(span);
    const [time, xanchor] = from < (start + end) / 2 ? [from, "left"] : [to, "right"];
    return text(plain(span.detail, 24), time, { y: 1, yanchor: "top", xanchor });
  };

  const changes = deployments.slice(1).filter(({ since }) => since >= start && since <= end);
  const rule = ({ since }) => ({
    ...upright(since, since),
    type: "line",
    line: { color: colour("--quiet"), width: 1, dash: "dot" },
  });
  // Of two labels that would overlap, the first moves left of its rule and the second right of its own.
  const isNear = (one, other) =>
    other && (Math.abs(one.since - other.since) / (end - start)) * width < LABEL_WIDTH;
  const flag = (change, at) => {
    const [before, after] = [isNear(change, changes[at - 1]), isNear(change, changes[at + 1])];
    const xanchor = after ? "right" : before ? "left" : "center";
    return before && after
      ? []
      : text(plain(change.name, 12), change.since, { y: 1, yanchor: "bottom", xanchor });
  };

  const margin = Math.max(SHORTEST_AXIS - (end - start), 0) / 2;
  return {
    dragmode: CAN_DRAG && "zoom",
    xaxis: {
      type: "date",
      tickangle: 0,
      nticks: Math.round(width / 80),
      range: [start - margin, end + margin].map(toWall),
    },
    shapes: [...spans.map(shade), ...changes.map(rule)],
    annotations: [
      ...changes.flatMap(flag),
      ...spans.filter(({ kind, detail }) => kind === "excluded" && detail).map(note),
    ],
  };
}
