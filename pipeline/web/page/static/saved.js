// A saved file has no engine to ask. For a part of its period, it pools the scores of whole days.

import { endsOf } from "page/period.js";
import { about, isLive, view } from "page/source.js";

const MEANS = ["mae", "bias", "mse", "accuracy"];

export const isWhole = (period) => period === about.windows[0];

/** For the title of a part that a saved file has only for its whole period. */
export const unlessWhole = (period) => (isLive || isWhole(period) ? "" : ", over the whole report");

/** The overview with the scores of the days that a period touches. `scored` says which those are. */
export async function forPeriod(overview, variable, period) {
  const whole = {
    ...overview,
    scored: about.part ?? about.windows[0],
  };
  if (isWhole(period)) return whole;
  const [start, end] = endsOf(period, overview);
  const models = [];
  const scored = { start: Infinity, end: -Infinity };
  for (const model of overview.models) {
    const { days: all } = (await view("days", { model: model.name, sensor: "" }))[variable.name];
    const days = all.filter((day) => day.start < end && day.end > start);
    if (days.some((day) => !day.by_horizon)) return whole;
    scored.start = Math.min(scored.start, days[0]?.start ?? Infinity);
    scored.end = Math.max(scored.end, days.at(-1)?.end ?? -Infinity);
    models.push({ ...model, ...pooled(days), comparison: null, unpaired: null });
  }
  return { ...overview, models, scored: scored.start < scored.end ? scored : { start, end } };
}

/** At each horizon a score is the days' mean, weighted by their pairs. The summary is the horizons' mean. */
function pooled(days) {
  const cells = days.flatMap(({ by_horizon: columns }) =>
    columns.horizon.map((horizon, at) => ({ horizon, of: (name) => columns[name][at] })),
  );
  const byHorizon = [...Map.groupBy(cells, ({ horizon }) => horizon)].sort(([a], [b]) => a - b);
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const totals = (term) => byHorizon.map(([, own]) => sum(own.map(term)));
  const scores = { pairs: totals((cell) => cell.of("pairs")), due: totals((cell) => cell.of("due")) };
  const summary = { pairs: sum(scores.pairs), due: sum(scores.due) };
  for (const name of MEANS) {
    const weighted = totals((cell) => cell.of(name) * cell.of("pairs"));
    scores[name] = weighted.map((total, at) => (scores.pairs[at] ? total / scores.pairs[at] : null));
    const defined = scores[name].filter((value) => value != null);
    summary[name] = defined.length ? sum(defined) / defined.length : null;
  }
  scores.rmse = scores.mse.map((value) => value && Math.sqrt(value));
  const horizon = byHorizon.map(([number]) => number);
  return { summary, by_horizon: { total: horizon.length, horizon, scores } };
}

/** The part of a series between two times, so that the value axis fits what is in sight. */
export function cropped(series, [start, end]) {
  const inside = (_, at) =>
    (series.time[at + 1] ?? series.time[at]) >= start && (series.time[at - 1] ?? series.time[at]) <= end;
  const columns = Object.entries(series).filter(([name]) => name !== "count");
  const part = Object.fromEntries(columns.map(([name, values]) => [name, values.filter(inside)]));
  return { ...part, count: Math.round((series.count * part.time.length) / Math.max(series.time.length, 1)) };
}
