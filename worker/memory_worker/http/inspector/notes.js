// Cards of pins and notes, with links to their messages.

import { confirmed } from "./confirm.js";
import { button, card, clipped, el, folded, named, number } from "./dom.js";
import { placeMark, sourceLink } from "./message.js";

const ADDABLE = { goals: "Goals and preferences", done: "Done", open: "Open" };
const SECTIONS = { ...ADDABLE, quotes: "Quotes", values: "Values", account: "The latest sessions" };
const ORIGINS = {
  llm: "by the model",
  extractive: "extracted",
  fallback: "extracted, as the model refused",
  code: "copied exactly",
  person: "added by a person",
  agent: "added by an agent",
};

export function pinsCard(pins) {
  const row = ({ name, message }) => el("li", clipped(message.pieces[0].text, 200), el("p.from", named(name)));
  return card("pins", "Pins", pins.length, el("ul", pins.map(row)));
}

/** `record` holds the arguments that name the notes' record in a call. `reach` says who sees a note added to it. */
export function notesCard({ title, notes, record, here, remark, reach }) {
  const replaced = new Map();
  for (const note of notes) replaced.set(note.replaced_by, [...(replaced.get(note.replaced_by) ?? []), note]);
  const row = (note) =>
    el(
      "li",
      clipped(note.text, 300),
      note.quote && el("p.quote", "“", clipped(note.quote, 300), "”"),
      note.status === "current" && pastOf(note, replaced).map(pastRow),
      el(
        "p.from",
        note.key && el("span.mark", note.key),
        note.sources.map((source) => sourceLink(source, here)),
        dates(note),
        ORIGINS[note.origin],
        note.status !== "current" && el("span.mark.omitted", note.status),
        (note.place || (note.place === null && note.status === "current")) && placeMark(note.place, "not in the context"),
        el("span.tools", button("button.link", "Remove", () => remove(note, record))),
      ),
    );
  const current = notes.filter((note) => note.status === "current");
  const ended = notes.filter((note) => note.status !== "current");
  const sections = Object.entries(SECTIONS).map(([section, heading]) => {
    const rows = current.filter((note) => note.section === section).map(row);
    return rows.length && [el("h3", heading), el("ul", rows)];
  });
  const node = card(
    "memory",
    title,
    current.length,
    remark && el("p.from", remark),
    sections,
    ended.length && folded(`${number(ended.length)} ended`, el("ul", ended.map(row))),
  );
  if (reach) node.firstChild.append(button("button.link", "Add a note", () => add(record, reach)));
  return node;
}

/** The current notes that have a key, which `profile` returns. */
export function profileCard(notes) {
  const row = (note) => el("li", el("p.from", named(note.key)), clipped(note.text, 300));
  return card("pins", "Profile", notes.length, el("ul", notes.map(row)));
}

/** What a note replaced, the latest first. One that was only said again has no `until`, and is no past. */
function pastOf(note, replaced) {
  const found = new Set([note]);
  for (const each of found) for (const old of replaced.get(each.id) ?? []) found.add(old);
  return [...found].filter((each) => each.until).sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
}

const pastRow = (note) => el("p.past", "Before, ", dates(note), ": ", clipped(note.text, 300));
const day = (time) => el("time", { dateTime: time, title: time }, time.slice(0, 10));
const dates = (note) => el("span", day(note.at), note.until && [" to ", day(note.until)]);

function remove(note, record) {
  confirmed({
    title: "Remove this note?",
    body: [
      el("blockquote", clipped(note.text, 300)),
      el("p", "It leaves every context at once. The messages that it came from stay, and a search still finds them."),
    ],
    action: "Remove",
    path: "v1/remove_note",
    given: () => ({ ...record, note_id: note.id }),
  });
}

function add(record, reach) {
  const text = el("textarea", { ariaLabel: "Note", required: true, maxLength: 2000, rows: 4 });
  const options = Object.entries(ADDABLE).map(([value, heading]) => el("option", { value }, heading));
  const section = el("select", { ariaLabel: "Section" }, options);
  confirmed({
    title: "Add a note",
    body: [text, section, el("p", reach)],
    action: "Add",
    destroys: false,
    path: "v1/add_note",
    given: () => ({ ...record, text: text.value, section: section.value }),
  });
}
