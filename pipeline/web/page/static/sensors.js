// The sensor table. All rows are sorted and searched here, and only one page of them becomes elements.

import { byId, fill, h, isOnPaper } from "page/dom.js";
import { TROUBLES, byName, label, score, whole } from "page/format.js";
import { chip, sensorLink } from "page/models.js";
import { amend, place } from "page/place.js";
import { unlessWhole } from "page/saved.js";
import { about } from "page/source.js";

const ROWS = 15;
const ROWS_ON_PAPER = 200;

/** `sort=-mae` is by falling MAE. */
function chosenSort() {
  const { sort = "-state" } = place();
  return { by: sort.replace(/^-/, ""), descending: sort.startsWith("-") };
}

export function startSensors(redraw) {
  const change = (changes) => {
    amend({ page: null, ...changes });
    redraw();
  };
  byId("search").oninput = ({ target }) => change({ search: target.value });
  for (const id of ["previous", "next"]) byId(id).onclick = ({ target }) => change({ page: target.value });
  byId("sensor-table").onclick = ({ target }) => {
    const [by, sort] = [target.closest("[data-sort]")?.dataset.sort, chosenSort()];
    const descending = by === sort.by ? !sort.descending : by !== "sensor";
    if (by) change({ sort: (descending ? "-" : "") + by });
  };
}

export function drawSensors(scene) {
  const { search = "", page: wantedPage } = place();
  if (byId("search").value !== search) byId("search").value = search;
  const rows = sorted(matching(scene.sensors, search));
  const size = isOnPaper() ? ROWS_ON_PAPER : ROWS;
  const pages = Math.ceil(rows.length / size);
  const page = isOnPaper() ? 1 : Math.max(Math.min(parseInt(wantedPage) || 1, pages), 1);
  const shown = rows.slice((page - 1) * size, page * size);
  // The row that has the focus stays, even if an update has moved it to another page.
  const focused = document.activeElement.closest("#sensor-table tbody th")?.textContent;
  const held = rows.find((row) => row.name === focused && !shown.includes(row));

  const columns = Object.keys(scene.sensors.scores).filter(
    (name) => name !== "coverage" || name in scene.model.summary,
  );
  fill("sensors-title", `Sensors of ${scene.model.name}${unlessWhole(scene.period)}`);
  fill(
    "sensor-table",
    h("thead", null, h("tr", null, ["sensor", "state", ...columns].map(heading))),
    h(
      "tbody",
      null,
      [...shown, held].map((row) => row && tableRow(row, columns, scene)),
    ),
  );
  const { name, total } = scene.sensors;
  fill(
    "sensor-count",
    rows.length
      ? `${whole((page - 1) * size + 1)}–${whole((page - 1) * size + shown.length)} of ${whole(rows.length)}`
      : "No sensor matches",
    name.length < total && `; this file has the worst ${whole(name.length)} of ${whole(total)}`,
  );
  byId("pages").hidden = pages < 2;
  Object.assign(byId("previous"), { value: page - 1, disabled: page === 1 });
  Object.assign(byId("next"), { value: page + 1, disabled: page >= pages });
}

function heading(by) {
  const sort = chosenSort();
  const attributes = {
    "data-sort": by,
    "aria-sort": by === sort.by && (sort.descending ? "descending" : "ascending"),
    title: about.scores[by]?.help,
    class: by === "state" && "words",
  };
  return h("th", attributes, h("button", { type: "button" }, label(by)));
}

function tableRow({ name, troubles, score: valueOf, elsewhere }, columns, scene) {
  const chips = troubles.map(([kind, variables]) =>
    chip(TROUBLES[kind], variables.length > 0 && ` in ${variables.join(", ")}`),
  );
  let state = valueOf("pairs") ? "OK" : "No pairs";
  if (elsewhere) state = elsewhere.model ? `Forecast by ${elsewhere.model}` : "Readings only";
  return h(
    "tr",
    { class: name === scene.sensor && "chosen" },
    h("th", { scope: "row" }, sensorLink(name, elsewhere?.model && elsewhere)),
    h("td", { class: "words" }, chips, (elsewhere || !chips.length) && h("span", { class: "quiet" }, state)),
    columns.map((column) => h("td", null, score(column, valueOf(column)))),
  );
}

/** Without case or accents, so that "cafe" finds Café. */
const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .toUpperCase();

/** A search also finds the sensors that this model does not forecast. */
function matching({ name: names, troubles, scores, others }, search) {
  const wanted = folded(search.trim());
  const rows = names.map((name, at) => ({
    name,
    troubles: troubles[at],
    score: (column) => scores[column]?.[at],
  }));
  if (!wanted) return rows;
  const otherRows = others.map(([name, model, own]) => ({
    name,
    troubles: own,
    score: () => null,
    elsewhere: { model },
  }));
  const has = (text) => folded(text).includes(wanted);
  return [...rows, ...otherRows].filter(
    (row) => has(row.name) || row.troubles.some(([kind]) => has(TROUBLES[kind].label)),
  );
}

/** The rows come worst first. An undefined score goes last, whichever way the column is sorted. */
function sorted(rows) {
  const { by, descending } = chosenSort();
  const sign = descending ? -1 : 1;
  if (by === "state") return descending ? rows : rows.reverse();
  if (by === "sensor") return rows.sort((a, b) => sign * byName(a.name, b.name));
  return rows.sort(
    (a, b) => (a.score(by) == null) - (b.score(by) == null) || sign * (a.score(by) - b.score(by)),
  );
}
