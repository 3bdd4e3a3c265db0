// Where the views come from: the service, or the document itself when it was saved as a file.

import { byId } from "page/dom.js";

const PATIENCE = 60_000;
const data = JSON.parse(byId("data").textContent);
const saved = new Map(data.views?.map(([name, view]) => [JSON.stringify(name), view]));

export const about = data.about;
export const isLive = !data.views;

/** A file has each series whole, so `range` does not apply to it; a view that it lacks is undefined. */
export async function view(name, parameters = {}, range = {}) {
  if (!isLive) return saved.get(JSON.stringify([name, ...Object.values(parameters)]));
  const query = new URLSearchParams({ ...parameters, ...range });
  const response = await fetch(`page/${name}?${query}`, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw new Error(`it answered ${response.status} ${response.statusText}`);
  return response.json();
}
