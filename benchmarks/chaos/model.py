"""The scripted summarizer, which logs what it is shown.

Each good answer replaces the note that holds the previous answer's receipt by one with its own. So the
receipt in a session's final notes leads back through exactly the answers that were committed. That
note is still pending if some of its messages have been read but not yet folded.
"""

import json
import random
import re
import threading
import time
import zlib
from collections import Counter

from benchmarks.chaos.talk import POISON, RECEIPT, SECRET, SPOKEN, TAG, tags_in
from tests.support import llm

_LETTERS = str.maketrans("0123456789", "abcdefghij")
"""With digits a receipt would be an identifier that the model was not shown, and its note be dropped."""
_TOLD = re.compile(rf"My code is ({SECRET.pattern})")
_CURSED = "LLM: one range refused every time"
_FAILURES = llm.FAULTS | {
    "context_too_long": llm.context_too_long(),
    "not_json": llm.Completion(f"Here is a summary: {POISON}"),
    "refusal": llm.refusal(POISON),
}
_ABOUT_THE_MESSAGES = (
    "empty",
    "refusal",
    "no_choices",
    "cut_off",
    "content_filter",
    "context_too_long",
    "not_json",
)
LLM_FAULTS = (*(f"LLM: {name}" for name in _FAILURES), _CURSED)


def shown_in(body):
    """The notes of a summarizer's request, and what follows them."""
    notes, _, messages = body["messages"][-1]["content"].partition("</notes>")
    return notes, messages


def note(text, quote, importance=1, **fields):
    change = {"op": "add", "about": "session", "section": "done", "text": text, "quote": quote}
    return change | {"importance": importance} | fields


def answer(*changes, summary=""):
    return json.dumps({"changes": changes, "summary": summary})


def _other_changes(rng, notes, messages):
    for secret in _TOLD.findall(messages):
        yield note(f"Has {secret}", f"My code is {secret}", 3, about="user")
    if said := re.findall(rf"(?m)^\[\d+\] user: ({TAG.pattern})", messages):
        tag = rng.choice(said)
        yield note(f"Someone said {tag}", tag, about="user")
        # This one must go when a message of the user's other session is erased.
        if rng.random() < 0.2 and (known := re.findall(rf"(?m)^u\d+ Someone said ({TAG.pattern})", notes)):
            yield note(f"Said {tag} after {rng.choice(known)}", tag, 3)
    for mark in re.findall(rf"I keep ({SPOKEN.pattern})", messages):
        yield note(f"Keeps {mark}", f"I keep {mark}", 3, about="user")
    if rng.random() < 0.1:
        yield note(POISON, POISON)


class Model:
    def __init__(self, seed, on_fault):
        self.fault_rate = 0.0
        self.calls = {}
        """By receipt: the tags `shown`, the receipts among the notes (`parents`), the secrets that
        it `forgot`, the `outcome`, the members' marks anywhere in the request (`spoken`), and `is_group`."""
        self._rng = random.Random(f"{seed} model")
        self._on_fault = on_fault
        self._deck = []
        self._dealt = 0
        self._refusals = Counter()
        self._lock = threading.Lock()

    def __call__(self, body):
        notes, messages = shown_in(body)
        messages, _, remarks = messages.partition("</messages>")
        if "failed a check" in remarks:  # it insists on the note that it made up
            return answer(note(POISON, POISON))
        if "further notes" in remarks:
            return answer()
        shown, earlier = tags_in(messages), re.findall(rf"(?m)^(n\d+) .*({RECEIPT.pattern})", notes)
        forgot = re.findall(rf"Forget ({SECRET.pattern})", messages)
        with self._lock:
            receipt, fault = f"zr{len(self.calls)}r".translate(_LETTERS), self._fault(shown)
            outcome = "rejected" if fault in _ABOUT_THE_MESSAGES else "failed" if fault else "answered"
            parents = [parent for _, parent in earlier]
            self.calls[receipt] = {"shown": shown, "parents": parents, "forgot": forgot, "outcome": outcome}
            self.calls[receipt] |= {
                "spoken": SPOKEN.findall(notes + messages),
                "is_group": "group" in remarks,
            }
            rng = random.Random(self._rng.random())
        time.sleep(rng.uniform(0, 0.3))
        quote = next(iter(shown), messages.rstrip()[-20:])
        if fault == "cut_off":  # valid but for its finish_reason
            return llm.cut_off(answer(note(POISON, quote), summary=POISON))
        if fault:
            return _FAILURES[fault]
        seqs = [int(seq) for seq in re.findall(r"(?m)^\[(\d+)\] ", messages)]
        replacing = {
            "op": "replace",
            "ids": [handle for handle, _ in earlier],
            "first": seqs[0],
            "last": seqs[-1],
        }
        changes = [note(f"Receipt {receipt}", quote, 5, **replacing), *_other_changes(rng, notes, messages)]
        changes += [{"op": "forget", "text": secret, "quote": f"Forget {secret}"} for secret in forgot]
        # It is careless: code must keep a forgotten secret out of the summary.
        secrets = SECRET.findall(notes.partition("Summary so far")[2]) + _TOLD.findall(messages)
        return answer(
            *changes, summary=" ".join([f"Receipt {receipt}.", *(f"Told {each}." for each in secrets[-2:])])
        )

    def _fault(self, shown):
        if cursed := [tag for tag in shown if zlib.crc32(tag.encode()) % 500 == 0]:
            self._refusals[cursed[0]] += 1
            if self._refusals[cursed[0]] == 3:
                self._on_fault(_CURSED)
            return "refusal"
        # Dealt from a deck, the first time quickly, so that even a short run meets them all.
        if self._rng.random() >= self.fault_rate * (3 if self._dealt < len(_FAILURES) else 1):
            return None
        self._dealt += 1
        self._deck = self._deck or self._rng.sample(list(_FAILURES), len(_FAILURES))
        self._on_fault(f"LLM: {self._deck[-1]}")
        return self._deck.pop()
