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

/** Changes only what differs, so that focus, selection and scrolling survive an update. */
export function fill(id, ...children) {
  patch(byId(id), h("div", null, children));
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
