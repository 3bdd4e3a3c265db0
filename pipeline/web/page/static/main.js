// Loads a scene, which is all that the page shows at one moment, draws it, and does so again.

import { drawBusy, drawContact, drawFailure } from "page/contact.js";
import { byId, fill, h } from "page/dom.js";
import { drawEvents } from "page/events.js";
import { capital } from "page/format.js";
import { drawHistory, loadHistory } from "page/history.js";
import { drawHorizons } from "page/horizons.js";
import { byUrgency, drawModels } from "page/models.js";
import { drawNotices } from "page/notices.js";
import { chosenPeriod, drawPeriod, queryOf } from "page/period.js";
import { amend, linkTo, place } from "page/place.js";
import { forPeriod } from "page/saved.js";
import { drawScores, loadScores } from "page/scores.js";
import { drawSensors, startSensors } from "page/sensors.js";
import { ContactError, abandonViews, about, answeredAt, isLive, view } from "page/source.js";
import { zone } from "page/time.js";
import { drawTimeline, loadTimeline } from "page/timeline.js";

const [SHORTEST_PAUSE, LONGEST_PAUSE] = [2000, 30_000];
const PAUSE_PER_LOAD_TIME = 5; // So that an open page takes only a small share of a large monitor's time.
const OVERDUE = 8000;

let latestRefresh = 0;
let timer;
let shown;
let shouldReveal = Boolean(place().sensor);

const named = (list, name) => list.find((one) => one.name === name);

/** Whatever the address leaves open is picked here, and listed in `picked`. */
async function load() {
  const service = await view("service");
  if (service && JSON.stringify(service.about) !== JSON.stringify(about)) location.reload();
  if (service?.restoring) return { service };

  const wanted = place();
  const period = chosenPeriod();
  const ask = (name, parameters) => view(name, { ...parameters, variable: variable.name }, queryOf(period));
  let variable = named(about.variables, wanted.variable) ?? about.variables[0];
  let overview = await ask("overview");
  if (!overview.models.length) return { service, overview };
  const due = overview.variables_due;
  if (!wanted.variable && due.length && !due.includes(variable.name)) {
    variable = named(about.variables, due[0]);
    overview = await ask("overview");
  }

  if (!isLive) overview = await forPeriod(overview, variable, period);
  const { models } = overview;
  let model = named(models, wanted.model) ?? byUrgency(models)[0];
  const detailOf = (sensor) => ask("detail", { model: model.name, sensor });
  let detail = wanted.sensor && (await detailOf(wanted.sensor));
  if (!wanted.model && detail?.models.length && !detail.models.includes(model.name)) {
    model = named(models, detail.models[0]) ?? model;
    detail = await detailOf(wanted.sensor);
  }
  const sensors = await ask("sensors", { model: model.name });
  // Until the user opens a sensor, the chart shows an example: the worst one.
  const example = sensors.name.includes(wanted.example) ? wanted.example : (sensors.name[0] ?? "");
  const sensor = wanted.sensor ?? example;
  detail ||= await detailOf(sensor);

  const picked = {
    model: wanted.model ?? model.name,
    variable: due.length ? variable.name : wanted.variable,
    example: wanted.sensor ? null : example,
  };
  const scene = { service, overview, period, variable, model, sensors, sensor, detail, picked };
  return { ...scene, timeline: await loadTimeline(scene), scores: await loadScores(scene) };
}

function draw(scene) {
  document.title = "Forecast monitor";
  drawContact(scene);
  drawNotices(scene);
  byId("scored").hidden = !scene.model;
  if (!scene.model) return;
  const link = ({ name }) =>
    h("a", { href: linkTo({ variable: name }), "aria-current": name === scene.variable.name }, capital(name));
  fill("variables", about.variables.map(link));
  byId("variables").hidden = about.variables.length < 2;
  for (const part of [
    drawPeriod,
    drawModels,
    drawHorizons,
    drawTimeline,
    drawHistory,
    drawEvents,
    drawScores,
    drawSensors,
  ])
    part(scene);
}

const redraw = () => shown && !document.body.classList.contains("stale") && draw(shown);

async function refresh(isNewView) {
  if (isNewView) abandonViews();
  const [mine, began] = [++latestRefresh, performance.now()];
  clearTimeout(timer);
  timer = setInterval(() => {
    const silence = performance.now() - Math.max(answeredAt, began);
    if (silence > OVERDUE) drawFailure(new ContactError("it is slow to answer"));
    else if (isNewView) drawBusy();
  }, 1000);
  let pause = SHORTEST_PAUSE;
  try {
    const scene = await load();
    if (mine !== latestRefresh) return;
    pause = Math.max(pause, PAUSE_PER_LOAD_TIME * (performance.now() - began));
    // Once in the address, what was picked stays: an update does not move the page about, and a link is exact.
    if (scene.picked) amend(scene.picked);
    draw((shown = { ...scene, receivedAt: Date.now() }));
    if (scene.model) loadHistory(scene);
    if (scene.model && shouldReveal) reveal();
  } catch (error) {
    if (mine !== latestRefresh) return;
    drawFailure(error);
    if (!(error instanceof ContactError)) console.error(error);
  }
  clearTimeout(timer);
  if (isLive) timer = setTimeout(() => document.hidden || refresh(), Math.min(pause, LONGEST_PAUSE));
}

function reveal() {
  shouldReveal = false;
  byId("timeline").scrollIntoView();
  byId("time-chart").focus({ preventScroll: true });
}

function setPaper(isOnPaper) {
  document.documentElement.classList.toggle("paper", isOnPaper);
  redraw();
}

document.onclick = ({ target, ctrlKey, metaKey, shiftKey }) => {
  const link = target.closest("a.opens");
  if (!link || ctrlKey || metaKey || shiftKey) return;
  // A link to the present place changes nothing, so nothing would load.
  if (link.hash === location.hash) setTimeout(reveal);
  else shouldReveal = true;
};
addEventListener("hashchange", () => refresh(true));
addEventListener("beforeprint", () => setPaper(true));
addEventListener("afterprint", () => setPaper(false));
document.onvisibilitychange = () => document.hidden || refresh();
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
fill("zone", `Times in ${zone}`);
startSensors(redraw);
refresh(true);
