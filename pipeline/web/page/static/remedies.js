// What to do about a mistake or a fault. It is folded away, and its line for the settings can be copied.

import { h, isOnPaper, withCode } from "page/dom.js";
import { capital } from "page/format.js";

/** `advice` has its `corrections`, if there are any, in backticks. */
export function remedy({ advice, corrections }) {
  const [before, after = ""] = corrections ? advice.split(`\`${corrections}\``) : [advice];
  return h(
    "details",
    { class: "remedy", open: isOnPaper() },
    h("summary", null, "What to do"),
    h("p", null, withCode(capital(before))),
    corrections && copyable(corrections),
    h("p", null, withCode(after.replace(/^\.\s*/, ""))),
  );
}

export const copyable = (text) =>
  h("div", { class: "copyable" }, h("pre", null, text), h("button", { type: "button" }, "Copy"));

addEventListener("click", ({ target }) => {
  if (!target.matches(".copyable button")) return;
  getSelection().selectAllChildren(target.previousSibling);
  // `navigator.clipboard` is missing on plain HTTP from another machine.
  if (document.execCommand("copy")) target.textContent = "Copied";
});
