// One session: its state, its budget, and the box for a query.

import { call, hasWorkers } from "./api.js";
import { counted, duration, el, fill, named, number, problem } from "./dom.js";
import { contextView } from "./message.js";
import { matchesCard, notesCard, pinsCard } from "./notes.js";
import { Transcript } from "./transcript.js";

const PARTS = { pins: "Pins", memory: "Memory", recalled: "Recalled", window: "Window" };

export function openSession(id, firstSpan) {
  const session = { session_id: id };
  const [head, alerts, budget, sent, side] = ["header", "div", "div", "div", "aside"].map((tag) => el(tag));
  const transcript = new Transcript(id);
  const tabs = tabbed({ Transcript: transcript.node, "Sent to the model": sent });
  const query = el("input", { type: "search", placeholder: "Try a query, to see what it recalls", ariaLabel: "Query" });
  const scope = el(
    "select",
    { ariaLabel: "Recall from" },
    el("option", { value: "session" }, "This session"),
    el("option", { value: "user" }, "All of this user"),
  );
  const form = el("form.query", query, scope, el("button.primary", "Recall"));
  const body = el("div", { hidden: true }, el("section.card.budget", budget, form), el("div.columns", tabs.node, side));
  const node = el("div.session", head, alerts, body);
  let turn = 0;

  async function load(span) {
    const mine = ++turn;
    node.ariaBusy = true;
    const text = query.value.trim() ? query.value : null;
    const failures = [];
    const attempt = (name, given) => call(name, given).catch((error) => void failures.push(error.message));
    const stats = await attempt("stats", session);
    const owner = stats?.user_id && { user_id: stats.user_id };
    const [working, context, pins, notes, userNotes, hits] = await Promise.all([
      hasWorkers(),
      attempt("context", { ...session, ...(text && { query: text, recall_from: scope.value }) }),
      stats && attempt("pins", session),
      stats && attempt("notes", { ...session, history: true }),
      owner && attempt("notes", owner),
      text && attempt("search", { ...(scope.value === "user" ? owner : session), query: text, limit: 5 }),
    ]);
    if (mine !== turn) return;

    const refresh = el("button", { onclick: () => load() }, "Refresh");
    fill(head, el("div", el("h1", named(id)), stats && facts(stats)), stats && workers(stats, working), refresh);
    fill(
      alerts,
      [...new Set(failures)].map(problem),
      stats?.last_error && problem([el("strong", "Last error. "), stats.last_error]),
      context?.degraded.length && problem(`The context may hold less than it should: ${context.degraded.join(", ")}`),
    );
    body.hidden = !stats && !context;
    scope.hidden = !owner;
    if (!body.hidden) {
      fill(budget, budgetView(context, stats));
      fill(sent, context && contextView(context));
      fill(
        side,
        hits && matchesCard(hits.items, id),
        pins && pinsCard(pins.pins),
        notes && notesCard("Notes", notes.items, id, context),
        userNotes?.items.length && notesCard("The user's notes", userNotes.items, id, context),
      );
      await transcript.open(context, span);
    }
    if (mine === turn) node.ariaBusy = false;
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    load();
  };
  query.oninput = () => query.value || load();
  load(firstSpan);
  return {
    id,
    node,
    show(span) {
      tabs.choose(transcript.node);
      transcript.show(span);
    },
  };
}

function tabbed(panes) {
  const tabs = Object.entries(panes).map(([label, pane]) => {
    return { pane, button: el("button", { role: "tab", onclick: () => choose(pane) }, label) };
  });
  function choose(chosen) {
    for (const { pane, button } of tabs) {
      pane.hidden = pane !== chosen;
      button.ariaSelected = pane === chosen;
    }
  }
  for (const { pane } of tabs) pane.role = "tabpanel";
  choose(tabs[0].pane);
  const list = el("div.tabs", { role: "tablist" }, tabs.map((tab) => tab.button));
  return { choose, node: el("section.card.panes", list, Object.values(panes)) };
}

function facts(stats) {
  const items = [
    stats.user_id && ["user ", named(stats.user_id)],
    counted(stats.messages, "message"),
    counted(stats.rounds, "round"),
    `${counted(stats.tokens, "token")} in all`,
    stats.llm_calls && counted(stats.llm_calls, "summarizer call"),
  ];
  return el("p.facts", items.filter(Boolean).map((item) => el("span", item)));
}

function workers({ unarchived, lag, last_error: failing }, working) {
  const trouble = working === false ? "No worker is running · " : failing && "A job is failing · ";
  const backlog = unarchived ? `${counted(unarchived, "message")} unarchived, lag ${duration(lag)}` : "All archived";
  return el(`p.workers.${trouble ? "failing" : unarchived ? "waiting" : "idle"}`, trouble, backlog);
}

/** Without a context, as when pins leave no room, the stats still show what takes it. */
function budgetView(context, stats) {
  const parts = (context ?? stats).tokens_by_part;
  const limit = context?.budget ?? stats.policy.max_tokens;
  const used = context?.tokens ?? stats.context_tokens;
  const shown = Object.keys(PARTS).filter((part) => parts[part] || part !== "recalled");
  const segments = shown.filter((part) => parts[part]).map((part) => {
    const segment = el(`span.${part}`);
    segment.style.width = `${(100 * parts[part]) / Math.max(limit, used)}%`;
    return segment;
  });
  const key = (kind, label, tokens) => el(`li.${kind}`, `${label} `, el("b", number(tokens)));
  return [
    el(
      "div.total",
      el("h2", el("b", number(used)), ` of ${number(limit)} tokens`),
      stats && el("p", rule(stats.policy)),
    ),
    el("div.bar", { ariaHidden: true }, segments),
    el("ul.legend", shown.map((part) => key(part, PARTS[part], parts[part])), key("free", "Free", Math.max(limit - used, 0))),
  ];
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
