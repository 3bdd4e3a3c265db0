// Times on the page's clock: the reader's zone when live, and the report's zone in a saved file.

import { about } from "page/source.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const zone = about.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;

const UNITS = [
  ["d", DAY],
  ["h", HOUR],
  ["m", MINUTE],
  ["s", 1000],
  ["ms", 1],
];
const formatter = (options, locale = []) => new Intl.DateTimeFormat(locale, { timeZone: zone, ...options });
const OFFSET = formatter({ timeZoneName: "longOffset" }, "en");

export const moment = formatter({ dateStyle: "medium", timeStyle: "short" }).format;
export const date = formatter({ dateStyle: "medium" }).format;
export const timeOfDay = formatter({ timeStyle: "medium" }).format;

/** Either end may be open. */
export function during({ start, end }) {
  if (start == null) return end == null ? "throughout" : `until ${moment(end)}`;
  return end == null ? `since ${moment(start)}` : `from ${moment(start)} to ${moment(end)}`;
}

/** How far the page's clock is ahead of UTC at a time. */
function offsetAt(time) {
  const [, sign, hours = 0, minutes = 0] = OFFSET.format(time).match(/GMT(?:(.)(\d+):(\d+))?/);
  return (sign === "+" ? 1 : -1) * (hours * HOUR + minutes * MINUTE);
}

/** Such as 2027-01-02T08:00:00.000. Plotly and date fields know no zones, so they are given this. */
export const toWall = (time) => new Date(time + offsetAt(time)).toISOString().slice(0, -1);

/** The reverse. It also takes a space for the T, and a text that ends after the day or the hour. */
export function fromWall(text) {
  const asUtc = Date.parse(`${text.replace(" ", "T")}${"T00:00".slice(text.length - 10)}Z`);
  // The offset is that of the answer, so a first guess finds it.
  return Number.isNaN(asUtc) ? NaN : asUtc - offsetAt(asUtc - offsetAt(asUtc));
}

/** Such as 45m, 36h or 3d 4h. */
export function duration(length) {
  const parts = [];
  for (const [unit, size] of UNITS.slice(length > 72 * HOUR ? 0 : 1)) {
    if (length >= size) parts.push(Math.floor(length / size) + unit);
    length %= size;
  }
  return parts.join(" ") || "0";
}
