"""Which messages an LLM's note rests on, so that erasing one of them takes the note too."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from memory_store import ranges
from memory_store.notes.key_terms import key_terms, short_terms
from memory_store.notes.record import Note, Source
from memory_worker.compaction.message_text import MessageText
from memory_worker.summarizers.base import Task


class Trace(NamedTuple):
    """A note's `depends_on` and `borrowed`."""

    depends_on: tuple[ranges.Range, ...]
    borrowed: tuple[Source, ...]


class Tracer:
    def __init__(self, task: Task) -> None:
        self._task = task

    def trace(self, text: str, cited: Sequence[MessageText], replaced: Sequence[Note] = ()) -> Trace:
        """The cited messages, and the question that they answer.

        A word that they lack adds where it came from: a replaced note, another message, or another note.
        """
        spans = [(cited[0].seq, cited[-1].seq)]
        before = [
            said for said in (self._task.earlier, *self._task.messages) if said and said.seq < spans[0][0]
        ]
        if before and before[-1].role == "assistant" and re.search("[?？]", before[-1].text):
            spans.append((before[-1].seq, cited[0].seq))
        left = _terms(text).difference(*(self._said[said.seq] for said in cited))
        lenders = [note for note in replaced if left & _terms(note.text)]
        left = left.difference(*(_terms(note.text) for note in lenders))
        spans += [(seq, seq) for seq, terms in self._said.items() if left & terms]
        left = left.difference(*self._said.values())
        lenders += [note for note, terms in self._noted if left & terms]
        left = left.difference(*(terms for _, terms in self._noted))
        if (summary := self._task.summary) and left & _terms(summary.text):
            lenders.append(summary)

        borrowed = []
        for note in lenders:
            if note.last and not note.sources:
                spans += note.depends_on or [(note.first or 1, note.last)]
            for source in (*note.sources, *note.borrowed):
                if source.session_id == self._task.session_id:
                    spans.append((source.first, source.last))
                else:
                    borrowed.append(source)
        return Trace(tuple(ranges.merge(spans)), tuple(dict.fromkeys(borrowed)))

    @cached_property
    def _said(self) -> dict[int, set[str]]:
        return {said.seq: _terms(f"{said.name} {said.whole}") for said in self._task.messages}

    @cached_property
    def _noted(self) -> list[tuple[Note, set[str]]]:
        task = self._task
        notes = (*task.notes, *task.user_notes, *task.values)
        return [(note, _terms(note.text)) for note in notes]


def _terms(text: str) -> set[str]:
    """A date that the model worked out is no word of any message or note."""
    text = re.sub(r"\b\d{4}-\d\d(?:-\d\d)?", " ", text, flags=re.ASCII)
    return key_terms(text) | short_terms(text)
