// The cards that answer a query, and whether a value is in the context.

import { card, clipped, el, named } from "./dom.js";
import { placeMark, sourceLink } from "./message.js";

const cantSearch = () => el("p.from", "The transcript can't be searched now.");

export function recallCard({ recalled, matches, is_searched: isSearched }, here) {
  const row = ({ source, text }, label) => el("li", clipped(text, 100), el("p.from", sourceLink(source, here), label));
  if (!isSearched && !recalled.length) return card("failing.answer", "Can't search now", null, cantSearch());
  return card(
    "recalled.answer",
    "Recalled",
    recalled.length,
    recalled.length ? el("ul.brought", recalled.map((each) => row(each))) : el("p.from", "This query adds nothing to the context."),
    el("h3", "Best matches"),
    matches.length
      ? el("ul.matches", matches.map((each) => row(each, placeMark(each.place, "left out"))))
      : isSearched ? el("p.from", "Nothing matches.") : cantSearch(),
  );
}

export function valueCard({ places, stored, is_searched: isSearched }, here) {
  const row = ({ excerpt: [before, found, after], sources, place, name }) =>
    el(
      "li",
      el("div.text", before, el("mark", found), after),
      el("p.from", place && placeMark(place), name && named(name), sources.map((source) => sourceLink(source, here))),
    );
  if (places.length) return card("window.answer.value", "Yes, it is in the context", null, el("ul", places.map(row)));
  return card(
    "failing.answer.value",
    "No, it is not in the context",
    null,
    stored.length
      ? [el("h3", "It is stored in"), el("ul", stored.map(row))]
      : isSearched ? el("p.from", "Nor was it found in this session's transcript.") : cantSearch(),
  );
}
