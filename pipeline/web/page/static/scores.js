// Every score by horizon, for the sensor in the URL or for all sensors.

import { byId, fill, h } from "page/dom.js";
import { duration, label, score, whole } from "page/format.js";
import { linkTo, place } from "page/place.js";
import { about, view } from "page/source.js";

const FIRST = ["mae", "bias", "accuracy", "rmse", "r2", "skill", "daily_skill"];
const LAST = ["pairs", "due", "nonfinite"];

/** Nothing is fetched or drawn while the table is folded away. */
export function loadScores({ model, window, variable, detail }) {
  if (!byId("scores").open) return null;
  if (place().sensor) return detail;
  return view("detail", { model: model.name, sensor: "", window: window.name, variable: variable.name });
}

export function drawScores({ model, scores: detail }) {
  const { sensor } = place();
  const { total = 0, horizon = [], scores = {} } = detail?.by_horizon ?? {};
  const others = Object.keys(scores).filter((name) => !LAST.includes(name));
  const names = [...new Set([...FIRST, ...others, ...LAST])];
  const row = (title, value) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, title),
      names.map((name) => h("td", null, score(name, value(name)))),
    );
  const headings = names.map((name) => h("th", { title: about.scores[name] }, label(name)));
  fill("scores-title", `Every score by horizon: ${model.name} at ${sensor || "all sensors"}`);
  fill(
    "score-table",
    total > 0 && [
      h("thead", null, h("tr", null, h("th", null, "Horizon"), headings)),
      h(
        "tbody",
        null,
        row("All", (name) => detail.summary[name]),
        horizon.map((number, at) =>
          row(`${number} · ${duration(number * model.step)}`, (name) => scores[name][at]),
        ),
      ),
    ],
  );
  fill(
    "scores-note",
    total ? "“All” is the mean over the horizons; counts add up. " : "There are no scores to show here. ",
    horizon.length < total && `${horizon.length} of ${whole(total)} horizons are listed. `,
    sensor && h("a", { href: linkTo({ sensor: null }) }, "Show all sensors"),
  );
}
