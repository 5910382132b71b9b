// The stored messages, each marked with what became of it in the context.

import { address, link, record } from "./address.js";
import { call } from "./api.js";
import { confirmed } from "./confirm.js";
import { button, clipped, el, fill, folded, named, number, problem, redraw, when } from "./dom.js";
import { MARKS, content, cutView, mark, speaker } from "./message.js";

const PAGE = 50;
const MOST_KEPT = 500;
const SCROLLING_PAUSE = 100;

const within = (seq, [first, last]) => first <= seq && seq <= last;
const asSeq = (text) => (/^[1-9]\d{0,14}$/.test(text) ? Number(text) : null);
const seqOf = (row) => Number(row.dataset.seq);

export class Transcript {
  #id;
  /** The address's place, until the transcript has been scrolled there. */
  #goal = null;
  #place = null;
  /** "earlier" or "later", until more such messages are drawn. */
  #growing = null;
  #scrolling;
  #legend = el("ul.legend.marks");
  #remark = el("div");
  #rows = el("ol.messages");
  #more;
  #scroll = el("div.scroll");
  node = el("div", this.#legend, this.#remark, this.#scroll);

  /** `reload` asks the server for `range`, and draws it. */
  constructor(id, reload) {
    this.#id = id;
    const more = (side, label) =>
      button("button.more", label, () => {
        this.#growing = side;
        reload();
      });
    this.#more = { earlier: more("earlier", "Earlier messages"), later: more("later", "Later messages") };
    fill(this.#scroll, this.#more.earlier, this.#rows, this.#more.later).onscroll = () => {
      clearTimeout(this.#scrolling);
      this.#scrolling = setTimeout(() => this.#recordPlace(), SCROLLING_PAUSE);
    };
  }

  /** Heads for the place in the address, unless it is there already. */
  update() {
    const { tab, first, last, at } = address();
    const place = JSON.stringify([tab, first, last, at]);
    if (place !== this.#place || (first && !at)) this.#goal = { seq: asSeq(at) ?? asSeq(first), isJump: Boolean(first && !at) };
    this.#place = place;
  }

  /** The messages to ask for: those around the goal; else those that are drawn, and new ones. */
  get range() {
    const rows = this.#rows.children;
    const kept = Math.min(rows.length, MOST_KEPT);
    if (this.#goal?.seq) return { around: this.#goal.seq, earlier: 5, later: PAGE };
    if (this.#goal || !kept) return { earlier: PAGE };
    if (this.#growing === "earlier") return { around: seqOf(rows[0]), earlier: PAGE, later: kept };
    if (this.#growing === "later") return { around: seqOf(rows[rows.length - 1]) + 1, earlier: kept, later: PAGE };
    if (this.#isAtEnd && !this.#sourceInView) return { earlier: Math.max(kept, PAGE) };
    const top = this.#top;
    const above = [...rows].indexOf(top);
    const below = rows.length - above + (this.#more.later.hidden ? PAGE : 0);
    return { around: seqOf(top), earlier: Math.min(above, MOST_KEPT), later: Math.min(below, MOST_KEPT) };
  }

  show({ entries, coverage, stats, has_earlier: hasEarlier, has_later: hasLater }) {
    const counts = Object.keys(MARKS).map((kind) => {
      const count = (coverage?.[kind] ?? []).reduce((sum, [first, last]) => sum + last - first + 1, 0);
      return count && el(`li.${kind}`, { title: MARKS[kind] }, el("b", number(count)), ` ${kind}`);
    });
    fill(this.#legend, counts);

    const follows = this.#isAtEnd && !this.#growing && !this.#sourceInView;
    const top = this.#top;
    const held = top && { seq: seqOf(top), offset: top.offsetTop - this.#scroll.scrollTop };
    const marksOf = (seq) => Object.keys(MARKS).filter((kind) => coverage?.[kind].some((span) => within(seq, span)));
    redraw(this.#rows, entries.map((entry) => ({ ...entry, marks: marksOf(entry.seq) })), (entry) => this.#row(entry));
    [this.#more.earlier.hidden, this.#more.later.hidden, this.#growing] = [!hasEarlier, !hasLater, null];

    const { first, last } = address();
    const span = asSeq(first) && [asSeq(first), Math.max(asSeq(first), asSeq(last))];
    for (const row of this.#rows.children) row.classList.toggle("source", Boolean(span) && within(seqOf(row), span));
    const isPassed = span && (!hasEarlier || entries[0]?.seq < span[0]) && (!hasLater || entries.at(-1)?.seq > span[1]);
    const remark = !stats
      ? "The transcript can't be read now."
      : !entries.length
        ? "This session has no messages."
        : isPassed && !this.#rows.querySelector(".source") && `This session has no message #${first}.`;
    redraw(this.#remark, [remark], (text) => el("p.empty", text));

    if (this.node.hidden || !stats) return;
    if (this.#goal) this.#scrollTo(this.#goal.seq, this.#goal.isJump ? 72 : 0);
    else if (follows) this.#scrollTo(null);
    else if (held) this.#scrollTo(held.seq, held.offset);
    if (this.#goal?.isJump) this.#scroll.scrollIntoView({ block: "nearest" });
    this.#goal = null;
    if (span) this.#recordPlace();
  }

  get #isAtEnd() {
    const { scrollTop, clientHeight, scrollHeight } = this.#scroll;
    return this.#more.later.hidden && scrollTop + clientHeight >= scrollHeight - 4;
  }

  /** The first row in view. */
  get #top() {
    return [...this.#rows.children].find((row) => row.offsetTop + row.offsetHeight > this.#scroll.scrollTop + 1);
  }

  /** The first highlighted row in view. The transcript doesn't follow new messages away from it. */
  get #sourceInView() {
    const { scrollTop, clientHeight } = this.#scroll;
    const isInView = (row) => row.offsetTop + row.offsetHeight > scrollTop && row.offsetTop < scrollTop + clientHeight;
    return [...this.#rows.querySelectorAll(".source")].find(isInView);
  }

  #scrollTo(seq, offset) {
    const row = seq && [...this.#rows.children].find((each) => seqOf(each) >= seq);
    this.#scroll.scrollTop = row ? row.offsetTop - offset : this.#scroll.scrollHeight;
  }

  #recordPlace() {
    if (this.#goal || !this.#scroll.checkVisibility() || !this.#top) return;
    const { tab, first, last } = address();
    // The end moves as the session grows, so an address that names a message always holds a seq.
    const at = this.#isAtEnd && !first ? undefined : `${seqOf(this.#sourceInView ?? this.#top)}`;
    record({ at });
    this.#place = JSON.stringify([tab, first, last, at]);
  }

  #row({ id, seq, at, message, speaker_id: user, metadata, marks, shortened, recalled }) {
    const json = el("div");
    const tools = el(
      "span.tools",
      button("button.link", "JSON", () => (json.firstChild ? fill(json) : this.#showJson(json, seq))),
      button("button.link", "Erase", () => this.#erase(id, seq, message)),
    );
    const row = el(
      "li",
      el("span.seq", `${seq}`),
      el("div.about", speaker(message), user && link("a.link", { user }, named(user)), when(at), tools, marks.map((kind) => mark(kind))),
      content(shortened?.message ?? message),
      shortened && [cutView(shortened.cut), folded("As it is stored", content(message))],
      recalled?.cut.length &&
        el("div.quoted.recalled", el("h3", "Recalled of it"), recalled.passages.map((text) => clipped(text, Infinity)), cutView(recalled.cut)),
      metadata && folded("Metadata", el("div.code", clipped(metadata))),
      json,
    );
    row.dataset.seq = seq;
    row.classList.add(...marks.slice(0, 1));
    return row;
  }

  #showJson(node, seq) {
    call("v1/expand", { session_id: this.#id, first: seq, last: seq }).then(
      ({ items }) => fill(node, items.map((entry) => el("div.code", clipped(JSON.stringify(entry, null, 2), 2000)))),
      (error) => fill(node, problem(error.message)),
    );
  }

  #erase(id, seq, message) {
    confirmed({
      title: `Erase message #${seq}?`,
      body: [
        el("blockquote", speaker(message), content(message, 200)),
        el("p", "It leaves the transcript and the search index, with the notes that it went into. A fork keeps its own copy. This can't be undone."),
      ],
      action: "Erase",
      path: "v1/delete_messages",
      given: () => ({ session_id: this.#id, ids: [id] }),
    });
  }
}
