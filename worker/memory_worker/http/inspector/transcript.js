// The stored messages, each marked with what became of it in the context.

import { call } from "./api.js";
import { el, fill, loader, number, problem, when } from "./dom.js";
import { answered, content, folded, speaker } from "./message.js";

const PAGE = 50;
const MARKS = {
  summarized: "Folded into notes. The model sees those instead.",
  omitted: "Not in the context, and not folded into notes.",
  shortened: "In the context, but cut. It is stored whole.",
  verbatim: "In the context, word for word.",
  recalled: "Brought back by the query.",
};

const within = (seq, [first, last]) => first <= seq && seq <= last;

export class Transcript {
  #id;
  #context;
  #entries = [];
  #earlier = false;
  #later = false;
  #span = null;
  #turn = 0;
  #legend = el("ul.legend.marks");
  #list = el("div.scroll");
  node = el("div", this.#legend, this.#list);

  constructor(id) {
    this.#id = id;
  }

  open(context, span) {
    this.#context = context;
    const keys = Object.keys(MARKS).map((mark) => {
      const count = (context?.coverage?.[mark] ?? []).reduce((sum, [first, last]) => sum + last - first + 1, 0);
      return count && el(`li.${mark}`, { title: MARKS[mark] }, el("b", number(count)), ` ${mark}`);
    });
    fill(this.#legend, keys);
    return this.show(span);
  }

  /** Show the messages of a seq range, or else the newest. */
  async show(span) {
    const turn = ++this.#turn;
    try {
      const [before, after] = await Promise.all(
        span ? [this.#page(span[0], true, 5), this.#page(span[0] - 1, false)] : [this.#page(null, true)],
      );
      if (turn !== this.#turn) return;
      this.#entries = [...before.items.reverse(), ...(after?.items ?? [])];
      [this.#earlier, this.#later, this.#span] = [before.next, after?.next, span];
    } catch (error) {
      if (turn === this.#turn) fill(this.#list, problem(error.message));
      return;
    }
    this.#draw();
    const source = this.#list.querySelector(".source");
    this.#list.scrollTop = source ? source.offsetTop - 72 : this.#list.scrollHeight;
    if (source) this.#list.scrollIntoView({ block: "nearest" });
  }

  /** This server's cursor is a seq, which lets a page begin anywhere. Other callers must not rely on that. */
  #page(seq, newest_first, limit = PAGE) {
    return call("history", { session_id: this.#id, cursor: seq === null ? null : `${seq}`, limit, newest_first });
  }

  async #extend(back) {
    const turn = this.#turn;
    const page = await this.#page(this.#entries.at(back ? 0 : -1).seq, back);
    if (turn !== this.#turn) return;
    const { scrollTop, scrollHeight } = this.#list;
    if (back) [this.#entries, this.#earlier] = [[...page.items.reverse(), ...this.#entries], page.next];
    else [this.#entries, this.#later] = [[...this.#entries, ...page.items], page.next];
    this.#draw();
    this.#list.scrollTop = scrollTop + (back ? this.#list.scrollHeight - scrollHeight : 0);
  }

  #draw() {
    fill(
      this.#list,
      this.#earlier && loader("Earlier messages", () => this.#extend(true)),
      el("ol.messages", this.#entries.map((entry) => this.#row(entry))),
      this.#later && loader("Later messages", () => this.#extend(false)),
      !this.#entries.length && el("p.empty", "This session has no messages."),
    );
  }

  #row({ seq, at, message, metadata }) {
    const coverage = this.#context?.coverage;
    const marks = Object.keys(MARKS).filter((mark) => coverage?.[mark].some((span) => within(seq, span)));
    const sent = marks.includes("shortened") && this.#resultAsSent(message);
    const row = el(
      "li",
      el("span.seq", `${seq}`),
      el("div.about", speaker(message), when(at), marks.map((mark) => el(`span.mark.${mark}`, { title: MARKS[mark] }, mark))),
      sent
        ? [content(sent), el("details", el("summary", "As it is stored"), content(message))]
        : content(message),
      metadata && folded("Metadata", metadata),
    );
    row.classList.add(...marks.slice(0, 1));
    row.classList.toggle("source", Boolean(this.#span) && within(seq, this.#span));
    return row;
  }

  /** A context's messages have no seqs, so only a result whose call id is there once can be told for sure. */
  #resultAsSent(message) {
    const [id, ...more] = answered(message);
    const found = this.#context.messages.filter((sent) => sent.role === "tool" && sent.tool_call_id === id);
    return !more.length && found.length === 1 && found[0];
  }
}
