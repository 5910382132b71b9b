"""The scripted summarizer, which logs what it is shown.

Each good answer replaces the note that holds the previous answer's receipt by one with its own. So the
receipt in a session's final notes leads back through exactly the answers that were committed.
"""

import json
import random
import re
import threading
import time
import zlib
from collections import Counter

from benchmarks.chaos.talk import POISON, RECEIPT, tags_in
from tests.support import llm

_LETTERS = str.maketrans("0123456789", "abcdefghij")
"""With digits a receipt would be an identifier that the model was not shown, and its note be dropped."""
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
    """The notes that a summarizer's request lets it change, and its messages."""
    notes, _, messages = body["messages"][-1]["content"].partition("</notes>")
    return "\n".join(re.findall(r"(?m)^n\d+ .*", notes)), messages


def answer(*changes):
    """A reply of notes, each as text, importance and the notes that it replaces."""
    listed = [
        {
            "op": "replace" if ids else "add",
            "ids": ids,
            "section": "goals",
            "text": text,
            "importance": weight,
        }
        for text, weight, ids in changes
    ]
    return json.dumps({"changes": listed})


class Model:
    def __init__(self, seed, on_fault):
        self.fault_rate = 0.0
        self.calls = {}
        """By receipt: the tags `shown`, the receipts among the notes (`parents`), and the `outcome`."""
        self._rng = random.Random(f"{seed} model")
        self._on_fault = on_fault
        self._deck = []
        self._dealt = 0
        self._refusals = Counter()
        self._lock = threading.Lock()

    def __call__(self, body):
        notes, messages = shown_in(body)
        shown = tags_in(messages)
        with self._lock:
            receipt, fault = f"zr{len(self.calls)}r".translate(_LETTERS), self._fault(shown)
            outcome = "rejected" if fault in _ABOUT_THE_MESSAGES else "failed" if fault else "answered"
            self.calls[receipt] = {"shown": shown, "parents": RECEIPT.findall(notes), "outcome": outcome}
            delay, quoted = self._rng.uniform(0, 0.3), self._rng.choice(shown or [""])
        time.sleep(delay)
        if fault == "cut_off":  # valid but for its finish_reason
            return llm.cut_off(answer((POISON, 5, [])))
        if fault:
            return _FAILURES[fault]
        earlier = re.findall(rf"(?m)^(n\d+) .*{RECEIPT.pattern}", notes)
        return answer((f"Receipt {receipt}", 5, earlier), (f"Someone said {quoted}", 1, []))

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
