"""Which messages an LLM's note may rest on, so that an erasure of others can leave it."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise

from memory_store import ranges
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note
from memory_store.text import HAN
from memory_worker.compaction.message_text import MessageText
from memory_worker.summarizers.base import Task

_WORD = re.compile(rf"[^\W_{HAN}]+")


class Dependencies:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._is_telling = cache(_is_telling)

    def of(
        self, text: str, cited: Sequence[MessageText], replaced: Sequence[Note]
    ) -> tuple[ranges.Range, ...]:
        """The messages that it cites, and those that have a word of it which the cited ones lack.

        With a word that no message has, it may rest on any of the batch, and on the notes with that word.
        What a user's note takes from other notes is traced by their sources instead.
        """
        messages = self._task.messages
        first, last = messages[0].seq, messages[-1].seq
        own = set[str]().union(*(self._said[said.seq] for said in cited))
        foreign = self._words(text) - own
        used = {said.seq for said in cited} | {seq for seq, words in self._said.items() if foreign & words}
        spans = [(seq, seq) for seq in used] + [(cited[0].seq, cited[-1].seq)]
        # A question and its answer only mean something together.
        for asked, answer in pairwise(messages):
            if (answer.seq in used and answer.role != asked.role) or (
                asked.seq in used and asked.role != "user"
            ):
                spans.append((asked.seq, answer.seq))
        foreign = foreign.difference(*self._said.values())
        lenders = [*replaced, *(note for note, words in self._noted if foreign & words)]
        if any(not key_terms(word) & own for word in foreign):
            spans.append((first, last))
        for note in lenders if self._task.scope == "session" else ():
            # An LLM's note from an older release may rest on all that came before it.
            start = 1 if note.origin == "llm" else (note.first or 1) - 1
            spans += note.depends_on or [(start, note.last or last)]
        return tuple(ranges.merge(spans))

    @cached_property
    def _said(self) -> dict[int, set[str]]:
        return {said.seq: self._words(said.whole) for said in self._task.messages}

    @cached_property
    def _noted(self) -> list[tuple[Note, set[str]]]:
        return [(note, self._words(note.text)) for note in (*self._task.notes, *self._task.values)]

    def _words(self, text: str) -> set[str]:
        """Key terms, and whole words too: stems would take one name for another, and miss "42" or "MS"."""
        return key_terms(text) | {w.casefold() for w in filter(self._is_telling, set(_WORD.findall(text)))}


def _is_telling(word: str) -> bool:
    return word.isdigit() or (word.isupper() and len(word) > 1) or bool(key_terms(word))
