// Builds and updates elements. Text only ever becomes text nodes, so a name cannot be markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An attribute or child that is null or false is left out. */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** What a link or button stands for, wherever an update puts it. */
const identity = (element) => element.dataset.key ?? element.textContent;

/** Changes only what differs, so that focus, selection and scrolling survive an update. */
export function fill(id, ...children) {
  const [parent, focused] = [byId(id), document.activeElement];
  const wanted = focused !== parent && parent.contains(focused) ? identity(focused) : null;
  patch(parent, h("div", null, children));
  if (wanted === null || (focused.isConnected && identity(focused) === wanted)) return;
  // The focused element now stands for something else, which Enter must not open.
  const same = [...parent.querySelectorAll(focused.tagName)].find((other) => identity(other) === wanted);
  if (!same) parent.tabIndex = -1;
  (same ?? parent).focus({ preventScroll: true });
}

function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, index) => {
    const held = old.childNodes[index];
    if (!held) old.append(node);
    else if (held.isEqualNode(node)) return;
    else if (held.nodeName !== node.nodeName || node.nodeType === Node.TEXT_NODE) held.replaceWith(node);
    else {
      // What the user has unfolded stays so.
      if (held.open) node.open = true;
      for (const name of held.getAttributeNames()) if (!node.hasAttribute(name)) held.removeAttribute(name);
      for (const { name, value } of node.attributes) held.setAttribute(name, value);
      patch(held, node);
    }
  });
}

/** `options` are [value, label] pairs. */
export function fillSelect(id, options, chosen) {
  fill(
    id,
    options.map(([value, label]) => h("option", { value }, label)),
  );
  const select = byId(id);
  if (select.value !== String(chosen)) select.value = chosen;
  select.hidden = !options.length;
}

export const joined = (parts, separator) =>
  present(parts).map((part, index) => [index > 0 && separator, part]);

export const key = (colour, kind = "") => h("i", { class: `key ${kind}`, style: `--key: var(${colour})` });

export const legend = (id, entries) =>
  fill(
    id,
    entries.map((entry) => entry && h("span", null, entry)),
  );

/** Our own text, in which `backticks` mark code. A user's text may hold backticks, and must not come here. */
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", null, part) : part));

/** A table's head and body. Each row is a list of cells, the first of which names it. */
export function table(headings, rows) {
  const cell = (tag, content, attributes) =>
    content?.matches?.("th, td") ? content : h(tag, attributes, content);
  const row = ([name, ...cells]) =>
    h(
      "tr",
      null,
      cell("th", name, { scope: "row" }),
      cells.map((content) => cell("td", content)),
    );
  const head = h(
    "tr",
    null,
    headings.map((heading) => cell("th", heading)),
  );
  return [h("thead", null, head), h("tbody", null, rows.map(row))];
}

/** True while the page is drawn for paper, where nothing scrolls or turns. */
export const isOnPaper = () => document.documentElement.classList.contains("paper");
