// The spans that the charts shade, in words: episodes, sensor faults and excluded data.

import { key } from "page/dom.js";
import { TROUBLES, counted } from "page/format.js";
import { during } from "page/time.js";

const MOST_NOTES = 3;
const EXCLUDED = { tone: "quiet", label: "Excluded" };

export const isExcluded = ({ kind }) => kind === "excluded";
export const kindOf = (span) => (isExcluded(span) ? EXCLUDED : TROUBLES[span.kind]);

export const overlapping = (spans, [start, end]) =>
  spans.filter((span) => (span.start ?? start) <= end && (span.end ?? end) >= start);

export const spanLegend = (spans) =>
  [...new Set(spans.map(kindOf))].map(({ tone, label }) => [key(`--${tone}`, "area"), label.toLowerCase()]);

export function spanNote(span) {
  const where = span.sensor ? ` at ${span.sensor}` : "";
  const detail = span.detail && `: ${span.detail.replace(/\.$/, "")}`;
  return `${kindOf(span).label}${where} ${during(span)}${detail}.`;
}

export function exclusionNotes(spans) {
  const excluded = spans.filter(isExcluded).sort((a, b) => a.start - b.start);
  const notes = excluded.slice(-MOST_NOTES).map(spanNote);
  const unlisted = excluded.length - notes.length;
  if (unlisted) notes.push(`For ${counted(unlisted, "earlier span")}, open the sensor and pick the period.`);
  return notes;
}
