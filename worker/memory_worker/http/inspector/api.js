// Calls to the server. None on a session names a user: the first user named would become its owner.

const KEY = "memory-store.key";
const dialog = document.querySelector("dialog");
const forget = document.querySelector("#forget");

export async function call(name, body) {
  const key = sessionStorage.getItem(KEY);
  const response = await fetch(`v1/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  }).catch(() => {
    throw new Error("The server did not answer.");
  });
  if (response.status === 401) {
    document.querySelector("#refused").hidden = !key;
    if (!dialog.open) dialog.showModal();
  }
  if (response.headers.get("Content-Type") !== "application/json") {
    throw new Error(`The server answered with status ${response.status}.`);
  }
  const reply = JSON.parse(await response.text(), keepDigits);
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

/** Undefined if the server can't tell. */
export const hasWorkers = () =>
  fetch("ready", { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .then((ready) => ready.workers, () => undefined);

// A message's own fields may hold integers that a double would round.
function keepDigits(_, value, parsed) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && parsed ? JSON.rawJSON(parsed.source) : value;
}

export function onKey(retry) {
  forget.hidden = !sessionStorage.getItem(KEY);
  forget.onclick = () => {
    sessionStorage.removeItem(KEY);
    location.reload();
  };
  document.querySelector("#key").onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(KEY, event.target.key.value.trim());
    event.target.reset();
    forget.hidden = false;
    dialog.close();
    retry();
  };
}
