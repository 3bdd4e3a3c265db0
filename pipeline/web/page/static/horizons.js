// One score by horizon for all models, and each challenger's verdict by horizon.

import { colour, plain, plot } from "page/charts.js";
import { byId, fill, fillSelect, h, joined, key } from "page/dom.js";
import { duration, isShare, label, score, symbol, whole } from "page/format.js";
import { VERDICTS, colourOf } from "page/models.js";
import { about } from "page/source.js";

const CHOICES = ["mae", "bias", "accuracy", "rmse", "skill", "coverage"];
const IN_UNITS = ["mae", "bias", "rmse"];
const AXIS_UNITS = [
  ["d", 86_400_000, 5],
  ["h", 3_600_000, 3],
  ["m", 60_000, 3],
  ["s", 1000, 0],
];
const MOST_CONTESTS = 4;
let scene;

byId("score").onchange = () => drawHorizons(scene);

export function drawHorizons(latest) {
  scene = latest;
  const { models } = scene.overview;
  const choices = CHOICES.filter((name) => name !== "coverage" || models.some((m) => name in m.summary));
  const name = choices.includes(byId("score").value) ? byId("score").value : CHOICES[0];
  fillSelect(
    "score",
    choices.map((choice) => [choice, label(choice)]),
    name,
  );

  const shown = models.filter((model) => model.by_horizon.scores[name]?.some((value) => value != null));
  const isGrey = (model) => colourOf(model, scene) === "--other";
  const legend = shown
    .filter((model) => !isGrey(model))
    .map((model) => [key(colourOf(model, scene)), model.name]);
  if (shown.some(isGrey)) legend.push([key("--other"), "other models"]);
  fill(
    "horizon-legend",
    legend.map((entry) => h("span", null, entry)),
  );
  const { total, horizon } = scene.model.by_horizon;
  fill(
    "horizon-note",
    shown.length || models.some((model) => model.paired)
      ? `${about.scores[name].replace(/\.$/, "")}, all sensors pooled.`
      : "Nothing to draw yet: a forecast is scored once its time, and a reading, have come.",
    name === "coverage" && " Dotted: what is claimed.",
    horizon.length < total && ` ${horizon.length} of ${whole(total)} horizons are drawn.`,
  );
  const contests = (scene.model.contest ? [scene.model] : models).filter((model) => model.contest);
  fill("contests", contests.slice(0, MOST_CONTESTS).map(contest));
  return chart(
    name,
    shown.toSorted((a, b) => (a === scene.model) - (b === scene.model)),
    isGrey,
  );
}

function chart(name, models, isGrey) {
  const longest = Math.max(0, ...models.map((model) => (model.by_horizon.horizon.at(-1) ?? 0) * model.step));
  const [suffix, size] = AXIS_UNITS.find(([, length, fewest]) => longest >= fewest * length);
  const line = (model, scoreName, dash) => {
    const { horizon, scores } = model.by_horizon;
    return {
      name: plain(model.name),
      x: horizon.map((number) => (number * model.step) / size),
      y: scores[scoreName],
      text: horizon.map(
        (number, at) => `${score(name, scores[scoreName][at])} at ${duration(number * model.step)}`,
      ),
      hovertemplate: dash || isGrey(model) ? undefined : "%{text}",
      hoverinfo: "skip",
      mode: horizon.length > 30 || dash || isGrey(model) ? "lines" : "lines+markers",
      marker: { size: 5 },
      line: { color: colour(colourOf(model, scene)), width: dash || isGrey(model) ? 1 : 2, dash },
    };
  };
  const claims = name === "coverage" ? models.map((model) => line(model, "nominal_coverage", "dot")) : [];
  return plot("horizon-chart", [...claims, ...models.map((model) => line(model, name))], {
    dragmode: false,
    xaxis: {
      visible: models.length > 0,
      ticksuffix: suffix,
      rangemode: "tozero",
      fixedrange: true,
      hoverformat: ".3~r",
      nticks: 8,
    },
    yaxis: {
      visible: models.length > 0,
      rangemode: "tozero",
      zeroline: true,
      zerolinecolor: colour("--other"),
      tickformat: isShare(name) ? ".0%" : "",
      ticksuffix: IN_UNITS.includes(name) ? ` ${plain(symbol(scene.variable.unit))}` : "",
    },
  });
}

function contest({ name, contest: { by_horizon: steps } }) {
  const tally = Object.entries(VERDICTS).map(([verdict, { tone }]) => {
    const count = steps.filter((step) => step.verdict === verdict).length;
    return count > 0 && h("b", { class: tone }, `${count} ${verdict.replace("_", " ")}`);
  });
  const cell = ({ lead, verdict, mae, champion_mae: theirs }) =>
    h("i", {
      class: VERDICTS[verdict].tone,
      title: `${duration(lead)}: ${verdict.replace("_", " ")}, MAE ${score("mae", mae)} against ${score("mae", theirs)}`,
    });
  return h(
    "div",
    { class: "contest" },
    [`${name} against ${about.champion}, by horizon: `, joined(tally, ", ")],
    h("div", { class: steps.length > 48 ? "strip dense" : "strip" }, steps.map(cell)),
  );
}
