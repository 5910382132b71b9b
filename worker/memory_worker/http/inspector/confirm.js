// Every change goes through this dialog.

import { call, refreshAll } from "./api.js";
import { button, el, fill, problem } from "./dom.js";

/** Makes the call once it is confirmed. `given` returns its arguments. A failure is shown, and can be retried. */
export function confirmed({ title, body, action, destroys = true, path, given }) {
  const failure = el("div");
  const cancel = button("button", "Cancel", () => dialog.close());
  const submit = el(destroys ? "button.primary.danger" : "button.primary", action);
  const form = el("form", el("h2", title), body, failure, el("div.buttons", cancel, submit));
  const dialog = el("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, form);
  cancel.autofocus = destroys;
  // A call that has been sent can't be taken back, so neither Cancel nor Escape may suggest that it was.
  function setBusy(isBusy) {
    submit.disabled = cancel.disabled = form.ariaBusy = isBusy;
    submit.textContent = isBusy ? "Working…" : action;
    dialog.setAttribute("closedby", isBusy ? "none" : "closerequest");
  }
  dialog.oncancel = () => !submit.disabled; // for browsers without `closedby`
  form.onsubmit = async (event) => {
    event.preventDefault();
    setBusy(true);
    try {
      await call(path, given());
      dialog.close();
    } catch (error) {
      fill(failure, problem(error.message));
      setBusy(false);
    }
    refreshAll();
  };
  document.body.append(dialog);
  dialog.showModal();
}
