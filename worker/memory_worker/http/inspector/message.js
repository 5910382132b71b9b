// Showing messages. Media is named and never loaded.

import { clipped, el } from "./dom.js";

const SHOWN = ["role", "content", "parts", "name", "tool_calls", "tool_call_id", "type"];
const REASONING = ["thinking", "redacted_thinking", "reasoning"];

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? ""));
const list = (value) => (Array.isArray(value) ? value : value == null ? [] : [{ text: asText(value) }]);
const call = (name, given) => ({ code: `${name}(${asText(given ?? {})})` });

/** A part or a Responses item of any format, as pieces: `text`, `code` or a `label`. */
function pieces(part) {
  const type = typeof part?.type === "string" ? part.type : "";
  const asked = part?.functionCall ?? part?.function_call ?? part?.function ?? part?.custom;
  const answer = part?.functionResponse ?? part?.function_response;
  if (REASONING.includes(type) || part?.thought) return [{ label: "reasoning" }];
  if (asked) return [call(asked.name, asked.args ?? asked.arguments ?? asked.input)];
  if (["tool_use", "function_call", "custom_tool_call"].includes(type)) return [call(part.name, part.arguments ?? part.input)];
  if (answer) return [{ code: asText(answer.response), answers: answer.id ?? "" }];
  if (type === "tool_result" || ["function_call_output", "custom_tool_call_output"].includes(type)) {
    const inner = list(part.content ?? part.output).flatMap(pieces);
    return [{ answers: part.tool_use_id ?? part.call_id }, ...inner.map(({ text, ...rest }) => ({ code: text, ...rest }))];
  }
  if (typeof part?.text === "string") return [{ text: part.text }];
  return [{ label: type || Object.keys(part ?? {}).find((name) => part[name] !== null) }];
}

const isItem = (message) => !message.role && !message.parts;

const piecesOf = (message) =>
  isItem(message)
    ? pieces(message)
    : [...list(message.content ?? message.parts), ...(message.tool_calls ?? [])].flatMap(pieces);

/** The ids of the calls that a message answers. */
export const answered = (message) =>
  [message.tool_call_id, ...piecesOf(message).map((piece) => piece.answers)].filter((id) => id !== undefined);

export function role(message) {
  if (answered(message).length || message.type?.endsWith?.("_output")) return "tool";
  return isItem(message) || message.role === "model" ? "assistant" : (message.role ?? "user");
}

export const speaker = (message) =>
  el("strong", role(message), message.role && typeof message.name === "string" && el("bdi", ` ${message.name}`));

export function content(message, limit) {
  const others = Object.entries(message).filter(([name, value]) => !SHOWN.includes(name) && value !== null);
  return el(
    message.role === "tool" ? "div.code" : "div",
    piecesOf(message).map(({ text, code, label }) =>
      label ? el("span.media", label) : code ? el("div.code", clipped(code, limit)) : text && clipped(text, limit),
    ),
    others.length && folded("Other fields", Object.fromEntries(others)),
  );
}

export const folded = (label, value) =>
  el("details", el("summary", label), el("div.code", clipped(JSON.stringify(value, null, 2))));

export function contextView(context) {
  if (!context.messages.length) return el("p.empty", "The context is empty.");
  const row = (message, index) =>
    el("li", el("span.seq", `${index + 1}`), el("div.about", speaker(message)), content(message, 6000));
  return el("ol.messages", context.messages.map(row));
}
