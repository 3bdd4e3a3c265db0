// Numbers, times and troubles in words.

import { about } from "page/source.js";

// Two decimals would hide the errors of a variable with so small a threshold.
const HAS_FINE_UNIT = about.variables.some(({ threshold }) => threshold < 0.2);
const SYMBOLS = { celsius: "°C", fahrenheit: "°F", kelvin: "K", percent: "%" };
const SHARES = ["accuracy", "coverage", "nominal_coverage"];
const COUNTS = ["pairs", "due", "nonfinite"];
const SIGNED = ["bias", "skill", "daily_skill"];
const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
  ["ms", 1],
];
const LABELS = {
  r2: "R²",
  adjusted_r2: "Adjusted R²",
  nominal_coverage: "Claimed coverage",
  nonfinite: "Not finite",
};
const INITIALS = ["mae", "mse", "rmse", "rrmse", "rmsle", "aic", "bic"];

/** In order of weight: a model's state is the first that it has. */
export const TROUBLES = {
  degraded: { tone: "bad", label: "Degraded", hint: "Errors are well above their own past." },
  nonfinite: { tone: "bad", label: "Not finite", hint: "Some forecasts are NaN or infinite." },
  below_floor: { tone: "bad", label: "Below floor", hint: "Accuracy is under the floor in the settings." },
  forecaster_silent: { tone: "warn", label: "Forecasts overdue", hint: "They come later than usual." },
  not_pairing: { tone: "warn", label: "Not pairing", hint: "Forecasts are due, but find no reading." },
  sensor_silent: { tone: "warn", label: "Sensor silent", hint: "Its readings are overdue." },
  stuck: { tone: "warn", label: "Stuck", hint: "The sensor repeats one value." },
  out_of_range: { tone: "warn", label: "Out of range", hint: "The sensor sends impossible values." },
  spiking: { tone: "warn", label: "Spiking", hint: "Single readings leap and return." },
  clock_skew: { tone: "warn", label: "Clock skewed", hint: "The sensor's stamps miss their arrival." },
};

export const symbol = (unit) => SYMBOLS[unit] ?? unit;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const whole = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const isShare = (name) => SHARES.includes(name);
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export const label = (name) =>
  LABELS[name] ?? (INITIALS.includes(name) ? name.toUpperCase() : capital(name.replaceAll("_", " ")));

export function score(name, value) {
  if (value == null) return "–";
  if (COUNTS.includes(name)) return whole(value);
  if (isShare(name)) return `${(100 * value).toFixed(1)}%`;
  const size = Math.abs(value);
  const sign = value < 0 ? "−" : value > 0 && SIGNED.includes(name) ? "+" : "";
  if (size >= 1e5) return sign + size.toExponential(1);
  if (HAS_FINE_UNIT && size > 0 && size < 0.1) return sign + size.toPrecision(2);
  return sign + size.toFixed(size < 1000 ? 2 : 0);
}

/** Such as 45m, 36h or 3d 4h. */
export function duration(length) {
  const parts = [];
  for (const [unit, size] of UNITS.slice(length > 72 * 3_600_000 ? 0 : 1)) {
    if (length >= size) parts.push(Math.floor(length / size) + unit);
    length %= size;
  }
  return parts.join(" ") || "0";
}

export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const timeOfDay = (time) => new Date(time).toLocaleTimeString();
