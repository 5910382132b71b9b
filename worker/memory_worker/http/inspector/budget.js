// How a session's budget is spent.

import { counted, el, number } from "./dom.js";

const PARTS = { pins: "Pins", memory: "Memory", recalled: "Recalled", window: "Window" };

export function budgetView({ tokens: used, limit, parts, policy }) {
  const shown = Object.keys(PARTS).filter((part) => parts[part] || part !== "recalled");
  const segments = shown.filter((part) => parts[part]).map((part) => {
    const segment = el(`span.${part}`);
    segment.style.width = `${(100 * parts[part]) / Math.max(limit, used)}%`;
    return segment;
  });
  const key = (kind, label, tokens) => el(`li.${kind}`, `${label} `, el("b", number(tokens)));
  return el(
    "div",
    el(
      "div.total",
      el("h2", el("b", number(used)), ` of ${number(limit)} tokens`),
      policy && el("p", rule(policy)),
    ),
    el("div.bar", { ariaHidden: true }, segments),
    el("ul.legend", shown.map((part) => key(part, PARTS[part], parts[part])), key("free", "Free", Math.max(limit - used, 0))),
  );
}

function rule(policy) {
  const caps = [
    policy.max_rounds && counted(policy.max_rounds, "round"),
    policy.max_messages && counted(policy.max_messages, "message"),
  ].filter(Boolean);
  if (policy.strategy === "window") {
    return `Window: the newest messages that fit${caps.length ? `, up to ${caps.join(" or ")}` : ""}.`;
  }
  const trigger = [`${Math.round(policy.compress_at * 100)}% of the room`, ...caps].join(" or ");
  return policy.strategy === "summary"
    ? `Summary: past ${trigger}, the older half is folded into notes.`
    : `Hybrid: past ${trigger}, older rounds are folded into notes, and up to ${policy.keep_rounds} stay.`;
}
