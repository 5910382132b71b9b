// The list of sessions by last activity, and finding a session or a user in it.

import { FILTERS, address, change, link, open, record } from "./address.js";
import { call, follow } from "./api.js";
import { ago, button, counted, el, facts, fill, folded, named, number, problem, redraw } from "./dom.js";

export const PAGE = 50;
const TYPING_PAUSE = 200;

/** Rows of sessions, and a button for more. */
export function sessionRows(onMore) {
  const [list, more] = [el("ul.rows"), button("button.more", "More sessions", onMore)];
  const row = ({ session_id: id, user_id: owner, agent_id: agent, is_group: isGroup, messages, metadata, waiting, active, value }) =>
    el(
      "li",
      link(
        "a",
        { session: id, value },
        el("strong", named(id)),
        el("time", active),
        facts(isGroup ? "group" : owner && named(owner), agent && named(agent), counted(messages, "message"), waiting && el("em", "unarchived")),
        metadata.length && el("div.tags", facts(...metadata.map(named))),
      ),
    );
  /** A row's link has its session checked for `value`. */
  function show(page, value) {
    const rows = (page.sessions ?? []).map(({ active_at: at, ...rest }) => ({ ...rest, active: ago(at), value }));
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
  const filterForm = document.querySelector("#filters form");
  const [remarks, users] = [el("div"), el("ul.rows")];
  const sessions = sessionRows(() => {
    limit += PAGE;
    refresh();
  });
  let [find, limit, wantsOpening, typing] = [null, PAGE, false, 0];
  let filters = {};
  const { refresh } = follow(ask, show, (error) => show({ problem: error.message }));

  function ask() {
    const { where, mentions, agent, speaker } = filters;
    return call("inspector/sessions", { find, limit, where, mentions, agent_id: agent, speaker_id: speaker });
  }

  function show(page) {
    if (page.namespace) redraw(document.querySelector("#namespace"), [page.namespace], named);
    if (page.settings) redraw(document.querySelector("#settings"), [page.settings], settingsView);
    const isFiltered = Object.values(filters).some(Boolean);
    const none = isFiltered ? "No session passes the filters." : find.trim() ? "No such session or user." : "No sessions yet.";
    const isEmpty = !page.problem && !page.sessions.length && !page.users.length;
    const remark = page.problem ?? (isEmpty && none);
    redraw(remarks, [remark], page.problem ? problem : (text) => el("p.empty", text));
    redraw(users, page.users ?? [], (id) => el("li", link("a", { user: id }, el("strong", named(id)), el("time", "user"))));
    sessions.show(page, filters.mentions?.trim());
    onListed(isEmpty && !find.trim() && !isFiltered);
    markOpen();
    const target = wantsOpening && !page.problem && (page.exact ?? onlyMatch(page));
    wantsOpening = false;
    if (target) open(target);
  }

  function markOpen() {
    const { session, user } = address();
    const { hash } = link("a", session ? { session } : { user });
    for (const anchor of nav.querySelectorAll(".rows a")) anchor.ariaCurrent = anchor.hash.split("&")[0] === hash ? "page" : null;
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
  filterForm.onsubmit = (event) => {
    event.preventDefault();
    change(Object.fromEntries(new FormData(filterForm)));
    nav.classList.add("browsing");
  };
  fill(document.querySelector("#sessions"), remarks, users, sessions.node);

  return {
    update() {
      const wanted = address().find ?? "";
      nav.classList.remove("browsing");
      const isRefiltered = FILTERS.some((name) => filters[name] !== (address()[name] || undefined));
      if (isRefiltered) {
        filters = Object.fromEntries(FILTERS.map((name) => [name, address()[name] || undefined]));
        for (const name of FILTERS) filterForm[name].value = filters[name] ?? "";
        filterForm.parentNode.open ||= Object.values(filters).some(Boolean);
      }
      if (wanted !== find || isRefiltered) filter((form.wanted.value = wanted));
      markOpen();
    },
  };
}

function settingsView({ max_age: age, max_bytes: bytes, profile_keys: keys }) {
  const [unit, length] = [["day", 86_400], ["hour", 3600], ["minute", 60]].find(([, size]) => age % size === 0) ?? ["second", 1];
  const lines = [
    age && `Messages and notes are erased after ${counted(age / length, unit)}.`,
    bytes && `It may hold ${number(bytes)} bytes in Redis.`,
    ...Object.entries(keys).map(([key, description]) => ["Profile key ", el("b", named(key)), ": ", named(description)]),
  ].filter(Boolean);
  return el("div", lines.length && folded("Settings", lines.map((line) => el("p", line))));
}

const onlyMatch = ({ sessions, users }) =>
  users.length ? users.length === 1 && { user: users[0] } : sessions.length === 1 && { session: sessions[0].session_id };
