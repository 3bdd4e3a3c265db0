// One sensor's readings under one horizon's forecasts, with alarms, faults and new versions marked.

import { colour, plain, plot, tint } from "page/charts.js";
import { byId, fill, fillSelect, h, key } from "page/dom.js";
import { TROUBLES, byName, duration, moment, symbol, whole } from "page/format.js";
import { colourOf } from "page/models.js";
import { go, place } from "page/place.js";
import { about, view } from "page/source.js";

const MOST_OPTIONS = 300;
const GAP = 6; // A silence of this many usual gaps breaks a line.
const SHORTEST_AXIS = 60_000; // A first pair would otherwise be spread over its few milliseconds.
const CAN_DRAG = !matchMedia("(pointer: coarse)").matches; // A finger must scroll the page.
const NOTHING = { count: 0, time: [], value: [] };
const spans = about.windows.toSorted((a, b) => b.length - a.length);
let zoom = null;
let refresh;

// Plotly knows no time zones, so it is given the browser's wall time.
const local = (time) =>
  new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
const fromLocal = (text) => new Date(text.replace(" ", "T") + "T00:00".slice(text.length - 10)).getTime();

export function startTimeline(callback) {
  refresh = callback;
  fillSelect("span", spans.length > 1 ? spans.map(({ name }) => [name, `last ${name}`]) : [], spans[0].name);
  byId("sensor").onchange = ({ target }) => go({ sensor: target.value });
  byId("horizon").onchange = ({ target }) => go({ horizon: target.value });
  byId("span").onchange = byId("unzoom").onclick = () => zoomTo(null);
}

function zoomTo(range) {
  zoom = range;
  byId("unzoom").hidden = !zoom;
  refresh();
}

function onZoom(change) {
  const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
  if (ends.every(Boolean)) zoomTo(ends.map(fromLocal));
  else if (change["xaxis.autorange"]) zoomTo(null);
}

export async function loadTimeline({ overview, model, sensor, variable, detail }) {
  const wanted = Number(place().horizon);
  const horizon = detail?.horizons.findLast((number) => number <= wanted) ?? detail?.horizons[0] ?? 1;
  const span = spans.find(({ name }) => name === byId("span").value) ?? spans[0];
  const margin = zoom && Math.round((zoom[1] - zoom[0]) / 10);
  const range = zoom
    ? { start: Math.max(zoom[0] - margin, 0), end: Math.max(zoom[1] + margin, 1) }
    : { start: Math.max(overview.now - span.length, 0) };
  const [readings = NOTHING, forecasts = NOTHING] = await Promise.all([
    view("readings", { sensor, variable: variable.name }, range),
    view("forecasts", { model: model.name, sensor, variable: variable.name, horizon }, range),
  ]);
  return { horizon, readings, forecasts };
}

