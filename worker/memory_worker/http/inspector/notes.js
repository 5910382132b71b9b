// The cards beside the transcript: matches, pins and notes, with links to their messages.

import { address, clipped, el, named, number, seqs } from "./dom.js";
import { role } from "./message.js";

const SECTIONS = { goals: "Goals and preferences", done: "Done", open: "Open", quotes: "Quotes", values: "Values" };
const ORIGINS = {
  llm: "by the model",
  extractive: "extracted",
  fallback: "extracted, as the model refused",
  code: "copied exactly",
  person: "added by a person",
};

const card = (kind, title, count, ...body) =>
  el(`section.card.${kind}`, el("h2", title, el("span", number(count))), body);

const link = ({ session_id: id, first, last }, here) =>
  el("a.seqs", { href: address(id, first, last) }, id !== here && [named(id), " "], seqs(first, last));

export function matchesCard(hits, here) {
  const row = (hit) =>
    el("li", clipped(hit.excerpt, 160), el("p.from", link({ ...hit, first: hit.seq, last: hit.seq }, here), role(hit.message)));
  return card("recalled", "Matches", hits.length, hits.length ? el("ul", hits.map(row)) : el("p.empty", "Nothing matches."));
}

export function pinsCard(pins) {
  const rows = Object.entries(pins).map(([name, text]) => el("li", clipped(text, 200), el("p.from", named(name))));
  return rows.length && card("pins", "Pins", rows.length, el("ul", rows));
}

const squeezed = (text) => text.replace(/\s+/g, "").replaceAll("&lt;", "<").replaceAll("＜", "<");

export function notesCard(title, notes, here, context) {
  // Memory holds a note's text, or only its value where several share a line.
  const memory = context && squeezed(context.summary);
  const shown = ({ section, text, topic }) => (section === "values" && topic && text.endsWith(topic) ? topic : text);
  const leftOut = (note) => context && !memory.includes(squeezed(shown(note)));
  const row = (note) => {
    const own = note.first ? [{ ...note, session_id: here }] : [];
    const sources = (note.sources.length ? note.sources : own).map((source) => link(source, here));
    const ending = note.status !== "current" ? note.status : leftOut(note) && "not in the context";
    const from = el("p.from", sources, ORIGINS[note.origin], ending && el("span.mark.omitted", ending));
    return el("li", clipped(note.text, 300), from);
  };
  const current = notes.filter((note) => note.status === "current");
  const ended = notes.filter((note) => note.status !== "current");
  const sections = Object.entries(SECTIONS).map(([section, heading]) => {
    const rows = current.filter((note) => note.section === section).map(row);
    return rows.length && [el("h3", heading), el("ul", rows)];
  });
  return card(
    "memory",
    title,
    current.length,
    sections,
    !current.length && el("p.empty", "Notes appear when older rounds are folded."),
    ended.length && el("details", el("summary", `${number(ended.length)} ended`), el("ul", ended.map(row))),
  );
}
