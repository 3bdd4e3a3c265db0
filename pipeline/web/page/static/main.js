// Loads a scene, which is all that the page shows at one moment, draws it, and does so again.

import { byId, fill, h } from "page/dom.js";
import { capital } from "page/format.js";
import { drawHorizons } from "page/horizons.js";
import { drawModels } from "page/models.js";
import { drawLostContact, drawNotices } from "page/notices.js";
import { linkTo, place } from "page/place.js";
import { drawScores, loadScores } from "page/scores.js";
import { drawSensors } from "page/sensors.js";
import { about, isLive, view } from "page/source.js";
import { drawTimeline, loadTimeline, startTimeline } from "page/timeline.js";

const SHORTEST_REST = 2000;
const REST_A_WORK = 5; // So that an open page takes only a small share of a large monitor's time.
const OVERDUE = 8000;

/** What was picked for the user stays picked, so that an update does not move the page about. */
const picked = { variable: null, model: null, sensors: new Map() };
let round = 0;
let timer;
let revealed = null;

const named = (list, name) => list.find((one) => one.name === name);

async function load() {
  const service = await view("service");
  if (service && JSON.stringify(service.about) !== JSON.stringify(about)) location.reload();
  if (service?.restoring) return { service };

  const wanted = place();
  const window = named(about.windows, wanted.window) ?? about.windows[0];
  const variable = named(about.variables, wanted.variable) ?? picked.variable ?? about.variables[0];
  const scope = { window: window.name, variable: variable.name };
  const overview = await view("overview", scope);
  const { models, variables_due: due } = overview;
  if (!models.length) return { service, overview };
  if (!wanted.variable && !picked.variable && due.length && !due.includes(variable.name)) {
    picked.variable = named(about.variables, due[0]);
    return load();
  }

  const usual = named(models, picked.model) ?? models.find(({ troubles }) => troubles.length) ?? models[0];
  let model = named(models, wanted.model) ?? usual;
  const detailOf = (sensor) => view("detail", { model: model.name, sensor, ...scope });
  let detail = wanted.sensor && (await detailOf(wanted.sensor));
  if (!wanted.model && detail?.models.length && !detail.models.includes(model.name)) {
    model = named(models, detail.models[0]) ?? model;
    detail = await detailOf(wanted.sensor);
  }
  const sensors = await view("sensors", { model: model.name, ...scope });
  if (!sensors.name.includes(picked.sensors.get(model.name))) picked.sensors.set(model.name, sensors.name[0]);
  picked.model = model.name;
  const sensor = wanted.sensor || (picked.sensors.get(model.name) ?? "");
  detail ||= await detailOf(sensor);

  const scene = { service, overview, window, variable, model, sensors, sensor, detail };
  return { ...scene, timeline: await loadTimeline(scene), scores: await loadScores(scene) };
}

function draw(scene) {
  drawNotices(scene);
  byId("scored").hidden = !scene.model;
  if (!scene.model) return;
  for (const kind of ["variable", "window"]) {
    const choices = about[`${kind}s`];
    const link = ({ name }) =>
      h("a", { href: linkTo({ [kind]: name }), "aria-current": name === scene[kind].name }, capital(name));
    fill(`${kind}s`, choices.map(link));
    byId(`${kind}s`).hidden = choices.length < 2;
  }
  for (const part of [drawModels, drawHorizons, drawTimeline, drawScores, drawSensors]) part(scene);
  if (revealed !== (revealed = place().sensor) && revealed) byId("timeline").scrollIntoView();
}

async function refresh() {
  const [mine, began] = [++round, performance.now()];
  clearTimeout(timer);
  timer = setTimeout(() => drawLostContact("it is slow to answer"), OVERDUE);
  if (place().sensor && place().sensor !== revealed) byId("scores").open = true;
  const [scene, error] = await load().then(
    (loaded) => [loaded],
    (failure) => [null, failure],
  );
  if (mine !== round) return;
  clearTimeout(timer);
  const rest = Math.max(SHORTEST_REST, scene ? REST_A_WORK * (performance.now() - began) : 0);
  if (isLive) timer = setTimeout(() => document.hidden || refresh(), Math.min(rest, 30_000));
  if (scene) draw(scene);
  else drawLostContact(error.message.startsWith("it ") ? error.message : "it does not answer");
}

startTimeline(refresh);
addEventListener("hashchange", refresh);
byId("scores").ontoggle = refresh;
document.onvisibilitychange = () => document.hidden || refresh();
matchMedia("(prefers-color-scheme: dark)").onchange = refresh;
refresh();
