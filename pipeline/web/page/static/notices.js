// All that is not a score: likely mistakes, first steps and dropped values.

import { byId, fill, h, isOnPaper, withCode } from "page/dom.js";
import { capital, counted, whole } from "page/format.js";
import { linkTo, place } from "page/place.js";
import { copyable, remedy } from "page/remedies.js";
import { about, isLive } from "page/source.js";
import { moment } from "page/time.js";

const FEW_DIAGNOSES = 3;

export const notice = (tone, title, ...text) =>
  h("div", { class: `notice ${tone}` }, h("b", null, title), " ", text);

export function drawNotices({ service, overview }) {
  const { model, notices } = place();
  const most = notices === "all" || isOnPaper() ? Infinity : FEW_DIAGNOSES;
  const diagnoses = overview?.diagnoses ?? [];
  fill(
    "notices",
    overview &&
      !overview.diagnoses &&
      notice("idle", "No alarms yet:", "the stored history is still being read."),
    diagnoses.slice(0, most).map((one) => notice("warn", "Check the set-up:", one.seen, remedy(one))),
    about.warnings?.map((text) => notice("warn", "Check the files:", `${capital(text)}.`)),
    diagnoses.length > most &&
      notice("warn", "There is more to check.", h("a", { href: linkTo({ notices: "all" }) }, "Show it")),
    about.champion &&
      overview?.models.length > 1 &&
      overview.models.every(({ name }) => name !== about.champion) &&
      notice("idle", "Nothing is compared:", `the champion, “${about.champion}”, has no forecasts.`),
    model &&
      overview?.models.every(({ name }) => name !== model) &&
      notice("idle", `No model is called “${model}”.`),
  );
  byId("links").hidden = !isLive;
  byId("welcome").hidden = !overview || overview.models.length > 0;
  if (!byId("welcome").hidden) fill("welcome", welcome(overview, service));
  const hasDetails = isLive ? service.messages || service.dropped.length : about.remark_count;
  byId("dropped").hidden = !overview || !hasDetails;
  fill("dropped", isLive ? dropped(service) : remarks());
}

function welcome({ sensors, first_sensors: names }, { messages }) {
  const { reading, pair } = about.commands;
  const heard = sensors
    ? `There are readings from ${counted(sensors, "sensor")}: ${names.join(", ")}${sensors > names.length ? " and more" : ""}.`
    : messages
      ? `${counted(messages, "message")} came, but held nothing to score.`
      : "No message has come yet.";
  return [
    h("h1", null, sensors ? "Waiting for the first forecast" : "Waiting for data"),
    h("p", { class: "quiet" }, `${heard} This page updates itself.`),
    h("h3", null, `Topics subscribed to at ${about.broker}`),
    h(
      "ul",
      null,
      about.topics.map((topic) => h("li", null, h("code", null, topic))),
    ),
    reading && [h("h3", null, "Try a reading"), copyable(reading)],
    pair && [h("h3", null, "Or a forecast, and the reading that scores it"), copyable(pair)],
    h(
      "p",
      { class: "note" },
      withCode("`forecast-monitor inspect` tells what your broker's messages would be read as."),
    ),
  ];
}

function dropped({ dropped: drops, messages }) {
  const item = ({ count, kind, reason, remedy, topic, detail, time }) =>
    h(
      "li",
      null,
      h("b", null, whole(count)),
      h("span", null, h("b", null, capital(reason.replaceAll("_", " "))), ` in ${kind}s: `, withCode(remedy)),
      h("span", { class: "note" }, `Last on ${topic}, ${moment(time)}${detail && `: ${detail}`}`),
    );
  const scope = `${counted(messages, "message")} since the monitor started`;
  return [
    h("h2", null, "Dropped values"),
    h("p", { class: "quiet" }, drops.length ? `From ${scope}.` : `None, in ${scope}.`),
    h("ul", { class: "drops" }, drops.map(item)),
  ];
}

function remarks() {
  const unlisted = about.remark_count - about.remarks.length;
  const lines = [...about.remarks, unlisted > 0 && `and ${whole(unlisted)} more`];
  return [
    h("h2", null, "How the files were read, and what was dropped"),
    h(
      "ul",
      { class: "facts" },
      lines.map((line) => line && h("li", null, line)),
    ),
  ];
}
