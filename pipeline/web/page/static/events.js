// Whether each model caught the events that the settings name, such as frost.

import { byId, fill, h, table } from "page/dom.js";
import { capital, score, symbol } from "page/format.js";
import { unlessWhole } from "page/saved.js";
import { about } from "page/source.js";

const COLUMNS = ["Event", "Model", "Hits", "Misses", "False alarms", "Hit rate", "False alarm ratio"];

export function drawEvents({ overview, variable, period }) {
  const rows = Object.entries(about.events).flatMap(([name, { below, above }]) => {
    const limit = `${below == null ? `above ${above}` : `below ${below}`} ${symbol(variable.unit)}`;
    return overview.models
      .filter((model) => Object.hasOwn(model.events, name))
      .map(({ name: model, events: { [name]: event } }) => [
        `${capital(name)}, ${limit}`,
        model,
        ...[event.hits, event.misses, event.false_alarms].map((count) => score("pairs", count)),
        ...[event.hit_rate, event.false_alarm_ratio].map((share) => score("accuracy", share)),
      ]);
  });
  byId("events").hidden = !rows.length;
  fill(
    "events",
    h("h2", null, `Events${unlessWhole(period)}`),
    h("div", { class: "scroll", tabindex: 0 }, h("table", null, table(COLUMNS, rows))),
    h(
      "p",
      { class: "note" },
      "A hit was forecast and observed, a miss only observed, and a false alarm only forecast. Each pair counts.",
    ),
  );
}
