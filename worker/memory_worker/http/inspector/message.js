// Showing messages, as the server describes them. Media is named and never loaded.

import { link } from "./address.js";
import { clipped, el, folded, named, number, redraw, seqs } from "./dom.js";

const FORMATS = { openai: "OpenAI chat", responses: "OpenAI Responses", anthropic: "Anthropic", gemini: "Gemini" };
const TOOL_KINDS = { call: "call", result: "result", error: "failed result" };

/** What became of a message, or where something stands in the context. Each has a colour by its name. */
export const MARKS = {
  summarized: "Folded into notes. The model sees those instead.",
  omitted: "Not in the context, and not folded into notes.",
  shortened: "In the context, but cut. It is stored whole.",
  verbatim: "In the context, word for word.",
  recalled: "Brought back by the query.",
};
const PLACES = { pins: "in a pin", memory: "in memory", recalled: "recalled", window: "in the window" };

export const mark = (kind, label = kind) => el(`span.mark.${kind}`, { title: MARKS[kind] ?? "" }, label);
export const placeMark = (place, nowhere) => (place ? mark(place, PLACES[place]) : el("span.mark.omitted", nowhere));

export const sourceLink = ({ session_id: session, first, last }, here) =>
  link("a.seqs", { session, first, last }, session !== here && [named(session), " "], seqs(first, last));

export const speaker = (message) => el("strong", message.role, message.speaker && el("bdi", ` ${message.speaker}`));

export function content(message, limit) {
  const piece = ({ kind, text, label, id }) => {
    if (kind === "text") return clipped(text, limit);
    if (kind in TOOL_KINDS) {
      const heading = el("p.tool", TOOL_KINDS[kind], label && el("b", named(label)), id && named(id));
      return el(`div.code.${kind}`, heading, text && clipped(text, limit));
    }
    return [el("span.media", named(label || kind)), text && clipped(text, limit)];
  };
  return el("div", message.pieces.map(piece), !message.pieces.length && el("span.media", "empty"));
}

/** The texts that the model doesn't get. */
export function cutView(cut) {
  const size = cut.reduce((sum, text) => sum + text.length, 0);
  return cut.length && folded(`What was cut: ${number(size)} characters`, cut.map((text) => el("div.cut", clipped(text))));
}

/** The context, a row for each pin, for memory, and for each message. */
export function sentPane(session) {
  const [about, rows, request] = [el("div"), el("ol.messages"), el("div.request")];
  const row = ({ place, message, seq, name, is_shortened: isShortened }) => {
    const kind = isShortened ? "shortened" : place;
    const labels = { pins: ["pin ", named(name)], memory: "memory", recalled: "recalled", shortened: "shortened" };
    return el(
      `li.${kind}`,
      seq && link("a.seq", { session, first: seq, last: seq }, `${seq}`),
      el("div.about", speaker(message), el("span.gap"), kind in labels && mark(kind, labels[kind])),
      content(message, { pins: 240, window: 2000 }[place] ?? Infinity),
    );
  };
  function show({ sent, format, request: json }) {
    const remark = !sent ? "There is no context." : sent.length ? `In the ${FORMATS[format]} format.` : "The context is empty.";
    redraw(about, [remark], (text) => el("p.legend.marks", text));
    redraw(rows, sent ?? [], row);
    redraw(request, [json], () => folded("The request as JSON", el("div.code", clipped(json, 20_000))));
  }
  return { node: el("div", about, rows, request), show };
}
