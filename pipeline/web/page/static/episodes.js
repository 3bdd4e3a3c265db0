// The episodes of every model, at the open sensor or at all, newest first, each with its explanation.

import { byId, fill, h, isOnPaper } from "page/dom.js";
import { TROUBLES, whole } from "page/format.js";
import { chip, sensorLink } from "page/models.js";
import { periodFrom } from "page/period.js";
import { linkTo, place } from "page/place.js";
import { isLive } from "page/source.js";
import { DAY, during } from "page/time.js";

const [FEW, MOST] = [10, 200];

export function drawEpisodes({ period, overview }, answer) {
  const { total = 0, episodes: given = [], is_partial: isPartial } = answer ?? {};
  const { sensor: open, episodes: wanted } = place();
  // A saved file gives those of all sensors, over its whole period.
  const episodes = given
    .filter(({ start, end }) => period.name || (start < period.end && (end ?? Infinity) > period.start))
    .filter(({ sensor }) => !open || sensor === open);
  const listed = episodes.slice(0, MOST);
  const shown = wanted === "all" || isOnPaper() ? listed : listed.slice(0, FEW);
  const count = episodes.length + (isLive ? total - given.length : 0);
  const item = (episode) => {
    const { model, sensor, variable, start, end, explanation, fault } = episode;
    // The days before it show what is usual.
    const changes = { model, variable, ...periodFrom(start - 2 * DAY, (end ?? overview.now) + DAY / 2) };
    return h(
      "li",
      null,
      sensorLink(sensor, changes, `${model}, ${variable} at ${sensor}`),
      " ",
      h("span", { class: "quiet" }, during(episode)),
      end == null && [" ", h("b", { class: "bad" }, isLive ? "Ongoing" : "Not over at the end")],
      fault && [
        " ",
        chip({ ...TROUBLES[fault], label: `Sensor fault: ${TROUBLES[fault].label.toLowerCase()}` }),
      ],
      h("p", null, explanation),
    );
  };
  byId("episodes").hidden = !episodes.length && !isPartial;
  fill(
    "episodes",
    h("h2", null, "Episodes", open && ` at ${open}`, !period.name && " in this period"),
    h("ul", { class: "episodes" }, shown.map(item)),
    h(
      "p",
      { class: "note" },
      "In an episode, a model's errors at one sensor are well above their own past. ",
      isPartial && "Older history is still being read. ",
      !isLive &&
        given.length < total &&
        `This file has the latest ${whole(given.length)} of ${whole(total)}. `,
      shown.length < count && `These are the latest ${shown.length} of ${whole(count)}. `,
      shown.length < listed.length && h("a", { href: linkTo({ episodes: "all" }) }, "Show more"),
      shown.length === MOST && "Open a sensor or pick a period for the others.",
    ),
  );
}
