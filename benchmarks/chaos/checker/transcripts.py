"""A session's final history against the writers' logs."""

import math
from collections import Counter
from itertools import groupby, pairwise

from benchmarks.chaos.formats import in_format
from benchmarks.chaos.talk import session_of, tag_of


def check_transcript(final, ledger):
    stored = []
    for entry in final["entries"]:
        sent = ledger.sent.get(tag_of(entry["message"]))
        if not sent or session_of(sent.tag) != final["session"]:
            yield "altered", f"nobody appended seq {entry['seq']} here"
            continue
        stored.append(sent)
        if entry["message"] != in_format(final["format"], sent.message) or sent.id not in (None, entry["id"]):
            yield "altered", f"{sent.tag} is not as it was acknowledged"
        if sent.erased_at < math.inf:
            yield "erased", f"{sent.tag} is in the history"

    copies = Counter(sent.tag for sent in stored)
    yield from (("doubled", tag) for tag, count in copies.items() if count > 1)
    present = {sent.append for sent in stored}
    for sent in ledger.of_session[final["session"]]:
        if sent.tag not in copies and sent.required:
            yield "lost", sent.tag
        elif sent.tag not in copies and sent.append in present and sent.erased_at == math.inf:
            yield "reordered", f"{sent.tag} is missing from an append that was stored"

    if any(before["seq"] >= after["seq"] for before, after in pairwise(final["entries"])):
        yield "reordered", "the seqs don't rise"
    runs = Counter(append for append, _ in groupby(sent.append for sent in stored))
    yield from (("reordered", f"the append of {tag} is split") for tag, count in runs.items() if count > 1)
    yield from out_of_order(stored)


def out_of_order(stored):
    """Messages that stand after one which was certainly appended later."""
    latest = None
    for before, sent in pairwise(stored):
        latest = before if latest is None or before.began > latest.began else latest
        if sent.precedes(before) or sent.precedes(latest):
            yield "reordered", f"{sent.tag} stands too late"
