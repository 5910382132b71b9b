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

/** A button that loads something, and shows the cause if that fails. */
export function loader(label, load) {
  const button = el("button.more", label);
  button.onclick = async () => {
    button.disabled = true;
    await load().catch((error) => (button.textContent = `${error.message} Try again`));
    button.disabled = false;
  };
  return button;
}

/** The address of a session, or of a seq range in it. A URL can't hold half of a surrogate pair; JSON can. */
export function address(id, first, last) {
  const session = id.isWellFormed() ? { session: id } : { json: JSON.stringify(id) };
  return `#${new URLSearchParams({ ...session, ...(first && { first, last }) })}`;
}

export function readAddress() {
  const found = new URLSearchParams(location.hash.slice(1));
  const id = found.has("json") ? JSON.parse(found.get("json")) : found.get("session");
  const [first, last] = ["first", "last"].map((name) => Number(found.get(name)));
  return { id, span: first > 0 ? [first, Math.max(first, last)] : null };
}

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
  return el("time", { dateTime: at, title: at }, seconds < 60 ? "just now" : `${duration(seconds)} ago`);
}

/** In the zone that it was said in, not the reader's. */
export const when = (at) => el("time", { dateTime: at, title: at }, at.slice(0, 16).replace("T", " "));

/** Text that opens on demand, since one message can hold megabytes. */
export function clipped(text, limit = 600) {
  if (text.length <= limit * 1.25) return el("div.text", text);
  const start = text.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
  const open = el("button.link", { onclick: () => fill(node, text) }, "Show all");
  const node = el("div.text", `${start}… `, open);
  return node;
}
