// Numbers, names and troubles in words.

import { about } from "page/source.js";

// Two decimals would hide the errors of a variable with so small a threshold.
const HAS_FINE_UNIT = about.variables.some(({ threshold }) => threshold < 0.2);
const ROUNDING_NOISE = 1e-9;
const SYMBOLS = { celsius: "°C", fahrenheit: "°F", kelvin: "K", percent: "%" };

/** The tone, label and hint of each condition, and of each state of a model. */
export const TROUBLES = about.wording;

export const symbol = (unit) => SYMBOLS[unit] ?? unit;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const whole = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const isShare = (name) => about.scores[name].style === "percent";
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export const label = (name) => capital(about.scores[name]?.label ?? name).replace("R2", "R²");

/** Such as: MAE 0.25. */
export const labelled = (name, value) => `${about.scores[name].label} ${score(name, value)}`;

export function score(name, value, style = about.scores[name].style) {
  if (value == null) return "–";
  const { digits, unit_power: hasUnit } = about.scores[name];
  if (style === "percent") return `${(100 * value).toFixed(digits)}%`;
  const size = Math.abs(value) < ROUNDING_NOISE ? 0 : Math.abs(value);
  // Small errors must differ from each other. A small bias is as good as none, unless the unit is fine.
  const needsDigits = style === "signed" ? hasUnit && HAS_FINE_UNIT : value > 0;
  let text = size.toFixed(size < 1000 ? digits : 0);
  if (digits === 0) text = whole(Math.round(size));
  else if (size >= 1e5) text = size.toExponential(1);
  else if (needsDigits && size > 0 && size < 10 ** (1 - digits)) text = size.toPrecision(2);
  if (Number(text) === 0) return text;
  return (value < 0 ? "−" : style === "signed" ? "+" : "") + text;
}

/** Cuts out the middle, since long names often differ only at the end. */
export function shortened(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const head = Math.floor(most / 3);
  return [...letters.slice(0, head), "…", ...letters.slice(head + 1 - most)].join("");
}

/** Why a chart is empty: its view is on its way (null), not in this file (undefined), or without pairs. */
export function absence(view) {
  if (view === null) return "Calculating…";
  return view
    ? "There are no pairs to draw."
    : "To stay small, this file has this chart for the worst sensors only.";
}
