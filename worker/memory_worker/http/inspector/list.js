// The list of sessions by last activity, and finding a session or a user in it.

import { address, link, open, record } from "./address.js";
import { call, follow } from "./api.js";
import { ago, button, counted, el, facts, fill, named, problem, redraw } from "./dom.js";

export const PAGE = 50;
const TYPING_PAUSE = 200;

/** Rows of sessions, and a button for more. */
export function sessionRows(onMore) {
  const [list, more] = [el("ul.rows"), button("button.more", "More sessions", onMore)];
  const row = ({ session_id: id, user_id: owner, agent_id: agent, messages, waiting, active }) =>
    el(
      "li",
      link(
        "a",
        { session: id },
        el("strong", named(id)),
        el("time", active),
        facts(owner && named(owner), agent && named(agent), counted(messages, "message"), waiting && el("em", "unarchived")),
      ),
    );
  function show(page) {
    const rows = (page.sessions ?? []).map(({ active_at: at, ...rest }) => ({ ...rest, active: ago(at) }));
    redraw(list, rows, row);
    more.hidden = !page.more;
  }
  show({});
  return { node: el("div", list, more), show };
}

/** `onListed` is told whether the namespace is empty. */
export function sessionList(onListed) {
  const nav = document.querySelector("nav");
  const form = document.querySelector("#find");
  const [remarks, users] = [el("div"), el("ul.rows")];
  const sessions = sessionRows(() => {
    limit += PAGE;
    refresh();
  });
  let [find, limit, wantsOpening, typing] = [null, PAGE, false, 0];
  const { refresh } = follow(() => call("inspector/sessions", { find, limit }), show, (error) => show({ problem: error.message }));

  function show(page) {
    if (page.namespace) redraw(document.querySelector("#namespace"), [page.namespace], named);
    const isEmpty = !page.problem && !page.sessions.length && !page.users.length;
    const remark = page.problem ?? (isEmpty && (find.trim() ? "No such session or user." : "No sessions yet."));
    redraw(remarks, [remark], page.problem ? problem : (text) => el("p.empty", text));
    redraw(users, page.users ?? [], (id) => el("li", link("a", { user: id }, el("strong", named(id)), el("time", "user"))));
    sessions.show(page);
    onListed(isEmpty && !find.trim());
    markOpen();
    const target = wantsOpening && !page.problem && (page.exact ?? onlyMatch(page));
    wantsOpening = false;
    if (target) open(target);
  }

  function markOpen() {
    const { session, user } = address();
    const { hash } = link("a", session ? { session } : { user });
    for (const anchor of nav.querySelectorAll(".rows a")) anchor.ariaCurrent = anchor.hash === hash ? "page" : null;
  }

  function filter(text) {
    clearTimeout(typing);
    [find, limit] = [text, PAGE];
    record({ find });
    refresh();
  }

  form.wanted.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => filter(form.wanted.value), TYPING_PAUSE);
  };
  form.wanted.onfocus = () => nav.classList.add("browsing");
  form.onsubmit = (event) => {
    event.preventDefault();
    wantsOpening = Boolean(form.wanted.value);
    filter(form.wanted.value);
  };
  fill(document.querySelector("#sessions"), remarks, users, sessions.node);

  return {
    update() {
      const wanted = address().find ?? "";
      nav.classList.remove("browsing");
      if (wanted !== find) filter((form.wanted.value = wanted));
      markOpen();
    },
  };
}

const onlyMatch = ({ sessions, users }) =>
  users.length ? users.length === 1 && { user: users[0] } : sessions.length === 1 && { session: sessions[0].session_id };
