// A challenger against the champion: the verdicts in words, and as a strip along the axis of horizons.

import { colour } from "page/charts.js";
import { h } from "page/dom.js";
import { capital, labelled, score } from "page/format.js";
import { about } from "page/source.js";
import { duration } from "page/time.js";

const MOST_RANGES = 6;
const VERDICTS = {
  better: { tone: "good", words: "better", link: "than" },
  worse: { tone: "warn", words: "worse", link: "than" },
  no_difference: { tone: "idle", words: "no clear difference", link: "from" },
  too_early: { tone: "idle", words: "too early to tell", link: "against" },
};

const errors = ({ mae, champion_mae: theirs }) => `${labelled("mae", mae)} against ${score("mae", theirs)}`;

/** Such as: Better than seasonal: MAE 1.20 against 1.50, 20% lower. */
export function overallVerdict(comparison) {
  const { tone, words, link } = VERDICTS[comparison.verdict];
  const change = comparison.mae / comparison.champion_mae - 1;
  const percent = Math.abs(100 * change).toFixed(Math.abs(change) < 0.1 ? 1 : 0);
  const size =
    Number(percent) > 0 && Number.isFinite(change) && `, ${percent}% ${change < 0 ? "lower" : "higher"}`;
  return [
    h("b", { class: tone }, `${capital(words)} ${link} ${about.champion}`),
    comparison.verdict === "no_difference" && comparison.is_period_short && " in so short a period",
    `: ${errors(comparison)}`,
    size,
  ];
}

export function verdictAt(comparison, lead) {
  const step = comparison?.by_horizon.find((one) => one.lead === lead);
  return step ? ` (${VERDICTS[step.verdict].words} ${VERDICTS[step.verdict].link} ${about.champion})` : "";
}

/** Neighbouring horizons with the same verdict, as lists. */
function runs(steps) {
  const found = [];
  steps.forEach((step, at) =>
    step.verdict === steps[at - 1]?.verdict ? found.at(-1).push(step) : found.push([step]),
  );
  return found;
}

export function verdictRanges({ name, comparison }) {
  const range = (run) => [...new Set([run[0], run.at(-1)])].map(({ lead }) => duration(lead)).join("–");
  const parts = Object.entries(VERDICTS).map(([verdict, { tone, words }]) => {
    const own = runs(comparison.by_horizon).filter((run) => run[0].verdict === verdict);
    if (!own.length) return null;
    const steps = own.flat();
    const mean = (key) => steps.reduce((sum, step) => sum + step[key], 0) / steps.length;
    const more = own.length > MOST_RANGES ? ` and ${own.length - MOST_RANGES} more` : "";
    const size = errors({ mae: mean("mae"), champion_mae: mean("champion_mae") });
    return [
      h("b", { class: tone }, words),
      ` at ${own.slice(0, MOST_RANGES).map(range).join(", ")}${more} (${size})`,
    ];
  });
  return h(
    "p",
    { class: "verdicts" },
    `${name} against ${about.champion}: `,
    parts.filter(Boolean).flatMap((part, at) => [at > 0 && "; ", part]),
  );
}

/** Shapes in the chart itself, so each lies under its own horizons. `unit` is the length of 1 on the axis. */
export const verdictStrip = ({ step, comparison }, unit) =>
  runs(comparison.by_horizon).map((run) => {
    const { tone } = VERDICTS[run[0].verdict];
    return {
      x0: (run[0].lead - step / 2) / unit,
      x1: (run.at(-1).lead + step / 2) / unit,
      yref: "paper",
      ysizemode: "pixel",
      yanchor: 0,
      y0: -8,
      y1: -2,
      fillcolor: colour(tone === "idle" ? "--other" : `--${tone}`),
      line: { width: 0 },
    };
  });
