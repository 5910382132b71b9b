"""What code carries out of messages that leave the window, whatever the summarizer makes of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from memory_store import tokens
from memory_store.notes.fields import fields_in
from memory_store.notes.merge import Change
from memory_store.notes.record import Note
from memory_store.notes.said import Said
from memory_store.notes.values import Value, values_in

_WEIGHTS = {
    "user": {"identifier": 6.5, "date": 4.5, "word": 2.0, "passage": 3.2},
    "call": {"identifier": 5.5, "date": 3.4, "word": 2.6, "passage": 0.0},
    "assistant": {"identifier": 4.2, "date": 3.2, "word": 1.0, "passage": 1.6},
    "tool": {"identifier": 3.6, "date": 2.8, "word": 1.3, "passage": 1.2},
}
"""By who gave a value, and its kind. What the agent passed to a tool, it is likely to need again."""
_FEW = 8
"""Values beyond so many of one label in one message weigh less and less: they are a listing."""
_MOST = 2000
_LONGEST_QUOTE = 1000


def carry(messages: Sequence[Said], cap: int, encoding: str) -> list[Change]:
    """Exact values, and quotes of important messages. `cap` is what memory has to show them in."""
    notes: list[Note] = []
    for said in messages:
        if said.importance > 1 and said.whole.strip():
            notes.append(_quote(said, min(max(cap * 2 // 3, 40), _LONGEST_QUOTE), encoding))
        if said.role == "tool":
            notes += _notes(said, "tool", fields_in(said.text, said.name))
        else:
            notes += _notes(said, "user" if said.role == "user" else "assistant", values_in(said.text))
        notes += _notes(
            said, "call", chain.from_iterable(fields_in(given, name) for name, given in said.calls)
        )
    return [Change(note) for note in notes]


def _notes(said: Said, giver: str, values: Iterable[Value]) -> Iterator[Note]:
    seen: set[str] = set()
    listed: Counter[tuple[str, str]] = Counter()
    for kind, label, text in islice(values, _MOST):
        if text in seen or not (weight := _WEIGHTS[giver][kind]):
            continue
        seen.add(text)
        listed[kind, label] += 1
        weight *= min(_FEW / listed[kind, label], 4 * _FEW / len(seen), 1) ** 0.3
        if kind != "passage":
            yield said.note("values", f"{label}: {text}" if label else text, weight, "code", text)
        else:
            yield said.note("values", f"{label}: {text}" if label else said.quoted(text), weight, "code")


def _quote(said: Said, limit: int, encoding: str) -> Note:
    text = said.whole.strip()
    if tokens.head(text, limit, encoding) != text:
        head, tail = tokens.head(text, limit * 3 // 5, encoding), tokens.tail(text, limit // 5, encoding)
        text = f"{head} [… message {said.seq} shortened …] {tail}"
    return said.note("quotes", said.quoted(text), 10 * said.importance, "code")
