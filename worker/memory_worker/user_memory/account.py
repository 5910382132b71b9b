"""The account of a user's latest sessions: what was asked, what was done, and what is open.

Code writes it into `Record.account`, from who said what and which tools were called.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from memory_store.codec import printable
from memory_store.formats.outcome import has_failed
from memory_store.language.words import content_words
from memory_store.notes.record import Note, Record, Section, Source
from memory_store.text import clip, is_chinese
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.text_values import values_in
from memory_worker.compaction.value_labels import label_asked_for
from memory_worker.compaction.voice import Turn
from memory_worker.summarizers import statements
from memory_worker.summarizers.statements import is_question, settles
from memory_worker.user_memory.latest_sessions import with_lines


class _Kind(NamedTuple):
    labels: tuple[str, str]
    section: Section
    weight: float
    most: int
    """The newest so many of a session stay."""


_KINDS = {
    "asked": _Kind(("Asked: ", "请求："), "goals", 8.6, 2),
    "retracted": _Kind(("Then said: ", "随后说："), "goals", 8.9, 2),
    "given": _Kind(("Given: ", "提供："), "goals", 8.2, 2),
    "chose": _Kind(("Chose: ", "选定："), "done", 8.5, 2),
    "answered": _Kind(("Answered: ", "答复："), "done", 7.0, 1),
    "called": _Kind(("Called: ", "调用："), "done", 8.3, 6),
    "done": _Kind(("Done: ", "已办："), "done", 8.4, 2),
    "open": _Kind(("Open: ", "待办："), "open", 8.8, 2),
}
_LONGEST = 300
_BRIEF = 300
"""Characters of a reply that can stand as the answer. The start of a longer one only introduces it."""
_OPENING = 3
"""Messages. In these, one telling word may be all that says what the session is for."""
_RECORD = re.compile(r"(?:(?i:\bid|_id|number|code)|Id|ID|号)=")


class AccountUpdate(NamedTuple):
    """What a stretch of one session adds to the account."""

    session_id: str
    lines: list[Note]
    drops_earlier: bool = False
    """The speaker of the earlier lines has turned out not to be the owner, so those lines go."""


def account_update(turns: Sequence[Turn], session_id: str, owner: str, asked_at: int = 0) -> AccountUpdate:
    """`asked_at` is the seq of the user's last message before the turns."""
    lines: list[Note] = []
    forgets = False
    for after, turn in enumerate(turns, 1):
        said = turn.said
        if said.role == "user":
            heard = statements.of_user(turn) if turns[-1].voice.is_owner(said.name, owner) else []
            found = list(_of_user(turn, heard, asked_at))
            forgets = any(each.act == "forgets" for each in heard)
            if not (asked_at and _fills_in(turn, found)):
                asked_at = said.seq
        elif said.role == "assistant" and not forgets:  # its reply tends to repeat what is to be forgotten
            results = [later.said for later in turns[after : after + len(said.calls)]]
            found = [*_of_reply(turn, asked_at), *_of_calls(said, results)]
        else:
            continue
        for line in found:
            first = said.seq if said.role == "assistant" else line.first or 0
            source = Source(session_id=session_id, first=first, last=line.last or 0)
            lines.append(line.model_copy(update={"sources": (source,)}))
    return AccountUpdate(session_id, lines)


def _fills_in(turn: Turn, lines: Sequence[Note]) -> bool:
    """Whether it only answers the assistant's question, so that the request before it stands."""
    was_asked = turn.prompt and is_question(turn.prompt.text.rstrip())
    return bool(was_asked) and not any(_label_of(line) == "asked" for line in lines)


def with_account_update(record: Record, update: AccountUpdate, unwanted: Collection[str] = ()) -> Record:
    """The record with a few lines for each of the latest sessions, less those with the `unwanted` ids."""
    own = [line for line in record.current_account if line.session_id == update.session_id]
    lines = [line for line in own if line.id not in unwanted and not update.drops_earlier]
    lines += [line for line in update.lines if not record.blocks(line)]
    chosen = {line.id for line in _chosen(lines)}
    return with_lines(record, update.session_id, [line for line in lines if line.id in chosen], unwanted)


def _chosen(lines: Sequence[Note]) -> list[Note]:
    newest: dict[str, Note] = {}
    for line in lines:
        if line.text not in newest or (line.last or 0) > (newest[line.text].last or 0):
            newest[line.text] = line
    by_kind: dict[str, list[Note]] = defaultdict(list)
    for line in sorted(newest.values(), key=lambda line: line.last or 0):
        kind = _label_of(line)
        if kind == "done":
            by_kind["open"] = [
                each
                for each in by_kind["open"]
                if each.last == line.last or not settles(line.text, each.text)
            ]
        if kind == "asked":  # an answer to an earlier request would read as the answer to this one
            by_kind["answered"] = []
        if kind != "answered" or line.first in (each.last for each in by_kind["asked"]):
            by_kind[kind].append(line)
    # Of many calls, each tool's last one stays longest, and then those that name a record.
    last_of_tool = {line.text.partition("(")[0]: line for line in by_kind["called"]}.values()
    by_kind["called"].sort(key=lambda line: (line in last_of_tool, bool(_RECORD.search(line.text))))
    retractions = by_kind.pop("retracted", [])
    # The first request says what the session was for.
    chosen = by_kind["asked"][: -_KINDS["asked"].most][:1]
    chosen += [line for name, kind in _KINDS.items() for line in by_kind[name][-kind.most :]]
    # A retraction stays for as long as a line that it takes back.
    starts = {seq for line in chosen for seq in (line.first, line.last)}
    return chosen + [line for line in retractions if line.first in starts][-len(chosen) :]


