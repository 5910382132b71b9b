// The list of sessions, and which one is open.

import { call, onKey } from "./api.js";
import { address, ago, counted, el, fill, loader, named, problem, readAddress } from "./dom.js";
import { openSession } from "./session.js";

const main = document.querySelector("main");
const find = document.querySelector("#find");
let open = null;
let user = null;

async function listSessions() {
  // A slow answer to an earlier request then fills a list that has left the page.
  const list = el("ul");
  const holder = el("div", list);
  fill(document.querySelector("#sessions"), holder);

  async function extend(cursor) {
    const page = await call("sessions", { user_id: user, cursor, limit: 50 });
    list.append(...page.items.map(sessionRow));
    fill(
      holder,
      list,
      page.next && loader("More sessions", () => extend(page.next)),
      !list.children.length && el("p.empty", user ? "This user has no sessions." : "No sessions yet."),
    );
    markOpen();
  }
  await extend(null).catch((error) => fill(holder, problem(error.message)));
}

function sessionRow(session) {
  const { session_id: id, user_id: owner } = session;
  const facts = el("span", owner && [named(owner), " · "], counted(session.messages, "message"));
  return el("li", el("a", { href: address(id) }, el("strong", named(id)), ago(session.active_at), facts));
}

function markOpen() {
  for (const link of document.querySelectorAll("#sessions a")) {
    link.ariaCurrent = open && link.hash === address(open.id) ? "page" : null;
  }
}

function route() {
  const { id, span } = readAddress();
  if (!id) {
    open = null;
    const hint = "Choose a session to see its budget, what became of each message, and where each note came from.";
    fill(main, el("div.welcome", el("h1", "What does the model see?"), el("p", hint)));
  } else if (id !== open?.id) {
    open = openSession(id, span);
    fill(main, open.node);
  } else if (span) {
    open.show(span);
  }
  markOpen();
}

function start() {
  open = null;
  listSessions();
  route();
}

find.onsubmit = (event) => {
  event.preventDefault();
  const wanted = find.wanted.value;
  const owner = (find.by.value === "user" && wanted) || null;
  if (wanted && !owner) location.hash = address(wanted);
  user = owner;
  listSessions();
};
find.wanted.oninput = () => user && !find.wanted.value && find.requestSubmit();

addEventListener("hashchange", route);
// Following the same link twice changes no hash, but should scroll to its messages again.
main.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && route());
onKey(start);
start();
