// Each deployment of a model beside the one before it.

import { fill, h, table } from "page/dom.js";
import { label, score } from "page/format.js";
import { isGrey } from "page/models.js";
import { periodFrom } from "page/period.js";
import { linkTo } from "page/place.js";
import { moment } from "page/time.js";

const COLUMNS = [
  [label("mae"), (one) => score("mae", one.mae)],
  ["Change", (one) => score("mae", one.mae_change, "signed")],
  [label("skill"), (one) => score("skill", one.skill)],
  ["Change", (one) => score("skill", one.skill_change, "signed")],
  [label("bias"), (one) => score("bias", one.bias)],
  [label("pairs"), (one) => score("pairs", one.pairs)],
  ["First issue", (one) => moment(one.first_issued)],
  ["Last issue", (one) => moment(one.last_issued)],
];

export const modelsWithVersions = (scene) =>
  scene.overview.models.filter((model) => model.versions.length > 1 && !isGrey(model, scene));

/** There is an answer for each of `modelsWithVersions`. */
export function drawVersions(scene, ...answers) {
  fill(
    "versions",
    modelsWithVersions(scene).map((model, at) => card(model, answers[at]?.[scene.variable.name])),
  );
}

function card(model, answer) {
  const row = (one) => {
    const href = linkTo({ model: model.name, ...periodFrom(one.first_issued, one.last_issued + model.step) });
    const deployment = model.versions.findLast(({ since }) => since <= one.first_issued);
    const name = h(
      "span",
      null,
      h("a", { href, "data-key": `${model.name} ${one.first_issued}` }, one.version),
      deployment?.is_rollback && [" ", h("span", { class: "tag" }, "rollback")],
    );
    return [name, ...COLUMNS.map(([, cell]) => cell(one))];
  };
  const headings = ["Version", ...COLUMNS.map(([heading]) => heading)];
  return h(
    "section",
    { class: "card" },
    h("h2", null, `Versions of ${model.name}`),
    answer &&
      h(
        "div",
        { class: "scroll", tabindex: 0 },
        h("table", null, table(headings, answer.deployments.map(row).reverse())),
      ),
    h(
      "p",
      { class: "note" },
      answer
        ? `A change is from the deployment before. Unlike ${label("mae")}, skill allows for different weather.`
        : "Calculating…",
      answer?.is_cut && " These are the latest.",
    ),
  );
}
