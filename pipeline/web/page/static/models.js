// The glance: a headline, a card for each model, and the sensors that are at fault themselves.

import { byId, fill, h, joined, key, withCode } from "page/dom.js";
import { TROUBLES, capital, counted, label, score, symbol, whole } from "page/format.js";
import { inWords } from "page/period.js";
import { linkTo } from "page/place.js";
import { about, isLive } from "page/source.js";
import { duration, moment } from "page/time.js";
import { overallVerdict } from "page/verdicts.js";

const COLOURS = 6;

/** With more models than colours, only the chosen one has a colour. */
export function colourOf(model, { overview, model: chosen }) {
  if (overview.models.length <= COLOURS) return `--series-${overview.models.indexOf(model)}`;
  return model === chosen ? "--series-0" : "--other";
}

export const isGrey = (model, scene) => colourOf(model, scene) === "--other";

export function modelLegend(models, scene) {
  const coloured = models.filter((model) => !isGrey(model, scene));
  const entries = coloured.map((model) => [key(colourOf(model, scene)), model.name]);
  return [...entries, coloured.length < models.length && [key("--other"), "other models"]];
}

/** A link that opens a sensor and scrolls to its chart. */
export const sensorLink = (sensor, changes, text = sensor) =>
  h(
    "a",
    { href: linkTo({ sensor, ...changes }), "data-key": JSON.stringify([sensor, changes]), class: "opens" },
    text,
  );

/** A saved report judges its whole period, so episodes that are over count too. */
const episodesOf = ({ name }) =>
  about.episodes && Object.hasOwn(about.episodes, name) ? about.episodes[name] : 0;

function stateOf(model) {
  if (!model.troubles.length && !model.retired && episodesOf(model))
    return { tone: "warn", label: counted(episodesOf(model), "episode") };
  return TROUBLES[model.state];
}

/** Those in trouble come first, the gravest of them at the front. */
export function byUrgency(models) {
  const rank = (model) => ({ bad: 0, warn: 1 })[stateOf(model).tone] ?? 2;
  return models.toSorted((a, b) => rank(a) - rank(b));
}

export const chip = ({ tone, label, hint }, suffix) =>
  h("span", { class: `chip ${tone}`, title: hint }, label + (suffix || ""));

export function drawModels(scene) {
  const { overview, variable, period } = scene;
  const isMany = overview.models.length > COLOURS;
  const troubled = overview.models.filter((model) => model.troubles.length);
  const order = isMany ? byUrgency(overview.models) : overview.models;
  const scored = overview.scored ?? period;
  const isPast = scored.name && overview.now && (!isLive || about.clock === "event");
  const span = inWords(scored) + (isPast ? `, up to ${moment(overview.now)}` : "");
  fill(
    "headline",
    headline(
      overview.models.filter((model) => !model.retired),
      troubled,
      overview,
    ),
  );
  fill(
    "scope",
    `${capital(variable.name)} at ${counted(overview.sensors, "sensor")}, ${span}`,
    !period.name && `. The states are those of ${isLive ? "the present" : "the whole report"}.`,
  );
  byId("models").classList.toggle("many", isMany);
  fill(
    "models",
    order.map((model) => card(model, scene)),
  );
  byId("sensor-troubles").hidden = !overview.sensor_troubles.length;
  fill(
    "sensor-troubles",
    h("h2", null, "Sensors to check"),
    troubles(overview.sensor_troubles, null, variable),
    h("p", { class: "note" }, "These raise no alarm against a model."),
  );
  document.title = `${troubled.length ? `(${troubled.length}) ` : ""}Forecast monitor`;
}

function headline(models, troubled, { diagnoses, sensor_troubles: ofSensors }) {
  const all = (one, many) => (models.length === 1 ? `${models[0].name} ${one}` : many);
  const having = (state) => models.filter((model) => model.state === state);
  const named = (some) => (some.length === 1 ? some[0].name : `${some.length} models`);
  if (ofSensors.some(({ kind }) => kind === "readings_stopped")) return "No sensor is sending readings";
  if (troubled.length === 1) return `${troubled[0].name} needs attention`;
  if (troubled.length === models.length && models.length) return "Every model needs attention";
  if (troubled.length) return `${troubled.length} of ${models.length} models need attention`;
  const alarmed = models.filter(episodesOf);
  const episodes = counted(
    alarmed.reduce((sum, model) => sum + episodesOf(model), 0),
    "episode",
  );
  if (alarmed.length) return `${named(alarmed)} had ${episodes} of high errors`;
  if (!models.some((model) => model.paired)) return "No forecast has met a reading in this period";
  if (diagnoses?.length) return "The set-up needs attention";
  if (ofSensors.length) return "Some sensors need attention";
  if (having("no_evidence").length)
    return `There is nothing recent to judge ${named(having("no_evidence"))} by`;
  if (having("recovered").length) return `${named(having("recovered"))} recovered from high errors`;
  if (!models.length || having("healthy").length < models.length) return "No trouble found";
  return all("is healthy", `${models.length === 2 ? "Both" : `All ${models.length}`} models are healthy`);
}

