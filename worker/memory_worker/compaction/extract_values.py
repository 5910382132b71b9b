"""What code carries out of messages that leave the window, whatever the summarizer makes of them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from memory_store import tokens
from memory_store.notes.record import Kind, Note
from memory_store.text import is_chinese
from memory_worker.compaction.json_values import fields_in
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.quoting import ELIDED, code_blocks, without_code
from memory_worker.compaction.source_code import without_source
from memory_worker.compaction.text_values import Value, kind_of, values_in
from memory_worker.compaction.value_labels import label_asked_for
from memory_worker.compaction.voice import VoiceState, turns_of, without_our_blocks

_GIVERS = ("user", "call", "assistant", "tool")
_WEIGHTS = {
    "identifier": (6.5, 4.25, 4.2, 3.8),
    "index":      (0.0, 4.25, 0.0, 4.2),
    "date":       (5.0, 2.8, 3.8, 3.3),
    "number":     (5.0, 0.0, 1.3, 0.0),
    "word":       (0.0, 3.4, 0.0, 2.6),
    "symbol":     (3.5, 2.2, 1.2, 1.3),
    "outcome":    (0.0, 3.0, 0.0, 3.8),
    "line":       (0.0, 3.0, 0.0, 3.3),
    "passage":    (2.9, 1.2, 1.3, 1.2),
}  # fmt: skip
"""By a value's kind, for each giver. What the agent passed to a tool, it is likely to need again."""
_IN_RECORD = 1.4
"""A value tells more in its record than alone. It stays under `rank.LASTING`, so that old records fade."""
_FEW = 8
"""Values beyond so many of one label in one message weigh less and less: they are a listing."""
_MOST = 2000
_MOST_LINKS = 2
_LECTURE = 1500
"""Characters from which a reply explains or advises."""
_LONGEST_QUOTE = 1000
_LONGEST_CALL = 120
_BARE_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")


def extract_values(
    messages: Sequence[MessageText], cap: int, encoding: str, earlier: MessageText | None = None
) -> list[Change]:
    """Exact values, and quotes of important and system messages. `cap` is what memory has to show them in.

    `earlier` is the message before these, which may have asked for a value.
    """
    notes: list[Note] = []
    for before, said in zip([earlier, *messages], map(without_our_blocks, messages), strict=False):
        if (said.importance > 1 or said.role == "system") and said.whole.strip():
            notes.append(_quote(said, min(max(cap * 2 // 3, 40), _LONGEST_QUOTE), encoding))
        if said.role == "tool":
            notes += _notes(said, "tool", _of_result(said))
        elif said.role == "user":
            asked = label_asked_for(before.text) if before and before.role == "assistant" else ""
            notes += _notes(said, "user", _of_user(replace(said, text=without_code(said.text))), asked)
            # What stands in a fence is mostly a program's output, whose lines are no sentences.
            for block in code_blocks(without_source(said.text)):
                notes += _notes(said, "tool", fields_in(block, _pasted_label(block)))
        else:
            notes += _notes(said, "assistant", _of_reply(said))
        for name, given in said.calls:
            notes += _notes(said, "call", fields_in(given, name, is_call=True))
    return [Change(note) for note in notes]


def _of_result(said: MessageText) -> Iterator[Value]:
    """A result that is one bare number means nothing without the call that it answers."""
    text = said.text.strip()
    if not _BARE_NUMBER.fullmatch(text):
        # Lines from two calls of one tool must not pass for each other, so they name what was asked about.
        asked_about = fields_in(said.call_arguments, said.name, is_call=True)
        subject = next((each.text for each in asked_about if each.kind == "identifier"), "")
        for value in fields_in(said.text, said.name):
            is_line = value.label == said.name and value.kind in ("passage", "line", "outcome")
            is_loose = is_line and not value.record and subject not in value.text
            yield value._replace(label=f"{said.name}({subject})", repeats_call=True) if is_loose else value
        return
    asked = " ".join(said.call_arguments.split())
    is_known = bool(said.call_seq) and len(asked) <= _LONGEST_CALL
    may_be_id = text.isdigit() and kind_of(text) == "identifier"
    if is_known or may_be_id:
        label = f"{said.name}({asked})" if is_known else said.name
        yield Value("outcome" if may_be_id else "passage", label, text, repeats_call=is_known)


def _pasted_label(text: str) -> str:
    return "引文" if is_chinese(text) else "quoted"


def _of_user(said: MessageText) -> Iterator[Value]:
    """A sentence of a pasted text is not in the user's voice, unless it opens with their own lead-in."""
    values = list(islice(values_in(said.text), _MOST))
    if all(value.kind != "passage" for value in values):
        yield from values
        return
    (turn,) = turns_of([said], VoiceState())
    own = " ".join(turn.own)
    leads = [each.removesuffix(f": {ELIDED}") for each in turn.own if each.endswith(f": {ELIDED}")]
    openings = tuple(lead + colon for lead in leads for colon in ":：")
    for value in values:
        is_own = value.text in own or value.text.startswith(openings)
        if value.kind == "passage" and (turn.voice.borrowed or turn.played) and not is_own:
            yield value._replace(label=_pasted_label(value.text))
        else:
            yield value


def _of_reply(said: MessageText) -> Iterator[Value]:
    """Names in its advice, and a list of links for further reading, are nothing that the talk has settled."""
    values = list(islice(values_in(without_code(said.text)), _MOST))
    links = {value.text for value in values if "://" in value.text}
    reading = links if len(links) > _MOST_LINKS else ()
    lecture = len(said.text) > _LECTURE
    return (v for v in values if v.text not in reading and not (lecture and v.kind in ("symbol", "passage")))


def _notes(said: MessageText, giver: str, values: Iterator[Value], asked: str = "") -> Iterator[Note]:
    seen: set[tuple[str, ...]] = set()
    listed: Counter[tuple[str, str]] = Counter()
    for kind, label, text, record, repeats_call in islice(values, _MOST):
        same = (record, label, text) if record or kind == "number" else (text,)
        if same in seen or not (weight := _WEIGHTS[kind][_GIVERS.index(giver)]):
            continue
        seen.add(same)
        listed[kind, label] += 1
        weight *= min(_FEW / listed[kind, label], 8 * _FEW / len(seen), 1) ** (
            0 if kind == "outcome" else 0.3
        )
        if record:
            yield said.note("values", f"{record}: {label}={text}", weight * _IN_RECORD, "code", kind="field")
        elif kind in ("passage", "line", "outcome", "number"):
            note = said.note("values", f"{label}: {text}" if label else said.quoted(text), weight, "code")
            # One that repeats the call's arguments must also go when the call is erased.
            yield note.model_copy(update={"first": said.call_seq}) if repeats_call else note
        else:
            name = label or asked
            yield said.note("values", f"{name}: {text}" if name else text, weight, "code", value=text)


def _quote(said: MessageText, limit: int, encoding: str) -> Note:
    text = said.whole.strip()
    if tokens.head(text, limit, encoding) != text:
        head, tail = tokens.head(text, limit * 3 // 5, encoding), tokens.tail(text, limit // 5, encoding)
        text = f"{head} [… message {said.seq} shortened …] {tail}"
    kind: Kind = "system_message" if said.importance <= 1 else "note"
    return said.note("quotes", said.quoted(text), 10 * max(said.importance, 1), "code", kind=kind)