export function drawTimeline(scene) {
  const { model, sensor, sensors, detail, variable } = scene;
  const { horizon, readings, forecasts } = scene.timeline;
  const names = [...new Set([...sensors.name.slice(0, MOST_OPTIONS), sensor])];
  fillSelect(
    "sensor",
    names.sort(byName).map((name) => [name, name]),
    sensor,
  );
  fillSelect(
    "horizon",
    (detail?.horizons ?? []).map((n) => [n, `${duration(n * model.step)} ahead`]),
    horizon,
  );

  const own = colourOf(model, scene);
  const times = [readings, forecasts].flatMap(({ time }) => (time.length ? [time[0], time.at(-1)] : []));
  const [start, end] = zoom ?? [Math.min(...times), Math.max(...times)];
  const spells = (detail?.spells ?? []).filter((spell) => spell.start <= end && (spell.end ?? end) >= start);
  const changes = model.versions.slice(1).filter(({ since }) => since >= start && since <= end);
  const legend = [
    [key("--text"), "observed"],
    [key(own), model.name],
    forecasts.low && [key(own, "area"), "its interval"],
    ...[...new Set(spells.map(({ kind }) => TROUBLES[kind]))].map(({ tone, label }) => [
      key(`--${tone}`, "area"),
      label.toLowerCase(),
    ]),
  ];
  fill(
    "time-legend",
    legend.map((entry) => entry && h("span", null, entry)),
  );
  fill("time-note", [...notes(scene, spells)].join(" "));

  const upright = (from, to) => ({
    x0: local(from),
    x1: local(to),
    yref: "paper",
    y0: 0,
    y1: 1,
    layer: "below",
  });
  const shade = (spell) => ({
    ...upright(Math.max(spell.start, start), Math.min(spell.end ?? end, end)),
    fillcolor: tint(`--${TROUBLES[spell.kind].tone}`, 0.12),
    line: { width: 0 },
  });
  const rule = ({ since }) => ({
    ...upright(since, since),
    type: "line",
    line: { color: colour("--quiet"), width: 1, dash: "dot" },
  });
  const flag = ({ name, since }) => ({
    text: plain(name, 16),
    x: local(since),
    yref: "paper",
    y: 1,
    yanchor: "bottom",
    showarrow: false,
  });
  const margin = zoom ? 0 : Math.max(SHORTEST_AXIS - (end - start), 0) / 2;
  const layout = {
    dragmode: CAN_DRAG && "zoom",
    xaxis: {
      type: "date",
      visible: times.length > 0,
      tickangle: 0,
      nticks: Math.round(byId("time-chart").offsetWidth / 80),
      ...(start <= end && { range: [start - margin, end + margin].map(local) }),
    },
    yaxis: { ticksuffix: ` ${plain(symbol(variable.unit))}`, hoverformat: ".4~g", visible: times.length > 0 },
    shapes: [...spells.map(shade), ...changes.map(rule)],
    annotations: changes.map(flag),
  };
  const traces = [...lines(readings, "observed", "--text"), ...lines(forecasts, model.name, own)];
  return plot("time-chart", traces, layout, onZoom);
}

function* notes({ sensor, model, variable, detail, timeline: { readings, forecasts } }, spells) {
  if (!detail) return yield "To stay small, this file has the history of the worst sensors only.";
  if (!detail.known) return yield `No sensor is called “${sensor}”.`;
  if (!readings.count) yield `${sensor} has no ${variable.name} readings in this span.`;
  if (!forecasts.count) yield `${model.name} has no forecasts of it in this span.`;
  if (readings.min || forecasts.min) {
    yield `${whole(readings.count + forecasts.count)} values are drawn as means, shaded from lowest to highest.`;
  }
  const last = spells.at(-1);
  if (last) {
    const when = last.end
      ? `from ${moment(last.start)} to ${moment(last.end)}`
      : `since ${moment(last.start)}`;
    yield `${TROUBLES[last.kind].label} ${when}${last.detail && `: ${last.detail}`}.`;
  }
  if (CAN_DRAG && !zoom && readings.count > 1) yield "Drag across the chart to zoom.";
}

/** For each unbroken run: the bands, then the line. */
function* lines(series, name, colourName) {
  const gaps = series.time.slice(1).map((time, at) => time - series.time[at]);
  const longest = GAP * gaps.toSorted((a, b) => a - b)[gaps.length >> 1];
  const runs = [];
  series.time.forEach((_, at) => (at && gaps[at - 1] <= longest ? runs.at(-1).push(at) : runs.push([at])));
  const x = series.time.map(local);
  const along = (paths, pick) => paths.flatMap((path) => [...pick(path), null]);
  for (const [low, high] of [
    [series.low, series.high],
    [series.min, series.max],
  ]) {
    if (!low) continue;
    const given = runs.map((run) => run.filter((at) => low[at] != null));
    const around = (out, back) =>
      along(given, (run) => [run.map((at) => out[at]), run.map((at) => back[at]).reverse()].flat());
    const fillcolor = tint(colourName, 0.16);
    yield {
      x: around(x, x),
      y: around(low, high),
      mode: "none",
      fill: "toself",
      fillcolor,
      hoverinfo: "skip",
    };
  }
  const column = (values) => along(runs, (run) => run.map((at) => values[at]));
  yield {
    name: plain(name),
    x: column(x),
    y: column(series.value),
    mode: "lines",
    line: { color: colour(colourName), width: x.length > 400 ? 1 : 1.6 },
  };
  const lone = runs.filter((run) => run.length === 1 || x.length < 30).flat();
  const marker = { color: colour(colourName), size: 5 };
  yield {
    x: lone.map((at) => x[at]),
    y: lone.map((at) => series.value[at]),
    mode: "markers",
    marker,
    hoverinfo: "skip",
    cliponaxis: false,
  };
}
