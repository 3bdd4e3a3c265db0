// One sensor's readings under one horizon's forecasts, with episodes, faults and deployments marked.

import { colour, plain, plot, tint } from "page/charts.js";
import { byId, fill, fillSelect, key, legend } from "page/dom.js";
import { byName, shortened, symbol, whole } from "page/format.js";
import { colourOf } from "page/models.js";
import { NO_DATES, endsOf, queryOf } from "page/period.js";
import { go, place } from "page/place.js";
import { remedy } from "page/remedies.js";
import { cropped, isWhole } from "page/saved.js";
import { about, isLive, view } from "page/source.js";
import { exclusionNotes, isExcluded, overlapping, spanLegend, spanNote } from "page/spans.js";
import { DAY, duration, moment, toWall } from "page/time.js";
import { dragHint, onAxis, onZoom, timeLayout } from "page/time_axis.js";

const MOST_OPTIONS = 300;
const OPTION_LETTERS = 30;
const GAP = 6; // A silence of this many usual gaps breaks a line.
const USUAL_SPAN = 7 * DAY;
const NOTHING = { count: 0, time: [], value: [] };

for (const name of ["sensor", "horizon", "span"])
  byId(name).onchange = ({ target }) => go({ [name]: target.value });
byId("unzoom").onclick = () => go(NO_DATES);

/** What the chart covers. Beside a short preset it shows a week, to tell what is usual. */
export function spanOf(period) {
  if (!period.name) return period;
  const isShort = period.length && period.length < USUAL_SPAN;
  const usual = (isShort && about.windows.find(({ length }) => length >= USUAL_SPAN)) || period;
  return about.windows.find(({ name }) => name === place().span) ?? usual;
}

export async function loadTimeline({ overview, period, model, sensor, variable, detail }) {
  const wanted = Number(place().horizon);
  const horizon = detail?.horizons.findLast((number) => number <= wanted) ?? detail?.horizons[0] ?? 1;
  const query = queryOf(spanOf(period));
  const [readings = NOTHING, forecasts = NOTHING] = await Promise.all([
    view("readings", { sensor, variable: variable.name }, query),
    view("forecasts", { model: model.name, sensor, variable: variable.name, horizon }, query),
  ]);
  if (isLive) return { horizon, readings, forecasts };
  const ends = endsOf(spanOf(period), overview);
  const part = (series) => (isWhole(spanOf(period)) ? series : cropped(series, ends));
  return { horizon, readings: part(readings), forecasts: part(forecasts) };
}

export function drawTimeline(scene) {
  const { model, sensor, detail, variable } = scene;
  const { readings, forecasts } = scene.timeline;
  drawControls(scene);
  const own = colourOf(model, scene);
  const ends = axisEnds(scene);
  const spans = overlapping(detail?.spans ?? [], ends);
  legend("time-legend", [
    [key("--text"), `observed at ${sensor}`],
    [key(own), model.name],
    forecasts.low && [key(own, "area"), "its interval"],
    ...spanLegend(spans),
  ]);
  fill("time-note", [...notes(scene, spans)].join(" "));
  fill("time-remedy", detail?.remedy && remedy(detail.remedy));
  const unit = symbol(variable.unit);
  plot(
    "time-chart",
    [...lines(readings, "observed", "--text"), ...lines(forecasts, model.name, own)],
    {
      ...timeLayout("time-chart", ends, spans, model.versions),
      yaxis: {
        ticksuffix: ` ${plain(unit)}`,
        hoverformat: ".4~g",
        visible: readings.count + forecasts.count > 0,
      },
    },
    {
      onZoom,
      stops: () =>
        stops(
          [
            ["observed", readings],
            [model.name, forecasts],
          ],
          ends,
          unit,
        ),
    },
  );
}

function drawControls({ period, model, sensor, sensors, detail, timeline }) {
  const names = [...new Set([...sensors.name.slice(0, MOST_OPTIONS), sensor])].sort(byName);
  fillSelect(
    "sensor",
    names.map((name) => [name, shortened(name, OPTION_LETTERS)]),
    sensor,
  );
  const horizons = detail?.horizons ?? [];
  fillSelect(
    "horizon",
    horizons.map((n) => [n, `${duration(n * model.step)} ahead`]),
    timeline.horizon,
  );
  const spans = period.name && about.windows.length > 1 ? about.windows : [];
  const spanLabel = ({ name, length }) => [name, length ? `last ${name}` : "all data"];
  fillSelect("span", spans.map(spanLabel), spanOf(period).name);
  byId("unzoom").hidden = Boolean(period.name);
}

/** Under a preset the axis fits the data, so it also has the forecasts that are not due yet. */
function axisEnds({ period, overview, timeline }) {
  if (!period.name) return endsOf(period, overview);
  const series = [timeline.readings, timeline.forecasts];
  const times = series.flatMap(({ time }) => (time.length ? [time[0], time.at(-1)] : []));
  const { length } = spanOf(period);
  return [Math.max(Math.min(...times), length ? overview.now - length : -Infinity), Math.max(...times)];
}

function* notes({ period, sensor, model, variable, detail, timeline: { readings, forecasts } }, spans) {
  if (!detail) return yield "To stay small, this file has the history of the worst sensors only.";
  if (!detail.known) return yield `No sensor is called “${sensor}”.`;
  if (!readings.count) yield `${sensor} has no ${variable.name} readings in this span.`;
  if (!forecasts.count) yield `${model.name} has no forecasts of it in this span.`;
  if (readings.min || forecasts.min) {
    yield `${whole(readings.count + forecasts.count)} values are drawn as means, shaded from lowest to highest.`;
  }
  if (detail.horizons.length < detail.horizon_count) {
    const count = `${detail.horizons.length} of its ${whole(detail.horizon_count)} horizons`;
    yield isLive ? `The list has ${count}.` : `To stay small, this file has ${count}.`;
  }
  const troubles = spans.filter((span) => !isExcluded(span));
  yield* troubles.slice(-1).map(spanNote);
  yield* exclusionNotes(spans);
  if (period.name && readings.count > 1) yield dragHint();
}

/** Each time that has a value, with the values of all series at that time. */
function stops(namedSeries, [start, end], unit) {
  const words = (time) => {
    const values = namedSeries.flatMap(([name, { time: times, value, low, high }]) => {
      const at = times.indexOf(time);
      if (at < 0) return [];
      return `${name} ${value[at]} ${unit}${low?.[at] == null ? "" : ` (${low[at]} to ${high[at]})`}`;
    });
    return `${moment(time)}: ${values.join(", ")}`;
  };
  return [...new Set(namedSeries.flatMap(([, { time }]) => time))]
    .filter((time) => time >= start && time <= end)
    .sort((a, b) => a - b)
    .map((time) => ({ x: onAxis(time), words: () => words(time) }));
}

/** For each unbroken run: the bands, then the line. */
function* lines(series, name, colourName) {
  const gaps = series.time.slice(1).map((time, at) => time - series.time[at]);
  const longest = GAP * gaps.toSorted((a, b) => a - b)[gaps.length >> 1];
  const runs = [];
  series.time.forEach((_, at) => (at && gaps[at - 1] <= longest ? runs.at(-1).push(at) : runs.push([at])));
  const x = series.time.map(toWall);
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
