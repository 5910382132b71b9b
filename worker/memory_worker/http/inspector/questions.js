// The fields that ask what a query recalls, and whether a value is in the context.

import { address, change } from "./address.js";
import { el } from "./dom.js";

/** `onAsked` makes way for the answer. */
export function questionForms(onAsked) {
  const field = (label, placeholder) =>
    el("input", { type: "search", ariaLabel: label, placeholder, enterKeyHint: "search", autocomplete: "off" });
  const query = Object.assign(field("Query", "What would a query recall?  ( / )"), { ariaKeyShortcuts: "/" });
  const value = field("Value", "Is a value in the context?");
  const options = [el("option", { value: "" }, "All of this user"), el("option", { value: "session" }, "This session")];
  const scope = el("select", { ariaLabel: "Recall from" }, options);
  const form = (selector, input, fields, ...controls) => {
    const node = el(selector, input, controls);
    node.onsubmit = (event) => {
      event.preventDefault();
      change(fields());
      if (!input.value) return;
      // On a phone, the answer would be below the fold and behind the keyboard.
      if (matchMedia("(hover: none)").matches) input.blur();
      node.scrollIntoView();
      onAsked();
    };
    input.oninput = () => input.value || node.requestSubmit();
    return node;
  };
  const node = el(
    "div.questions",
    form("form.query", query, () => ({ query: query.value.trim(), scope: scope.value }), scope, el("button.primary", "Recall")),
    form("form", value, () => ({ value: value.value.trim() }), el("button", "Check")),
  );
  scope.onchange = () => scope.form.requestSubmit();
  let shown = {};
  function update() {
    const asked = address();
    // What is typed into one field stays while another is submitted.
    for (const [name, input] of Object.entries({ query, scope, value })) {
      if (asked[name] !== shown[name]) input.value = asked[name] ?? "";
    }
    shown = asked;
  }
  return { node, update, offerScope: (isOffered) => (scope.hidden = !isOffered) };
}
