"""What a run leaves for the checker, and what the writers' logs say must have become of each message."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from benchmarks.chaos.talk import tag_of

ERASURES = ("rewind", "delete_messages", "delete", "delete_user")
REPLICATION_LAG = 1.0
"""Seconds before a failover in which an acknowledged append may not have reached the replica."""


@dataclass
class Evidence:
    events: list = field(default_factory=list)
    """The writers' logs."""
    calls: dict = field(default_factory=dict)
    """The LLM's log."""
    finals: list = field(default_factory=list)
    """Each session's history, coverage and notes at the end."""
    marks: dict = field(default_factory=dict)
    """The tags and receipts in the raw stores at the end, and where."""
    keys: dict = field(default_factory=dict)
    """The keys of Redis once the workers have stopped, and their seconds to live."""
    faults: dict = field(default_factory=dict)
    errors: list = field(default_factory=list)
    failovers: list = field(default_factory=list)
    """When a primary was killed whose replica took over."""


@dataclass
class Sent:
    tag: str
    message: dict
    id: str | None
    """None if the append was not acknowledged."""
    append: str
    """The tag of its append's first message."""
    index: int
    began: float
    ended: float
    """Its append took effect between these two times, if at all."""
    required: bool
    """Acknowledged, and out of every erasure's reach."""
    erased_at: float = math.inf
    """When the first erasure returned that certainly reached it."""
    seq: int | None = None
    """Its place in the final history."""

    def precedes(self, other):
        return self.index < other.index if self.append == other.append else self.ended < other.began


class Ledger:
    def __init__(self, evidence):
        self.sent = {}
        self.of_session = defaultdict(list)
        self.deletions = defaultdict(list)
        for event in evidence.events:
            if event["kind"] == "append":
                self._add(
                    event, any(0 < end - event["ended"] < REPLICATION_LAG for end in evidence.failovers)
                )
        for event in evidence.events:
            if event["kind"] in ERASURES:
                self._erase(event)
        for final in evidence.finals:
            for entry in final["entries"]:
                if sent := self.sent.get(tag_of(entry["message"])):
                    sent.seq = entry["seq"]

        self.rejected = {
            tag for call in evidence.calls.values() if call["outcome"] == "rejected" for tag in call["shown"]
        }
        self.erased_at = {tag: sent.erased_at for tag, sent in self.sent.items()}
        """For receipts too: an answer is erased with any message or earlier answer that it was shown."""
        for receipt, call in evidence.calls.items():
            times = (self.erased_at.get(mark, math.inf) for mark in (*call["shown"], *call["parents"]))
            self.erased_at[receipt] = min(times, default=math.inf)

    def _add(self, event, may_be_lost):
        messages, ids = event["messages"], event["ids"]
        span = event["began"], event["ended"] if ids else math.inf
        for index, message in enumerate(messages):
            name = ids[index] if ids else None
            sent = Sent(tag_of(message), message, name, tag_of(messages[0]), index, *span, bool(ids))
            sent.required &= not may_be_lost
            self.sent[sent.tag] = sent
            self.of_session[event["session"]].append(sent)

    def _erase(self, event):
        """An append that overlaps the erasure in time, or the start of a rewind, may go either way."""
        if event["kind"] in ("delete", "delete_user"):
            self.deletions[event["session"]].append((event["began"], event["ended"]))
        named = [self.sent[tag] for tag in event["tags"]]
        for sent in named if event["kind"] == "delete_messages" else self.of_session[event["session"]]:
            start = named[0] if event["kind"] == "rewind" and sent is not named[0] else None
            if sent.began > event["ended"] or (start and sent.precedes(start)):
                continue
            sent.required = False
            if sent.ended < event["began"] and (not start or start.precedes(sent)):
                sent.erased_at = min(sent.erased_at, event["ended"])
