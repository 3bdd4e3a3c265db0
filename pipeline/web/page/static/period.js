// The period that the scores cover: a preset that ends now, or two times from the date fields or a zoom.

import { byId, fill, h } from "page/dom.js";
import { capital } from "page/format.js";
import { go, linkTo, place } from "page/place.js";
import { about } from "page/source.js";
import { DAY, during, fromWall, toWall } from "page/time.js";

const LAST_TIME = Date.parse("9999-01-01T00:00Z");
const form = byId("dates");
let shownInFields;

const isTime = (time) => time >= 0 && time <= LAST_TIME;
const toAddress = (time) => new Date(time).toISOString().replace(/(:00)?\.000Z/, "Z");

/** The changes to the place that choose the times from `start` up to, but not including, `end`. */
export const periodFrom = (start, end) => ({ from: toAddress(Math.max(start, 0)), to: toAddress(end) });
export const NO_DATES = { from: null, to: null };

/** A preset has a `name` and, unless it is all data, a `length`. Otherwise there are `start` and `end`. */
export function chosenPeriod() {
  const { window, from, to } = place();
  const [start, end] = [from ? Date.parse(from) : 0, to ? Date.parse(to) : LAST_TIME];
  if ((from || to) && isTime(start) && isTime(end) && start < end) return { start, end };
  return about.windows.find(({ name }) => name === window) ?? about.windows[0];
}

export const queryOf = ({ name, start, end }) => (name ? { window: name } : { start, end });

export function inWords({ name, length, start, end }) {
  if (name) return length ? `over the last ${name}` : "over all data";
  return during({ start: start || null, end: end === LAST_TIME ? null : end });
}

/** The two ends as times, given the present and the time of the oldest data. */
export function endsOf({ name, length, start, end }, { now, first }) {
  if (name) return [length ? now - length : (first ?? now), now];
  return [start || Math.min(first ?? 0, end), end === LAST_TIME ? Math.max(now, start) : end];
}

export function drawPeriod({ period, overview }) {
  const preset = ({ name }) =>
    h(
      "a",
      { href: linkTo({ window: name, ...NO_DATES }), "aria-current": name === period.name },
      capital(name),
    );
  fill("windows", about.windows.map(preset));
  byId("open-dates").classList.toggle("current", !period.name);
  // An update must not write over what is being typed.
  if (shownInFields === JSON.stringify(period) && !form.hidden) return;
  shownInFields = JSON.stringify(period);
  const [start, end] = endsOf(period, overview);
  const clock = (time) => (period.name ? "" : toWall(time).slice(11, 16).replace("00:00", ""));
  [form.fromDay.value, form.fromTime.value] = [toWall(start).slice(0, 10), clock(start)];
  [form.toDay.value, form.toTime.value] = [toWall(clock(end) ? end : end - 1).slice(0, 10), clock(end)];
}

byId("open-dates").onclick = ({ target }) => {
  form.hidden = !form.hidden;
  target.setAttribute("aria-expanded", !form.hidden);
  if (!form.hidden) form.fromDay.focus();
};

form.oninput = () => fill("dates-error");

form.onsubmit = (event) => {
  event.preventDefault();
  const { fromDay, fromTime, toDay, toTime } = form;
  const start = fromWall(`${fromDay.value}T${fromTime.value || "00:00"}`);
  // Without a time, the last day is included.
  const nextDay = new Date(toDay.valueAsNumber + DAY).toISOString().slice(0, 10);
  const end = fromWall(toTime.value ? `${toDay.value}T${toTime.value}` : nextDay);
  if (start < end) go(periodFrom(start, end));
  else fill("dates-error", "The period must end after it starts.");
};
