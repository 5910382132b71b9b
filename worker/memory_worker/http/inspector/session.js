// One session. All that it shows comes from one snapshot, which is taken again when the session changes.

import { address, change, link, open } from "./address.js";
import { recallCard, valueCard } from "./answers.js";
import { call, follow } from "./api.js";
import { budgetView } from "./budget.js";
import { button, card, clipped, counted, duration, el, facts, named, notice, number, problem, redraw } from "./dom.js";
import { sentPane } from "./message.js";
import { notesCard, pinsCard } from "./notes.js";
import { questionForms } from "./questions.js";
import { Transcript } from "./transcript.js";

export function sessionPage(id) {
  const [about, state, alerts, budget, side] = ["div", "div.states", "div", "div", "aside"].map((tag) => el(tag));
  const transcript = new Transcript(id, reload);
  const sent = sentPane(id);
  const panes = tabbed(id, transcript.node, sent.node);
  const questions = questionForms(() => side.scrollTo(0, 0));
  const head = el("header", el("div", el("h1", named(id)), about), state, button("button", "Refresh", reload));
  // For the keyboard, answers follow their questions, ahead of the transcript's many controls.
  const skip = button("button.skip", "Skip to the transcript", () => panes.node.querySelector("[role=tab]").focus());
  const columns = el("div.columns", skip, side, panes.node);
  const body = el("div.body", { hidden: true }, el("section.card.budget", budget, questions.node), columns);
  const missing = notice("No such session", el("p", link("a.link", { find: id.trim() }, "Look for ids that contain it")));
  const node = el("div.session", head, alerts, body, Object.assign(missing, { hidden: true }));
  const { refresh, stop } = follow(ask, show, showError);
  let [seen, taken] = [null, null];

  function ask() {
    const { query, scope, value } = address();
    const given = { session_id: id, query, recall_from: scope === "session" ? scope : "user", value, seen };
    return call("inspector/session", { ...given, ...transcript.range });
  }

  function reload() {
    [seen, node.ariaBusy] = [null, true];
    refresh();
  }

  function show({ status, stamp, snapshot }) {
    [seen, taken, node.ariaBusy] = [stamp, status && (snapshot ?? taken), false];
    [body.hidden, missing.hidden] = [!taken, Boolean(taken)];
    redraw(state, taken ? states(status, taken) : [], stateLine);
    redraw(alerts, taken ? problems(status, taken) : [], problem);
    redraw(about, [taken?.stats && { ...taken.stats, handOvers: taken.hand_overs }], sessionFacts);
    if (!snapshot) return;
    questions.offerScope(Boolean(snapshot.stats?.user_id));
    redraw(budget, [{ ...snapshot.budget, policy: snapshot.stats?.policy }], budgetView);
    redraw(side, cards(id, snapshot), ([kind, data]) => CARDS[kind](data, id));
    sent.show(snapshot);
    transcript.show(snapshot);
  }

  function showError(error) {
    [seen, node.ariaBusy] = [null, false];
    redraw(state, [["failing", taken ? "Out of date" : "Not loaded"]], stateLine);
    redraw(alerts, [error.message], problem);
  }

  function update() {
    questions.update();
    panes.update();
    transcript.update();
    reload();
  }
  return { node, update, stop };
}

const CARDS = { value: valueCard, recall: recallCard, metadata: metadataCard, pins: pinsCard, notes: notesCard, userNotes: userNotesCard };

function cards(id, { value, recall, metadata, pins, notes, user_notes: userNotes, stats, unread_from: unread }) {
  const remark = !notes.length && "Notes appear when older rounds are folded.";
  const owner = stats?.user_id && { user_id: stats.user_id, agent_id: stats.agent_id };
  return [
    value && ["value", value],
    recall && ["recall", recall],
    metadata?.length && ["metadata", metadata],
    pins.length && ["pins", pins],
    stats && ["notes", { title: "Notes", notes, record: { session_id: id }, here: id, remark }],
    owner && ["userNotes", { notes: userNotes, record: owner, unread }],
  ];
}

function metadataCard(conditions) {
  const row = (where) => el("li", clipped(where, 200), el("p.from", link("a.link", { session: address().session, where }, "Sessions with this")));
  return card("pins", "Metadata", conditions.length, el("ul", conditions.map(row)));
}

function userNotesCard({ notes, record, unread }, here) {
  const remark = unread && `Messages from #${unread} on have not been read for these yet.`;
  return notesCard({ title: "The user's notes", notes, record, here, remark });
}

function sessionFacts({ user_id: user, agent_id: agent, messages, rounds, tokens, llm_calls: calls, handOvers }) {
  const former = ({ agent_id: id, last }) => [id ? named(id) : "no agent", ` up to #${last}`];
  return facts(
    user && ["user ", link("a.link", { user }, named(user))],
    agent && ["agent ", named(agent)],
    handOvers.length > 3 && counted(handOvers.length, "hand-over"),
    ...handOvers.slice(-3).reverse().map(former),
    counted(messages, "message"),
    counted(rounds, "round"),
    `${counted(tokens, "token")} in all`,
    calls && counted(calls, "summarizer call"),
  );
}

const stateLine = ([tone, text]) => el(`p.workers.${tone}`, text);

function states(status, { coverage, problems: failures }) {
  const { has_worker: hasWorker, unarchived, lag, summary_due: isDue, last_error: error } = status;
  const omitted = (coverage?.omitted ?? []).reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const lines = [
    !hasWorker && ["failing", "No worker is running"],
    error && ["failing", "A job is failing"],
    failures.length && ["failing", "Not all of it can be read"],
    unarchived && ["waiting", `${counted(unarchived, "message")} to archive, lag ${duration(lag)}`],
    isDue && ["waiting", `Waiting to be summarized${omitted ? `, with ${number(omitted)} out of the context` : ""}`],
  ].filter(Boolean);
  return lines.length ? lines : [["idle", "All archived, and no summary due"]];
}

const problems = ({ last_error: error }, { problems: failures, overflow, degraded }) => [
  ...failures,
  overflow,
  error && `Last error: ${error}`,
  degraded.length && `The context may hold less than it should: ${degraded.join(", ")}`,
];

function tabbed(session, transcript, sent) {
  const tabs = [
    { name: "", label: "Transcript", pane: transcript },
    { name: "sent", label: "Sent to the model", pane: sent },
  ].map(({ name, label, pane }) => {
    pane.role = "tabpanel";
    return { name, pane, tab: el("button", { role: "tab", onclick: () => change({ tab: name }) }, label) };
  });
  const seq = el("input", { type: "number", min: 1, required: true, ariaLabel: "Go to seq", placeholder: "Go to #" });
  const jump = el("form.jump", seq);
  jump.onsubmit = (event) => {
    event.preventDefault();
    open({ session, first: seq.valueAsNumber, last: seq.valueAsNumber });
    jump.reset();
  };
  function update() {
    const chosen = tabs.find(({ name }) => name === address().tab) ?? tabs[0];
    for (const { pane, tab } of tabs) [pane.hidden, tab.ariaSelected] = [pane !== chosen.pane, pane === chosen.pane];
  }
  const bar = el("div.tabs", el("div", { role: "tablist" }, tabs.map(({ tab }) => tab)), jump);
  return { update, node: el("section.card.panes", bar, transcript, sent) };
}
