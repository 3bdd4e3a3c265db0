// Every score by horizon, for the sensor in the URL or for all sensors.

import { byId, fill, h, isOnPaper, table, withCode } from "page/dom.js";
import { label, score, whole } from "page/format.js";
import { queryOf } from "page/period.js";
import { unlessWhole } from "page/saved.js";
import { go, linkTo, place } from "page/place.js";
import { about, view } from "page/source.js";
import { duration } from "page/time.js";

const FIRST = ["mae", "bias", "accuracy", "rmse", "r2", "skill", "daily_skill"];
const LAST = ["pairs", "due", "nonfinite", "late"];
const COLUMNS_ON_PAPER = 9;

/** The table is open at a chosen sensor and folded otherwise, unless the user has said. */
const isOpen = () => (place().scores ?? (place().sensor && "open")) === "open";

byId("scores").firstElementChild.onclick = (event) => {
  event.preventDefault();
  go({ scores: isOpen() ? "closed" : "open" });
};

/** Nothing is fetched or drawn while the table is folded away. */
export function loadScores({ model, period, variable, detail }) {
  if (!isOpen()) return null;
  if (place().sensor) return detail;
  return view("detail", { model: model.name, sensor: "", variable: variable.name }, queryOf(period));
}

export function drawScores({ model, period, scores: detail }) {
  const { sensor } = place();
  const { total = 0, horizon = [], scores = {} } = detail?.by_horizon ?? {};
  const others = Object.keys(scores).filter((name) => !LAST.includes(name));
  const names = [...new Set([...FIRST, ...others, ...LAST])];
  const tableOf = (columns) => {
    const row = (title, value) => [title, ...columns.map((name) => score(name, value(name)))];
    const rows = horizon.map((number, at) =>
      row(`${number} · ${duration(number * model.step)}`, (name) => scores[name][at]),
    );
    const headings = columns.map((name) => h("th", { title: about.scores[name].help }, label(name)));
    return h(
      "table",
      null,
      table(["Horizon", ...headings], [row("All", (name) => detail.summary[name]), ...rows]),
    );
  };
  const width = isOnPaper() ? COLUMNS_ON_PAPER : names.length;
  const groups = names.flatMap((_, at) => (at % width ? [] : [names.slice(at, at + width)]));
  const maxima = Object.values(about.scores).flatMap((one) => (one.reducer === "max" ? one.label : []));
  byId("scores").open = isOpen();
  fill(
    "scores-title",
    `Every score by horizon: ${model.name} at ${sensor || "all sensors"}${unlessWhole(period)}`,
  );
  fill("score-table", total > 0 && groups.map(tableOf));
  fill(
    "scores-note",
    total
      ? `“All” is the mean over the horizons; counts add up, and ${maxima.join(", ")} takes the largest. `
      : "There are no scores to show here. ",
    horizon.length < total && `${horizon.length} of ${whole(total)} horizons are listed. `,
    total > 0 && [
      !scores.aic && withCode("AIC and BIC need the model's `parameters` under `models` in the settings. "),
      !scores.adjusted_r2 && withCode("Adjusted R² needs its `features` there. "),
      !scores.coverage && withCode("Scores of intervals need `quantiles` in its forecasts. "),
    ],
    sensor && h("a", { href: linkTo({ sensor: null, scores: "open" }) }, "Show all sensors"),
  );
}
