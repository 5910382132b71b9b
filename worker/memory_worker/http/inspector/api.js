// Calls to the server. None on a session names a user: the first user named would become its owner.

const KEY = "memory-store.key";
const prompt = document.querySelector("#key-prompt");
const forget = document.querySelector("#forget");
const PAUSE = 2000;
const followers = new Set();
let locked = false;

export async function call(path, body) {
  const key = sessionStorage.getItem(KEY);
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  }).catch(() => {
    throw new Error("The server did not answer.");
  });
  if (response.status === 401) {
    if (key === sessionStorage.getItem(KEY)) lock(key);
    throw new Error("This server needs a key.");
  }
  if (response.headers.get("Content-Type") !== "application/json") {
    throw new Error(`The server answered with status ${response.status}.`);
  }
  const reply = JSON.parse(await response.text(), keepDigits);
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

// A message's own fields may hold integers that a double would round.
function keepDigits(_, value, parsed) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && parsed ? JSON.rawJSON(parsed.source) : value;
}

/** Asks on each `refresh`, and again every few seconds until `stop`. Only the newest answer is shown. */
export function follow(ask, show, showError) {
  let turn = 0;
  let timer;
  async function refresh() {
    clearTimeout(timer);
    if (!followers.has(refresh)) return;
    const [mine, began] = [++turn, performance.now()];
    const [reply, error] = await ask().then((value) => [value], (cause) => [null, cause]);
    if (mine !== turn) return;
    // A slow server is asked less often.
    const pause = Math.min(Math.max(PAUSE, 3 * (performance.now() - began)), 5 * PAUSE);
    timer = setTimeout(() => locked || document.hidden || refresh(), pause);
    if (error) showError(error);
    else show(reply);
  }
  function stop() {
    turn++;
    followers.delete(refresh);
  }
  followers.add(refresh);
  return { refresh, stop };
}

export const refreshAll = () => Promise.all([...followers].map((refresh) => refresh()));

function lock(refusedKey) {
  if (locked) return;
  locked = document.body.classList.toggle("locked", true);
  document.querySelector("#refused").hidden = !refusedKey;
  prompt.showModal();
}

document.addEventListener("visibilitychange", () => locked || document.hidden || refreshAll());
document.querySelector("#unlock button").onclick = () => prompt.showModal();
prompt.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(KEY, event.target.key.value.trim());
  event.target.reset();
  forget.hidden = locked = document.body.classList.toggle("locked", false);
  prompt.close();
  refreshAll();
};
forget.hidden = !sessionStorage.getItem(KEY);
forget.onclick = () => {
  sessionStorage.removeItem(KEY);
  location.reload();
};
