// One user: what each agent knows of them, and their sessions.

import { link } from "./address.js";
import { call, follow } from "./api.js";
import { card, el, named, notice, problem, redraw } from "./dom.js";
import { PAGE, sessionRows } from "./list.js";
import { notesCard, profileCard } from "./notes.js";

export function userPage(id) {
  const [alerts, records, profile] = [el("div"), el("div.records"), el("div.records")];
  const sessions = sessionRows(() => {
    limit += PAGE;
    refresh();
  });
  const beside = el("div.records", profile, card("window", "Sessions", null, sessions.node));
  const body = el("div.halves", { hidden: true }, records, beside);
  const missing = notice("No such user", el("p", link("a.link", { find: id.trim() }, "Look for ids that contain it")));
  const head = el("header", el("div", el("h1", named(id)), el("p.facts", "A user's notes and sessions")));
  const node = el("div.user", head, alerts, body, Object.assign(missing, { hidden: true }));
  const showError = (error) => redraw(alerts, [error.message], problem);
  const { refresh, stop } = follow(() => call("inspector/user", { user_id: id, limit }), show, showError);
  let limit = PAGE;

  function show(user) {
    [body.hidden, missing.hidden] = [!user, Boolean(user)];
    redraw(alerts, [], problem);
    if (!user) return;
    redraw(records, user.records, recordCard);
    const keyed = user.records[0].notes.filter((note) => note.key && note.status === "current");
    keyed.sort((a, b) => a.key.localeCompare(b.key));
    profile.hidden = !keyed.length;
    redraw(profile, [keyed], profileCard);
    sessions.show({ ...user, sessions: user.sessions.map((session) => ({ ...session, user_id: null })) });
  }

  const recordCard = ({ agent_id: agent, notes }) =>
    notesCard({
      title: agent ? ["Known only to agent ", named(agent)] : "Known to all agents",
      notes,
      record: { user_id: id, agent_id: agent },
      remark: !notes.length && "No notes yet.",
      reach: `The model will read it in this user's sessions with ${agent ? "this" : "any"} agent.`,
    });

  return { node, update: refresh, stop };
}
