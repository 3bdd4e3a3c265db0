// Bias by hour of day and horizon, which shows a model that is too cold at night and right by day.

import { colour, plain, plot } from "page/charts.js";
import { fill, key, legend } from "page/dom.js";
import { absence, label, score, symbol } from "page/format.js";
import { inWords } from "page/period.js";
import { place } from "page/place.js";
import { about, isLive } from "page/source.js";
import { duration } from "page/time.js";
import { spanOf } from "page/timeline.js";

const HOURS = [...Array(24).keys()];
const MOST_TICKS = 6;

const clock = (hour) => `${String(hour).padStart(2, "0")}:00`;

export function drawHours({ model, variable, period }, answer) {
  // `bias` has a row for each band of horizons, and `overall` pools them all.
  const { bands = [], bias = [], overall = [] } = answer?.[variable.name] ?? {};
  const leads = bands.map((ends) => [...new Set(ends)].map((end) => duration(end * model.step)).join("–"));
  const inUnit = (value) => `${score("bias", value)} ${symbol(variable.unit)}`;
  // A bias well within the threshold stays pale, even if it is the largest.
  const limit = bias.flat().reduce((most, value) => Math.max(most, Math.abs(value)), variable.threshold);
  const hours = HOURS.filter((hour) => overall[hour] != null);
  const byBias = hours.toSorted((a, b) => overall[a] - overall[b]);
  const at = (hour) => `${inUnit(overall[hour])} at ${clock(hour)}`;
  const span = inWords(isLive ? spanOf(period) : (about.part ?? about.windows[0]));

  legend(
    "hour-legend",
    hours.length
      ? [
          [key("--low", "swatch"), `too low, ${inUnit(-limit)}`],
          [key("--high", "swatch"), `too high, ${inUnit(limit)}`],
        ]
      : [],
  );
  fill(
    "hour-note",
    hours.length
      ? `${model.name} at ${place().sensor ?? "all sensors"} ${span}. With all horizons pooled, from ${at(byBias[0])} to ${at(byBias.at(-1))}.`
      : absence(answer),
  );
  const heatmap = {
    type: "heatmap",
    x: HOURS,
    z: bias,
    text: bias.map((row, number) =>
      row.map((value, hour) => plain(`${clock(hour)}, ${leads[number]} ahead: ${inUnit(value)}`, 80)),
    ),
    hovertemplate: "%{text}<extra></extra>",
    hoverongaps: false,
    zmin: -limit,
    zmax: limit,
    colorscale: ["--low", "--wash", "--high"].map((name, number) => [number / 2, colour(name)]),
    showscale: false,
  };
  const ticks = [...leads.keys()].filter((number) => number % Math.ceil(leads.length / MOST_TICKS) === 0);
  const visible = hours.length > 0;
  const layout = {
    dragmode: false,
    hovermode: "closest",
    xaxis: { visible, fixedrange: true, tickvals: [0, 6, 12, 18], ticktext: [0, 6, 12, 18].map(clock) },
    yaxis: { visible, showgrid: false, tickvals: ticks, ticktext: ticks.map((number) => leads[number]) },
  };
  const words = (hour) => {
    const values = ticks.map((number) => `${leads[number]} ahead ${score("bias", bias[number][hour])}`);
    return `${label("bias")} ${at(hour)}: ${values.join(", ")}`;
  };
  plot("hour-chart", visible ? [heatmap] : [], layout, {
    stops: () => hours.map((hour) => ({ x: hour, words: () => words(hour) })),
  });
}
