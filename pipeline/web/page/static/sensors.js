// The sensor table. All rows are sorted and searched here, and only one page of them becomes elements.

import { byId, fill, h } from "page/dom.js";
import { TROUBLES, byName, label, score, whole } from "page/format.js";
import { chip } from "page/models.js";
import { linkTo } from "page/place.js";
import { about } from "page/source.js";

const ROWS = 15;
let scene;
let sort = { by: "state", descending: true };
let page = 0;

function turnTo(number) {
  page = number;
  drawSensors(scene);
}

byId("search").oninput = () => turnTo(0);
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
byId("sensor-table").onclick = ({ target }) => {
  const by = target.closest("[data-sort]")?.dataset.sort;
  if (!by) return;
  sort = { by, descending: by === sort.by ? !sort.descending : by !== "sensor" };
  turnTo(0);
};

export function drawSensors(latest) {
  scene = latest;
  const { name, troubles, scores, total } = scene.sensors;
  const rows = sorted(matching(scene.sensors), scene.sensors);
  page = Math.max(Math.min(page, Math.ceil(rows.length / ROWS) - 1), 0);
  const shown = rows.slice(page * ROWS, (page + 1) * ROWS);
  const columns = Object.keys(scores).filter(
    (column) => column !== "coverage" || column in scene.model.summary,
  );

  const heading = (by) => {
    const order = by === sort.by && (sort.descending ? "descending" : "ascending");
    const attributes = {
      "data-sort": by,
      "aria-sort": order,
      title: about.scores[by],
      class: by === "state" && "words",
    };
    return h("th", attributes, h("button", { type: "button" }, label(by)));
  };
  const state = (at) =>
    troubles[at].length
      ? troubles[at].map(([kind, others]) =>
          chip(TROUBLES[kind], others.length > 0 && ` in ${others.join(", ")}`),
        )
      : h("span", { class: "quiet" }, scores.pairs[at] ? "OK" : "No pairs");
  const row = (at) =>
    h(
      "tr",
      { class: name[at] === scene.sensor && "chosen" },
      h("th", { scope: "row", title: name[at] }, h("a", { href: linkTo({ sensor: name[at] }) }, name[at])),
      h("td", { class: "words" }, state(at)),
      columns.map((column) => h("td", null, score(column, scores[column][at]))),
    );
  fill("sensors-title", `Sensors of ${scene.model.name}`);
  fill(
    "sensor-table",
    h("thead", null, h("tr", null, ["sensor", "state", ...columns].map(heading))),
    h("tbody", null, shown.map(row)),
  );
  fill(
    "sensor-count",
    rows.length
      ? `${whole(page * ROWS + 1)}–${whole(page * ROWS + shown.length)} of ${whole(rows.length)}`
      : "No sensor matches",
    name.length < total && `; this file has the worst ${whole(name.length)} of ${whole(total)}`,
  );
  byId("pages").hidden = rows.length <= ROWS;
  byId("previous").disabled = page === 0;
  byId("next").disabled = (page + 1) * ROWS >= rows.length;
}

function matching({ name, troubles }) {
  const wanted = byId("search").value.trim().toLowerCase();
  const has = (text) => text.toLowerCase().includes(wanted);
  return [...name.keys()].filter(
    (at) => has(name[at]) || troubles[at].some(([kind]) => has(TROUBLES[kind].label)),
  );
}

/** The rows come worst first. An undefined score goes last, whichever way the column is sorted. */
function sorted(rows, { name, scores }) {
  const sign = sort.descending ? -1 : 1;
  if (sort.by === "state") return sort.descending ? rows : rows.reverse();
  if (sort.by === "sensor") return rows.sort((a, b) => sign * byName(name[a], name[b]));
  const values = scores[sort.by];
  return rows.sort((a, b) => (values[a] == null) - (values[b] == null) || sign * (values[a] - values[b]));
}
