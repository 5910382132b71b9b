"""Searches, forks, pins and appends with `if_version`, against what had been acknowledged by then."""

import math
from collections import Counter

from benchmarks.chaos.checker.transcripts import out_of_order
from benchmarks.chaos.talk import POISON, session_of


def check_search(search, ledger):
    yield from _shown(search, ledger)
    sought = ledger.sent[search["query"]]
    # A writer's only system message opens its session, and stored instructions aren't searched.
    if sought.required and sought.message["role"] != "system" and sought.tag not in search["marks"]:
        yield "unfound", search["query"]


def check_fork(fork, ledger):
    """Its history has all that certainly came before the message it was forked at, and nothing after."""
    yield from _shown(fork, ledger)
    end = ledger.sent[fork["before"]]
    copied = [ledger.sent[tag] for tag in fork["marks"] if tag in ledger.sent]
    yield from (("doubled", tag) for tag, count in Counter(fork["marks"]).items() if count > 1)
    yield from out_of_order(copied)
    yield from (("fork", f"{s.tag} is past its end") for s in copied if s is end or end.precedes(s))
    for sent in ledger.of_session[fork["session"]]:
        if sent.required and sent.precedes(end) and sent.tag not in fork["marks"]:
            yield "fork", f"{sent.tag} is missing"


def check_request(request, ledger):
    """A context in the format that its session is stored in."""
    yield from _shown(request, ledger)
    if request["refusal"]:
        yield "unsendable", request["refusal"]
    if request["tokens"] > request["limit"]:
        yield "budget", f"{request['tokens']} tokens, of {request['limit']}"


def check_pins(read, ledger):
    if read["shown"] != read["pinned"]:
        yield "pin", f"{read['shown']} in place of {read['pinned']}"


def check_version(append, ledger):
    if append["outdated"] and append["accepted"]:
        yield "version", "an append was accepted with a version from before an erasure"


def _shown(event, ledger):
    for mark in event["marks"]:
        if mark == POISON:
            yield "poison", "a failed summary is in the memory"
        elif ledger.erased_at.get(mark, math.inf) < event["began"]:
            yield "erased", mark
        elif event["kind"] != "request" and (mark not in ledger.sent or session_of(mark) != event["session"]):
            yield "altered", f"nobody appended {mark} here"