def _of_user(turn: Turn, heard: Sequence[statements.Statement], asked_at: int) -> Iterator[Note]:
    """Facts about the user are left to their notes, where they are corrected and removed."""
    said = turn.said
    least = 1 if said.seq <= _OPENING else 2
    asked = [
        text
        for text, act, *_ in heard
        if (act == "asks" or (act == "states" and is_question(text))) and len(content_words(text)) >= least
    ]
    shown = _fitting(asked)
    if shown:
        yield _line("asked", said, shown)
    for statement in heard:
        if statement.act == "retracts" and asked_at:
            yield _line("retracted", said, statement.text).model_copy(update={"first": asked_at})
        elif statement.act == "picks" and (statement.answers or len(content_words(statement.text)) > 1):
            line = _line("chose", said, statement.text)
            yield (
                line.model_copy(update={"first": turn.prompt.seq})
                if statement.answers and turn.prompt
                else line
            )
    label = label_asked_for(turn.prompt.text) if turn.prompt else ""
    passing = "\n".join(
        each.text for each in heard if each.act not in ("states", "forgets") and not each.answers
    )
    values = (value for value in values_in(passing) if value.kind == "identifier")
    given = [f"{v.label or label} {v.text}".strip() for v in islice(values, 4) if v.text not in shown]
    if given:
        line = _line("given", said, ", ".join(given))
        yield line.model_copy(update={"first": turn.prompt.seq}) if label and turn.prompt else line


def _of_reply(turn: Turn, asked_at: int) -> Iterator[Note]:
    heard = statements.of_assistant(turn)
    done, waiting, answer = (
        [s.text for s in heard if s.act == act] for act in ("reports", "promises", "tells")
    )
    if done or waiting or len(turn.said.text) > _BRIEF:
        answer = []
    for kind, found in (("done", done), ("open", waiting), ("answered", answer)):
        if text := _fitting(found):
            # It may repeat what the user said, so it goes when a note from that message is removed.
            line = _line(kind, turn.said, text)
            yield line.model_copy(update={"first": asked_at or line.first})


def _fitting(sentences: Sequence[str]) -> str:
    """The first two, or else the first."""
    both = " ".join(sentences[:2])
    return both if clip(both, _LONGEST) == both else sentences[0]


def _of_calls(said: MessageText, following: Sequence[MessageText]) -> Iterator[Note]:
    """A tool's name doesn't tell whether it reads or writes, so any call with something to show counts."""
    results = [result for result in following if result.role == "tool"]
    for name, given in said.calls:
        if not (result := next((each for each in results if each.name == name), None)):
            continue
        results.remove(result)
        arguments = _arguments(given)
        outcome = _outcome(result, arguments)
        if arguments or outcome:
            text = f"{name}({arguments})" + (f" → {outcome}" if outcome else "")
            yield _line("called", said, text, 2 * _LONGEST).model_copy(update={"last": result.seq})


def _fields(text: str) -> list[str]:
    """The short, plain fields of a JSON object, each as `key=value`."""
    found = None
    with suppress(ValueError, RecursionError):
        found = json.loads(text)
    items = found.items() if isinstance(found, dict) else ()
    plain = (f"{key}={value}" for key, value in items if isinstance(value, str | int | float))
    return [" ".join(printable(field).split()) for field in plain if len(field) <= 60]


def _arguments(given: str) -> str:
    """A few fields, those with identifiers first."""
    return clip(", ".join(sorted(_fields(given), key=lambda f: not re.search(r"(?i:id)=|\d", f))[:4]), 160)


def _outcome(result: MessageText, arguments: str) -> str:
    """A failure, a brief result, or else the record that it names and that record's status."""
    text = " ".join(result.text[:400].split())
    if has_failed(result.text) or len(text) <= 80:
        return clip(text.replace('"', "").strip("{}"), 100)
    fields = _fields(result.text)
    named = [field for field in fields if _RECORD.search(field)][:1]
    states = [field for field in fields if field.startswith(("status=", "state=", "状态="))][:1]
    return ", ".join(field for field in (*named, *states) if field not in arguments)


def _line(name: str, said: MessageText, text: str, longest: int = _LONGEST) -> Note:
    kind = _KINDS[name]
    text = kind.labels[is_chinese(text)] + clip(text, longest)
    return said.note(kind.section, text, kind.weight, "code", kind="account")


def _label_of(line: Note) -> str:
    """The name in `_KINDS` of the label that the line begins with, if it has one."""
    return next((name for name, kind in _KINDS.items() if line.text.startswith(kind.labels)), "")
