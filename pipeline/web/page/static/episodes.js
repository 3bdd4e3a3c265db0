// The episodes of every model, newest first, each with its explanation.

import { byId, fill, h, isOnPaper } from "page/dom.js";
import { counted, whole } from "page/format.js";
import { sensorLink } from "page/models.js";
import { periodFrom } from "page/period.js";
import { linkTo, place } from "page/place.js";
import { DAY, during } from "page/time.js";

const FEW = 10;

export function drawEpisodes({ period, overview }, answer) {
  const { total = 0, episodes: given = [], is_partial: isPartial } = answer ?? {};
  // A saved file gives those of its whole period.
  const episodes = given.filter(
    ({ start, end }) => period.name || (start < period.end && (end ?? Infinity) > period.start),
  );
  const shown = place().episodes === "all" || isOnPaper() ? episodes : episodes.slice(0, FEW);
  const item = (episode) => {
    const { model, sensor, variable, start, end, explanation } = episode;
    // The days before it show what is usual.
    const changes = { model, variable, ...periodFrom(start - 2 * DAY, (end ?? overview.now) + DAY / 2) };
    return h(
      "li",
      null,
      sensorLink(sensor, changes, `${model}, ${variable} at ${sensor}`),
      " ",
      h("span", { class: "quiet" }, during(episode)),
      end == null && [" ", h("b", { class: "bad" }, "Ongoing")],
      explanation && h("p", null, explanation),
    );
  };
  byId("episodes").hidden = !episodes.length && !isPartial;
  fill(
    "episodes",
    h("h2", null, period.name ? "Episodes" : "Episodes in this period"),
    h("ul", { class: "episodes" }, shown.map(item)),
    h(
      "p",
      { class: "note" },
      "In an episode, a model's errors at one sensor are well above their own past. ",
      isPartial && "Older history is still being read. ",
      given.length < total && `Of ${counted(total, "episode")}, the latest ${given.length} are here. `,
      shown.length < episodes.length &&
        h("a", { href: linkTo({ episodes: "all" }) }, `Show all ${whole(episodes.length)}`),
    ),
  );
}
