// Where the views come from: the service, or the document itself when it was saved as a file.

import { byId } from "page/dom.js";

const TIMEOUT = 60_000;
const data = JSON.parse(byId("data").textContent);
const saved = new Map(data.views?.map(([name, view]) => [JSON.stringify(name), view]));

export const about = data.about;
export const isLive = !data.views;

/** The service gave no usable answer. Any other error is the page's own. */
export class ContactError extends Error {}

/** When the service last answered anything, on the clock of `performance.now`. */
export let answeredAt = 0;
let generation = 0;

/** Stops asking for the views that are still being worked out. */
export const abandonViews = () => generation++;

/**
 * A file has each view for its own period and zone, so `liveParameters` do not apply to it.
 * A view that it lacks is undefined.
 */
export async function view(name, parameters = {}, liveParameters = {}) {
  if (!isLive) return saved.get(JSON.stringify([name, ...Object.values(parameters)]));
  const query = new URLSearchParams({ ...parameters, ...liveParameters });
  // A relative URL would inherit name:password@ from the address, and fetch refuses those.
  const url = new URL(`page/${name}?${query}`, location.origin + location.pathname);
  const noAnswer = () => Promise.reject(new ContactError("it does not answer"));
  for (const mine = generation; mine === generation;) {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT) }).catch(noAnswer);
    if (response.status === 401) throw new ContactError("it asks for the token; reload the page to give it");
    if (!response.ok) throw new ContactError(`it answered ${response.status} ${response.statusText}`);
    answeredAt = performance.now();
    // 202 says that the work has not ended. It goes on only while someone asks.
    if (response.status !== 202) return response.json().catch(noAnswer);
  }
  throw new ContactError("the view is no longer wanted");
}
