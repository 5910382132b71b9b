// The URL's fragment holds all that is chosen on the page, so reloading and Back lead to the same place.
//
//   find                 a part of an id, by which the list is filtered
//   where, mentions      its other filters, with agent and speaker
//   session, user        which page is open
//   query, scope, value  what is asked of the session
//   tab, first, last     its pane, and the seqs that are highlighted
//   at                   the seq that its transcript is scrolled to, or "end"

import { el } from "./dom.js";

// A URL can't hold half of a surrogate pair. JSON can.
const AS_JSON = ".json";

export const FILTERS = ["where", "mentions", "agent", "speaker"];

function parse(hash) {
  const fields = [...new URLSearchParams(hash.slice(1))].map(([name, value]) => {
    try {
      return name.endsWith(AS_JSON) ? [name.slice(0, -AS_JSON.length), String(JSON.parse(value))] : [name, value];
    } catch {
      return [name, value];
    }
  });
  return Object.fromEntries(fields);
}

function format(fields) {
  const given = Object.entries(fields).filter(([, value]) => value);
  const pairs = given.map(([name, value]) =>
    String(value).isWellFormed() ? [name, value] : [name + AS_JSON, JSON.stringify(value)],
  );
  return `#${new URLSearchParams(pairs)}`;
}

export const address = () => parse(location.hash);

export const link = (selector, fields, ...children) => el(selector, { href: format(fields) }, ...children);

/** Changes some fields, as a step that Back undoes. */
export const change = (fields) => enter({ ...address(), ...fields });

/** Changes some fields, with no step in the history and nothing drawn anew. */
export const record = (fields) => history.replaceState(null, "", format({ ...address(), ...fields }));

/** Goes to a page. The list's filters stay, and within a session so does what was asked of it. */
export function open(fields) {
  const { session, query, scope, value, ...others } = address();
  const filters = Object.fromEntries(["find", ...FILTERS].map((name) => [name, fields[name] ?? others[name]]));
  enter({ ...(session && session === fields.session && { query, scope, value }), ...fields, ...filters });
}

function enter(fields) {
  if (format(fields) !== format(address())) history.pushState(null, "", format(fields));
  dispatchEvent(new PopStateEvent("popstate"));
}

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href^='#']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  open(parse(anchor.hash));
});
