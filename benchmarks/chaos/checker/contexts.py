"""One context that a writer read, against what had been acknowledged by then."""

import json
import math
from collections import Counter

from benchmarks.chaos.checker.tokens import tokens_of
from benchmarks.chaos.checker.transcripts import out_of_order
from benchmarks.chaos.talk import MARK, POISON, session_of, tag_of

_PARTS = ("verbatim", "shortened", "summarized", "omitted")


def check_context(context, ledger):
    messages = context["messages"]
    if not (counted := tokens_of(messages)) <= context["tokens"] <= context["limit"]:
        yield "budget", f"{counted} tokens, reported as {context['tokens']}, of {context['limit']}"
    window = [message for message in messages if message["role"] != "system"]
    yield from (("unsendable", fault) for fault in _unsendable(window))

    for mark in set(MARK.findall(json.dumps(messages))):
        if mark == POISON:
            yield "poison", "a failed summary is in the memory"
        elif ledger.erased_at.get(mark, math.inf) < context["began"]:
            yield "erased", mark

    if context.get("converted"):
        window = [piece for message in window for piece in _as_sent(message, ledger)]
    tagged = [(tag, message) for message in window if (tag := tag_of(message))]
    for tag, count in Counter(tag for tag, _ in tagged).items():
        if count > 1:
            yield "doubled", tag
        if tag not in ledger.sent or session_of(tag) != context["session"]:
            yield "altered", f"nobody appended {tag} here"
            return
    # A result moves up to its call, past what other writers appended in between.
    steps = [ledger.sent[tag] for tag, message in tagged if message["role"] != "tool"]
    yield from out_of_order(steps)
    # Appends that outlive a deletion are numbered anew by it, so a read during one may have either seqs.
    deletions = ledger.deletions[context["session"]]
    if not context["degraded"] and not any(
        a < context["ended"] and context["began"] < b for a, b in deletions
    ):
        yield from (("stale", fault) for fault in _stale(context, dict(tagged), steps, ledger))


def _as_sent(message, ledger):
    """Conversion makes one message of an assistant's calls and the texts beside them, sent apart."""
    pieces = [{**message, "content": None, "tool_calls": [call]} for call in message.get("tool_calls", ())]
    if not pieces:
        return [message]
    texts = []
    for line in message["content"].split("\n") if message["content"] else ():
        if texts and tag_of(line) in (None, tag_of(texts[-1])):
            texts[-1] += f"\n{line}"
        else:
            texts.append(line)
    pieces += [{"role": "assistant", "content": text} for text in texts]
    sent = (ledger.sent.get(tag_of(piece)) for piece in pieces)
    order = {each.tag: (each.ended, each.index) for each in sent if each}
    return sorted(pieces, key=lambda piece: order.get(tag_of(piece), ()))


def _unsendable(window):
    waiting = []
    for message in window:
        if message["role"] == "tool":
            if message["tool_call_id"] in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                yield "a result without its call"
            continue
        if waiting:
            yield "a call without its result"
        if message.get("tool_calls") == [] or not (message.get("content") or message.get("tool_calls")):
            yield "an empty message"
        waiting = [call["id"] for call in message.get("tool_calls", ())]
        for call in message.get("tool_calls", ()):
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                yield "arguments that are not JSON"


def _stale(context, shown, steps, ledger):
    """Judged on the messages that were acknowledged before the read and are still there at the end."""
    if context["coverage"] is None:
        yield "no coverage, though it is not degraded"
        return
    covered = [
        (seq, part) for part in _PARTS for a, b in context["coverage"][part] for seq in range(a, b + 1)
    ]
    parts = dict(covered)
    if len(parts) < len(covered):
        yield "a seq is covered twice"
    known = [s for s in ledger.of_session[context["session"]] if s.seq and s.ended < context["began"]]
    # After the user message that leads it, the window is an unbroken run up to the newest message.
    run = next((step.seq for step in steps[1:] if step.seq and step.ended < context["began"]), math.inf)
    users = [sent for sent in known if sent.message["role"] == "user"]
    newest = max(users, key=lambda sent: sent.seq, default=None)
    for sent in known:
        part, role = parts.get(sent.seq), sent.message["role"]
        if part is None:
            yield f"{sent.tag} is not covered"
        elif role == "system":
            continue
        elif part == "verbatim" and shown.get(sent.tag) != sent.message:
            yield f"{sent.tag} is not verbatim, as coverage has it"
        elif part in ("summarized", "omitted") and (sent.tag in shown or (role != "tool" and sent.seq > run)):
            yield f"{sent.tag} is {part}, within the window"
    later = [
        step for step in steps if step.message["role"] == "user" and not (newest and step.precedes(newest))
    ]
    if newest and not later:
        yield f"the newest user message, {newest.tag}, is missing"
