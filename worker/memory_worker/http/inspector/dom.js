// Building the page. Strings only ever become text nodes.

/** `el("p.note", { title }, "text", child)`. Children that are null, false or empty are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const problem = (text) => el("p.problem", { role: "alert" }, text);

const drawn = new WeakMap();

/** A child for each item. One whose item is unchanged is left alone, with its focus, selection and open folds. */
export function redraw(node, items, build) {
  const [before, after] = [drawn.get(node) ?? new Map(), new Map()];
  for (const item of items.filter(Boolean)) {
    let key = JSON.stringify(item);
    while (after.has(key)) key += "+";
    after.set(key, before.get(key) ?? build(item));
  }
  for (const [key, child] of before) if (!after.has(key)) child.remove();
  let next = node.firstChild;
  for (const child of after.values()) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
  drawn.set(node, after);
  return node;
}

export const button = (selector, label, onclick) => el(selector, { type: "button", onclick }, label);

export const folded = (label, ...body) => el("details", el("summary", label), body);

export const card = (kind, title, count, ...body) =>
  el(`section.card.${kind}`, el("h2", title, count !== null && el("span", number(count))), body);

export const facts = (...items) => el("p.facts", items.filter(Boolean).map((item) => el("span", item)));

export const notice = (title, ...body) => el("div.welcome", el("h1", title), body);

/** An id, with its control characters made visible. */
export const named = (id) =>
  el("bdi", id.replace(/[\0-\x1f]/g, (code) => String.fromCharCode(0x2400 + code.charCodeAt(0))));

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const seqs = (first, last) => (first === last ? `#${first}` : `#${first}–${last}`);

const UNITS = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function ago(at) {
  const seconds = (Date.now() - Date.parse(at)) / 1000;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

/** In the zone that it was said in, not the reader's. */
export const when = (at) => el("time", { dateTime: at, title: at }, at.slice(0, 16).replace("T", " "));

/** Text that opens on demand, since one message can hold megabytes. */
export function clipped(text, limit = 600) {
  if (text.length <= limit * 1.25) return el("div.text", text);
  const start = text.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
  const open = button("button.link", "Show all", () => fill(node, text));
  const node = el("div.text", `${start}… `, open);
  return node;
}
