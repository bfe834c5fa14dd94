// Makes and updates elements. Whatever the server says becomes a text node here, and never markup.

/** Characters that would reorder a line or hide in it. */
const ACTIVE = /[\0-\x08\n-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb\u{e0000}-\u{e007f}]/gu;
const MAX_TEXT = 2000;

export const byId = (id) => document.getElementById(id);

export function inert(value) {
  const text = String(value);
  const cut = text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT)}…` : text;
  return cut.replace(ACTIVE, (it) => (it === "\n" ? "\\n" : `\\u{${it.codePointAt(0).toString(16)}}`));
}

/** `el("a.name", {href}, "text", [more])`. The attributes are optional, and empty children are left out. */
export const el = (selector, ...parts) => fill((tag) => document.createElement(tag), selector, parts);

export const svg = (selector, ...parts) =>
  fill((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, parts);

function fill(create, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  element.classList.add(...classes);
  if (parts[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(parts.shift())) {
      element.setAttribute(name, name === "title" ? inert(value) : value);
    }
  }
  element.append(...nodes(parts));
  return element;
}

const nodes = (parts) =>
  parts.flat(Infinity).filter((part) => part || part === 0).map((part) => (part instanceof Node ? part : new Text(inert(part))));

/** Makes `parent` hold `parts`. It touches only what differs, so the focus and a selection survive. */
export function update(parent, ...parts) {
  const wanted = nodes(parts);
  wanted.forEach((fresh, place) => {
    const present = parent.childNodes[place];
    if (!present) parent.append(fresh);
    else if (present.nodeName !== fresh.nodeName) present.replaceWith(fresh);
    else if (!present.isEqualNode(fresh)) assimilate(present, fresh);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function assimilate(present, fresh) {
  if (fresh instanceof Text) {
    present.data = fresh.data;
    return;
  }
  for (const name of present.getAttributeNames()) if (!fresh.hasAttribute(name)) present.removeAttribute(name);
  for (const { name, value } of fresh.attributes) present.setAttribute(name, value);
  update(present, [...fresh.childNodes]);
}

/** Shows `text` in `element`, or hides that if there is none. */
export function say(element, text) {
  element.hidden = !text;
  update(element, text);
}

/** A dot and a word. `tone` is good, warn, bad or idle. */
export function setState(element, tone, text) {
  element.dataset.tone = tone;
  say(element, text);
}
