// Showing messages. Media is named and never loaded.

import { clipped, el } from "./dom.js";

const SHOWN = ["role", "content", "name", "tool_calls", "tool_call_id"];

export const speaker = (message) =>
  el("strong", message.role, typeof message.name === "string" && el("bdi", ` ${message.name}`));

export function content(message, limit) {
  const parts = Array.isArray(message.content) ? message.content : [{ type: "text", text: message.content }];
  const others = Object.entries(message).filter(([name, value]) => !SHOWN.includes(name) && value !== null);
  return el(
    message.role === "tool" ? "div.code" : "div",
    parts.map((part) => (part.type === "text" ? part.text && clipped(part.text, limit) : el("span.media", part.type))),
    (message.tool_calls ?? []).map((call) => {
      const [name, given] =
        call.type === "custom" ? [call.custom.name, call.custom.input] : [call.function.name, call.function.arguments];
      return el("div.code", clipped(`${name}(${given})`, limit));
    }),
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
