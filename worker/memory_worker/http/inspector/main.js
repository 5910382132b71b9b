// Which page is open.

import { address } from "./address.js";
import { el, fill, notice } from "./dom.js";
import { sessionList } from "./list.js";
import { sessionPage } from "./session.js";
import { userPage } from "./user.js";

const main = document.querySelector("main");
const welcome = el("div");
const list = sessionList((isEmpty) => welcome.firstChild === greetings[+isEmpty] || fill(welcome, greetings[+isEmpty]));
const greetings = [
  notice(
    "What does the model see?",
    el("p", "Choose a session to see its budget, what became of each message, and where each note came from."),
  ),
  notice(
    "No sessions yet",
    el("p", "Import a file of conversations,"),
    el("pre.code", "memory-store import chat.json"),
    el("p", "or append a message. It shows up here by itself."),
    el(
      "pre.code",
      `curl ${new URL("v1/append", location.href)} --json '{\n  "session_id": "chat-1",\n` +
        `  "messages": [{"role": "user", "content": "Hello"}]\n}'`,
    ),
    el("p", "Use this page's namespace, and its key if the server has keys."),
  ),
];
let page;

function route() {
  const { session, user } = address();
  const name = JSON.stringify([session, user]);
  if (name !== page?.name) {
    page?.stop?.();
    page = { name, ...(session ? sessionPage(session) : user ? userPage(user) : { node: welcome }) };
    fill(main, page.node);
  }
  document.body.classList.toggle("opened", Boolean(session || user));
  list.update();
  page.update?.();
}

function focusQuery() {
  const query = document.querySelector(".query input");
  (query?.checkVisibility() ? query : document.querySelector("#find input")).select();
}

document.querySelector("#skip").onclick = focusQuery;
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, dialog")) return;
  event.preventDefault();
  focusQuery();
});
addEventListener("popstate", route);
route();
