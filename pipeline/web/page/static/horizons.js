// One score by horizon for all models, and each challenger's verdicts.

import { colour, plain, plot } from "page/charts.js";
import { byId, fill, fillSelect, legend, withCode } from "page/dom.js";
import { isShare, label, score, symbol, whole } from "page/format.js";
import { colourOf, isGrey, modelLegend } from "page/models.js";
import { go, place } from "page/place.js";
import { about } from "page/source.js";
import { DAY, HOUR, MINUTE, duration } from "page/time.js";
import { verdictAt, verdictRanges, verdictStrip } from "page/verdicts.js";

const CHOICES = ["mae", "bias", "accuracy", "rmse", "skill", "coverage"];
/** A unit is used if the longest lead is at least so many of it. */
const AXIS_UNITS = [
  ["d", DAY, 5],
  ["h", HOUR, 3],
  ["m", MINUTE, 3],
  ["s", 1000, 0],
];
const MOST_CHALLENGERS = 3;

byId("score").onchange = ({ target }) => go({ score: target.value });

export function drawHorizons(scene) {
  const { models } = scene.overview;
  const choices = CHOICES.filter((name) => name === "mae" || models.some((model) => name in model.summary));
  const name = choices.includes(place().score) ? place().score : CHOICES[0];
  fillSelect(
    "score",
    choices.map((choice) => [choice, label(choice)]),
    name,
  );

  const shown = models.filter((model) => model.by_horizon.scores[name]?.some((value) => value != null));
  const challengers = (scene.model.comparison ? [scene.model] : models).filter((model) => model.comparison);
  legend("horizon-legend", modelLegend(shown, scene));
  const areFew = challengers.length <= MOST_CHALLENGERS;
  fill("verdicts", areFew && challengers.map(verdictRanges));
  const { total, horizon } = scene.model.by_horizon;
  fill(
    "horizon-note",
    shown.length || models.some((model) => model.paired)
      ? `${about.scores[name].help.replace(/\.$/, "")}, all sensors pooled.`
      : "Nothing to draw yet: a forecast is scored once its time, and a reading, have come.",
    name === "coverage" && " Dotted: what is claimed.",
    horizon.length < total && ` ${horizon.length} of ${whole(total)} horizons are drawn.`,
    !areFew && ` Choose a model to see how it compares with ${about.champion}.`,
    models.length > 1 && !about.champion && withCode(" To compare models, set `champion` in the settings."),
  );
  const chosenOnTop = shown.toSorted((a, b) => (a === scene.model) - (b === scene.model));
  chart(scene, name, chosenOnTop, challengers.length === 1 && shown.length > 0 && challengers[0]);
}

function chart(scene, name, models, challenger) {
  const leadsOf = (model) => model.by_horizon.horizon.map((number) => number * model.step);
  const leads = [...new Set(models.flatMap(leadsOf))].sort((a, b) => a - b);
  const [suffix, unit] = AXIS_UNITS.find(([, length, fewest]) => (leads.at(-1) ?? 0) >= fewest * length);
  const valueAt = (model, lead) => {
    const value = model.by_horizon.scores[name][model.by_horizon.horizon.indexOf(lead / model.step)];
    return score(name, value) + verdictAt(model.comparison, lead);
  };
  const line = (model, scoreName, dash) => {
    const isFaint = dash || isGrey(model, scene);
    return {
      name: plain(model.name),
      x: leadsOf(model).map((lead) => lead / unit),
      y: model.by_horizon.scores[scoreName],
      text: leadsOf(model).map((lead) => plain(`${duration(lead)}: ${valueAt(model, lead)}`, 80)),
      hovertemplate: isFaint ? undefined : "%{text}",
      hoverinfo: "skip",
      mode: model.by_horizon.horizon.length > 30 || isFaint ? "lines" : "lines+markers",
      marker: { size: 5 },
      line: { color: colour(colourOf(model, scene)), width: isFaint ? 1 : 2, dash },
    };
  };
  const claims = name === "coverage" ? models.map((model) => line(model, "nominal_coverage", "dot")) : [];
  const words = (lead) => {
    const named = models.filter((model) => !isGrey(model, scene));
    const values = named.map((model) => `${model.name} ${valueAt(model, lead)}`);
    return `${label(name)} ${duration(lead)} ahead: ${values.join(", ")}`;
  };
  const layout = {
    dragmode: false,
    shapes: challenger ? verdictStrip(challenger, unit) : [],
    xaxis: {
      visible: models.length > 0,
      ticksuffix: suffix,
      ticklabelstandoff: challenger ? 10 : 0,
      rangemode: "tozero",
      fixedrange: true,
      hoverformat: ".3~r",
      nticks: 8,
    },
    yaxis: {
      visible: models.length > 0,
      rangemode: "tozero",
      zeroline: true,
      tickformat: isShare(name) ? ".0%" : "",
      ticksuffix: about.scores[name].unit_power ? ` ${plain(symbol(scene.variable.unit))}` : "",
    },
  };
  plot("horizon-chart", [...claims, ...models.map((model) => line(model, name))], layout, {
    stops: () => leads.map((lead) => ({ x: lead / unit, words: () => words(lead) })),
  });
}
