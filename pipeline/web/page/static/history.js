// The parts below the first screen. They can take long to work out, so they load apart from the rest.

import { drawDays } from "page/days.js";
import { drawEpisodes } from "page/episodes.js";
import { drawHours } from "page/hours.js";
import { isGrey } from "page/models.js";
import { queryOf } from "page/period.js";
import { place } from "page/place.js";
import { ContactError, view } from "page/source.js";
import { zone } from "page/time.js";
import { spanOf } from "page/timeline.js";
import { drawVersions, modelsWithVersions } from "page/versions.js";

/** Each part lists its views as [name, parameters, further parameters for the live page]. */
const PARTS = [
  {
    draw: drawDays,
    views: (scene, sensor) =>
      scene.overview.models
        .filter((model) => !isGrey(model, scene))
        .map(({ name }) => ["days", { model: name, sensor }, { zone }]),
  },
  {
    draw: drawHours,
    views: ({ model, period }, sensor) => [
      ["hours", { model: model.name, sensor }, { zone, ...queryOf(spanOf(period)) }],
    ],
  },
  {
    draw: drawVersions,
    views: (scene) => modelsWithVersions(scene).map(({ name }) => ["versions", { model: name }]),
  },
  {
    draw: drawEpisodes,
    views: ({ period }, sensor) => [["episodes", {}, { sensor, ...(!period.name && queryOf(period)) }]],
  },
];
let latest;

const viewsOf = (part, scene) => part.views(scene, place().sensor ?? "");

/** A part is given the answers to its views, or none while they are on their way. */
function drawPart(part, scene) {
  const isCurrent = part.answered === JSON.stringify(viewsOf(part, scene));
  part.draw(scene, ...(isCurrent ? part.answers : [null]));
}

export function drawHistory(scene) {
  latest = scene;
  for (const part of PARTS) drawPart(part, scene);
}

export function loadHistory(scene) {
  for (const part of PARTS) load(part, viewsOf(part, scene));
}

async function load(part, views) {
  const question = JSON.stringify(views);
  if (part.asking === question) return;
  part.asking = question;
  try {
    const answers = [];
    for (const one of views) answers.push(await view(...one));
    if (part.asking !== question) return;
    Object.assign(part, { answered: question, answers });
    drawPart(part, latest);
  } catch (error) {
    // The first screen tells of lost contact, and the next refresh asks again.
    if (!(error instanceof ContactError)) throw error;
  } finally {
    if (part.asking === question) part.asking = null;
  }
}
