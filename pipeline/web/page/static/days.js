// Error and skill by day over the whole history, with deployments, episodes and excluded spans marked.

import { colour, plain, plot, valueAxis } from "page/charts.js";
import { fill, key, legend } from "page/dom.js";
import { absence, label, labelled, symbol } from "page/format.js";
import { colourOf, isGrey, modelLegend } from "page/models.js";
import { endsOf } from "page/period.js";
import { place } from "page/place.js";
import { exclusionNotes, overlapping, spanLegend } from "page/spans.js";
import { date, toWall } from "page/time.js";
import { dragHint, onAxis, onZoom, timeLayout } from "page/time_axis.js";

const middle = ({ start, end }) => (start + end) / 2;

/** There is an answer for each model that has a colour. */
export function drawDays(scene, ...answers) {
  const { overview, variable, period } = scene;
  const models = overview.models.filter((model) => !isGrey(model, scene));
  const series = models.map((model, at) => ({ model, days: answers[at]?.[variable.name].days ?? [] }));
  const own = answers[models.indexOf(scene.model)];
  const days = series.flatMap((one) => one.days).sort((a, b) => a.start - b.start);
  const ends = [days[0]?.start, days.at(-1)?.end];
  const spans = days.length ? overlapping(own?.[variable.name].spans ?? [], ends) : [];
  const unit = symbol(variable.unit);

  fill("days-title", `Error and skill by day at ${place().sensor ?? "all sensors"}`);
  legend("day-legend", [
    ...modelLegend(models, scene),
    ...spanLegend(spans),
    !period.name && [key("--accent", "bar"), "chosen period"],
  ]);
  const whose = models.length > 1 ? [`Deployments and episodes are marked for ${scene.model.name}.`] : [];
  const notes = [...whose, ...exclusionNotes(spans), dragHint()];
  fill("day-note", days.length ? notes.join(" ") : absence(answers[0] === null ? null : own));

  const line = ({ model, days: ownDays }, name, yaxis) => {
    // A day without pairs breaks the line.
    const points = ownDays.flatMap((day, at) =>
      at && ownDays[at - 1].end < day.start ? [{ ...day, [name]: null }, day] : day,
    );
    return {
      name: plain(model.name),
      x: points.map((day) => toWall(middle(day))),
      y: points.map((day) => day[name]),
      text: points.map((day) => `${labelled("mae", day.mae)}, ${labelled("skill", day.skill)}`),
      hovertemplate: "%{text}",
      yaxis,
      mode: "lines+markers",
      marker: { size: points.length > 60 ? 2 : 4 },
      line: { color: colour(colourOf(model, scene)), width: 1.6 },
    };
  };
  const layout = timeLayout("day-chart", ends, spans, scene.model.versions);
  layout.xaxis = { ...layout.xaxis, anchor: "y2", hoverformat: "%a %e %b %Y" };
  if (days.length && !period.name) layout.shapes.push(periodBar(endsOf(period, overview)));
  const title = (text) => ({ text, font: { size: 12 }, standoff: 4 });
  const visible = days.length > 0;
  layout.yaxis = {
    visible,
    domain: [0.46, 1],
    title: title(label("mae")),
    ticksuffix: ` ${plain(unit)}`,
    rangemode: "tozero",
    nticks: 5,
  };
  layout.yaxis2 = valueAxis({
    visible,
    domain: [0, 0.34],
    title: title(label("skill")),
    // Skill has no lower bound, and one day of a stuck sensor would flatten all the others.
    range: days.some(({ skill }) => skill < -1) ? [-1, 1] : undefined,
    zeroline: true,
    rangemode: "tozero",
    nticks: 4,
  });

  const words = (start) => {
    const values = series.flatMap(({ model, days: ownDays }) => {
      const day = ownDays.find((one) => one.start === start);
      return day ? `${model.name} ${labelled("mae", day.mae)} ${unit}, ${labelled("skill", day.skill)}` : [];
    });
    return `${date(start)}: ${values.join("; ")}`;
  };
  const distinct = [...new Map(days.map((day) => [day.start, day])).values()];
  plot(
    "day-chart",
    series.flatMap((one) => [line(one, "mae", "y"), line(one, "skill", "y2")]),
    layout,
    {
      onZoom,
      stops: () => distinct.map((day) => ({ x: onAxis(middle(day)), words: () => words(day.start) })),
    },
  );
}

const periodBar = ([start, end]) => ({
  x0: toWall(start),
  x1: toWall(end),
  yref: "paper",
  y0: 0.39,
  y1: 0.41,
  fillcolor: colour("--accent"),
  line: { width: 1, color: colour("--accent") },
});
