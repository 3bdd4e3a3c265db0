// Each deployment of the chosen model beside the one before it.

import { byId, fill, h, table } from "page/dom.js";
import { score } from "page/format.js";
import { periodFrom } from "page/period.js";
import { linkTo } from "page/place.js";
import { moment } from "page/time.js";

const COLUMNS = ["Version", "MAE", "Change", "Skill", "Change", "Bias", "Pairs", "First issue", "Last issue"];

export function drawVersions({ model, variable }, answer) {
  byId("versions").hidden = model.versions.length < 2;
  const { is_cut: isCut, deployments = [] } = answer?.[variable.name] ?? {};
  const row = (one) => [
    h(
      "a",
      {
        href: linkTo(periodFrom(one.first_issued, one.last_issued + model.step)),
        "data-key": one.first_issued,
      },
      one.version,
    ),
    score("mae", one.mae),
    score("bias", one.mae_change), // Like a bias, it has a sign.
    score("skill", one.skill),
    score("skill", one.skill_change),
    score("bias", one.bias),
    score("pairs", one.pairs),
    moment(one.first_issued),
    moment(one.last_issued),
  ];
  fill(
    "versions",
    h("h2", null, `Versions of ${model.name}`),
    answer &&
      h(
        "div",
        { class: "scroll", tabindex: 0 },
        h("table", null, table(COLUMNS, deployments.map(row).reverse())),
      ),
    h(
      "p",
      { class: "note" },
      answer
        ? "A change is from the deployment before. Skill allows for different weather, and MAE does not."
        : "Calculating…",
      isCut && " These are the latest.",
    ),
  );
}