function card(model, scene) {
  const { variable } = scene;
  const unit = symbol(variable.unit);
  const figure = (name, title, suffix) => {
    const value = model.summary[name];
    const shown = h("dd", null, score(name, value), value != null && suffix && h("small", null, suffix));
    return h("div", null, h("dt", null, title), shown);
  };
  const isChosen = model === scene.model;
  const name = h(
    "div",
    { class: "name" },
    key(colourOf(model, scene), "dot"),
    h("h2", null, h("a", { href: linkTo({ model: model.name }), "aria-current": isChosen }, model.name)),
    model.versions.length > 0 && h("span", { class: "tag" }, model.versions.at(-1).name),
    model.name === about.champion && h("span", { class: "tag" }, "champion"),
  );
  return h(
    "article",
    { class: `card model${isChosen ? " chosen" : ""}` },
    h("div", { class: "title" }, name, chip(stateOf(model))),
    h(
      "dl",
      { class: "figures" },
      figure("mae", label("mae"), unit),
      figure("bias", label("bias"), unit),
      figure("accuracy", `Within ${variable.threshold} ${unit}`),
    ),
    h(
      "ul",
      { class: "facts" },
      [...facts(model, variable)].map((fact) => h("li", null, fact)),
    ),
    model.troubles.length > 0 && troubles(model.troubles, model, variable),
  );
}

function* facts(model, variable) {
  const { summary, comparison, versions, step } = model;
  const strong = (name) => h("b", null, score(name, summary[name]));
  if (summary.skill != null) {
    const leads = [summary.first_skilful_horizon, summary.last_skilful_horizon];
    const [first, last] = leads.map((horizon) => duration(horizon * step));
    const where = first === last ? `at ${first}` : `first at ${first}, last at ${last}`;
    yield [
      `${label("skill")} `,
      strong("skill"),
      ` against the last reading; positive ${leads[0] ? where : "at no horizon"}`,
    ];
  }
  if (summary.coverage != null) {
    yield [
      "Intervals hold ",
      strong("coverage"),
      ` and claim ${score("coverage", summary.nominal_coverage)}`,
    ];
  }
  if (comparison) yield overallVerdict(comparison);
  if (versions.length > 1) {
    const [before, latest] = versions.slice(-2);
    const kind = latest.is_rollback ? ", as a rollback" : "";
    yield `Version ${latest.name} followed ${before.name} on ${moment(latest.since)}${kind}`;
  }
  yield summary.due
    ? `${whole(summary.pairs)} of ${counted(summary.due, "point")} paired, in steps of ${duration(step)}`
    : `No ${variable.name} forecast is due in this period`;
  if (model.unpaired && !summary.pairs) yield whyUnpaired(model.unpaired, variable);
}

function whyUnpaired({ sensor, time, offset, back, ahead }, variable) {
  const point = `the latest point, for ${moment(time)} at ${sensor}`;
  if (offset == null) return `No ${variable.name} reading is within a day of ${point}.`;
  const allowed = offset > 0 ? ahead : back;
  return [
    `The nearest reading is ${duration(Math.abs(offset))} ${offset > 0 ? "after" : "before"} ${point}, `,
    withCode(`and \`pairing.tolerance\` allows ${allowed ? duration(allowed) : "none on that side"}.`),
  ];
}

/** A link leads to the sensor, and to a variable that has the trouble. */
function troubles(list, model, variable) {
  const link = ([sensor, variables]) => {
    const changes = model ? { model: model.name } : {};
    if (variables.length && !variables.includes(variable.name)) changes.variable = variables[0];
    return sensorLink(sensor, changes);
  };
  const item = ({ kind, count, sensors, variables, since, window }) =>
    h(
      "li",
      { class: TROUBLES[kind].tone, title: TROUBLES[kind].hint },
      h("b", null, TROUBLES[kind].label),
      variables.length > 0 && ` in ${variables.join(" and ")}`,
      count > 0 && " at ",
      joined(
        // A comma stays on the line of the name before it.
        sensors.map((one, at) => h("span", null, link(one), at < sensors.length - 1 && ",")),
        " ",
      ),
      count > sensors.length && ` and ${whole(count - sensors.length)} more`,
      isLive && window && ` over the last ${window}`,
      since != null && ` since ${moment(since)}`,
    );
  return h("ul", { class: "troubles" }, list.map(item));
}
