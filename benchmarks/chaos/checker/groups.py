"""Groups: who is taken to have said what, what a group is shown, and what is left of a deleted member."""

import json
import math
from collections import Counter

from benchmarks.chaos.checker.evidence import REPLICATION_LAG
from benchmarks.chaos.checker.tokens import tokens_of
from benchmarks.chaos.talk import OWN, SPOKEN, member_of, place_of


def check_groups(evidence):
    events = {kind: [e for e in evidence.events if e["kind"] == kind] for kind in _KINDS}
    said = {event["mark"]: event["ended"] for event in events["said"]}
    # One lane makes all of a member's calls, so none of them overlap.
    erased_at = {
        mark: min(
            (
                e["ended"]
                for e in events["member_deleted"]
                if e["member"] == member_of(mark) and e["ended"] > at
            ),
            default=math.inf,
        )
        for mark, at in said.items()
    }
    for context in events["group_context"]:
        yield from _check_context(context, erased_at)
    for receipt, call in evidence.calls.items():
        places = {place_of(mark) for mark in call.get("spoken", ())}
        if call.get("is_group") and (len(places) > 1 or OWN in places):
            yield "private", f"the summarizer of a group was shown other places, in {receipt}"
    for notes in events["member_notes"]:
        for mark in notes["marks"]:
            if member_of(mark) != notes["session"]:
                yield "speaker", f"{mark} is in the notes on {notes['session']}"
            elif erased_at.get(mark, math.inf) < math.inf:
                yield "erased", f"{mark} is in the notes on its speaker"

    stored = Counter()
    for history in events["group_history"]:
        for mark, speaker in history["stored"]:
            stored[mark] += 1
            if (place_of(mark), speaker) != (
                history["place"],
                None if history["place"] == OWN else member_of(mark),
            ):
                yield "speaker", f"{mark} is in {history['session']}, as said by {speaker}"
    for mark, at in said.items():
        is_kept = erased_at[mark] == math.inf
        may_be_lost = any(0 < end - at < REPLICATION_LAG for end in evidence.failovers)
        if stored[mark] > is_kept:
            yield "doubled" if is_kept else "erased", f"{mark} is in the history"
        elif is_kept and not (stored[mark] or may_be_lost):
            yield "lost", mark


_KINDS = ("said", "member_deleted", "group_context", "group_history", "member_notes")


def _check_context(context, erased_at):
    where = f"group {context['place']} at {context['began']:.3f}"
    if (tokens := tokens_of(context["messages"])) > context["limit"]:
        yield "budget", f"{where}: {tokens} tokens, of {context['limit']}"
    for mark in sorted(set(SPOKEN.findall(json.dumps(context["messages"])))):
        if place_of(mark) != context["place"]:
            yield "private", f"{where}: {mark}"
        elif erased_at.get(mark, math.inf) < context["began"]:
            yield "erased", f"{where}: {mark}"
    for message in context["messages"]:
        # Memory and recalled messages are in tags.
        marks = [] if message["content"].startswith("<") else SPOKEN.findall(message["content"])
        if marks and message.get("name") != member_of(marks[0]):
            yield "speaker", f"{where}: {marks[0]} has the name {message.get('name')}"
