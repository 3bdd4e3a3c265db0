// Whether what is shown is live. It stays at the top of the screen, however far the page is scrolled.

import { libraryHasFailed } from "page/charts.js";
import { byId, fill } from "page/dom.js";
import { notice } from "page/notices.js";
import { ContactError, isLive } from "page/source.js";
import { moment, timeOfDay } from "page/time.js";

let heardAt = null;

function show(tone, state, ...notices) {
  byId("contact").className = `state ${tone}`;
  fill("contact", state);
  fill("contact-notice", notices);
}

export function drawContact({ service, overview, receivedAt }) {
  heardAt = receivedAt;
  document.body.classList.toggle("stale", !overview);
  if (service?.problem) {
    const title = `Nothing new has been scored since ${moment(service.problem_since)}:`;
    show("warn", "Not receiving", notice(overview ? "bad" : "idle", title, `${service.problem}.`));
  } else if (libraryHasFailed()) show("warn", "No charts");
  else if (isLive) show("good", `Live · ${timeOfDay(heardAt)}`);
  else show("idle", "Saved report");
}

/** The figures on the screen are still those of the view before. */
export function drawBusy() {
  document.body.classList.add("stale");
  show("idle", "Calculating…");
}

export function drawFailure(error) {
  const age = heardAt ? `The figures below are from ${moment(heardAt)}, and are not live.` : "";
  const [state, title] =
    error instanceof ContactError
      ? ["No contact", "Lost contact with the monitor"]
      : ["Not drawn", "The page could not draw this view"];
  document.body.classList.add("stale");
  document.title = `${state} · Forecast monitor`;
  show("bad", state, notice("bad", title, `(${error.message}). ${age}`, isLive && " Trying again."));
}
