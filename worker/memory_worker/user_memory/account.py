"""The account of a user's latest sessions: what was asked, what was done, and what is open.

Code writes it, whichever summarizer runs, into `Record.account`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from memory_store.codec import loads, printable
from memory_store.notes.record import (
    Note,
    Record,
    Section,
    Source,
    latest_sessions,
    speaker_and_words,
)
from memory_store.notes.render import wording
from memory_store.notes.subjects import terms_in
from memory_store.text import clip, is_chinese
from memory_worker.compaction.json_values import fields_in
from memory_worker.compaction.languages import cue
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.text_values import values_in
from memory_worker.compaction.value_labels import label_asked_for
from memory_worker.compaction.voice import Turn
from memory_worker.summarizers.forget_requests import is_request
from memory_worker.summarizers.progress import leaves_open, reports_done, settles
from memory_worker.summarizers.statements import FAMILY, TASTE, bare, is_idle, is_of_self, readings


class _Kind(NamedTuple):
    labels: tuple[str, str]
    section: Section
    weight: float
    most: int
    """The newest so many of a session stay."""


_KINDS = {
    "asked": _Kind(("Asked: ", "请求："), "goals", 8.6, 2),
    "said": _Kind(("Said: ", "提到："), "goals", 8.0, 1),
    "given": _Kind(("Given: ", "提供："), "goals", 8.2, 2),
    "answered": _Kind(("Answered: ", "答复："), "done", 7.0, 1),
    "told": _Kind(("Told: ", "告知："), "done", 8.3, 1),
    "looked up": _Kind(("Looked up: ", "查询："), "done", 6.0, 1),
    "called": _Kind(("Called: ", "调用："), "done", 8.7, 6),
    "done": _Kind(("Done: ", "已办："), "done", 8.4, 2),
    "open": _Kind(("Open: ", "待办："), "open", 8.8, 2),
}
_SESSIONS = 3
_OUTDATED_LINES = 60
"""How many lines are kept after they have left the account, for the sessions that still show them."""
_LONGEST = 220
_BRIEF = 500
_OPENING = 3
"""Messages. In these, one telling word may be all that says what the session is for."""
_MOST_SENTENCES = 40
_ONLY_READS = re.compile(
    r"(?:^|[_.-])(?:get|list|search|find|look_?up|read|fetch|query|check|view|show|calculate|think|expand)"
    "|查询|搜索|获取",
    re.IGNORECASE,
)
_FAILED = re.compile(
    r'\W*(?:error|fail|exception|错误|失败)|.*"(?:error": ?[^nf ]|success": ?false)', re.IGNORECASE
)
_OFFERS, _ADVICE = map(cue, ("offers", "advice"))
_TROUBLE, _COURTESY, _CONFIRMS = map(cue, ("trouble", "courtesy", "confirms"))


class AccountUpdate(NamedTuple):
    """What a stretch of one session adds to the account."""

    session_id: str
    lines: list[Note]
    drops_earlier: bool = False
    """The speaker of the earlier lines has turned out not to be the owner, so those lines go."""


def account_update(turns: Sequence[Turn], session_id: str, owner: str, asked_at: int = 0) -> AccountUpdate:
    """`asked_at` is the seq of the user's last message before the turns."""
    lines: list[Note] = []
    for after, turn in enumerate(turns, 1):
        said = turn.said
        if said.role == "user":
            mine = turns[-1].voice.is_owner(said.name, owner)
            found = list(_of_user(turn)) if mine else []
            if not (asked_at and _fills_in(turn, found)):
                asked_at = said.seq
        elif said.role == "assistant":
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
    """Whether it only gives a detail that the assistant asked for, so that the request before it stands."""
    question = bare(turn.prompt.text[-200:]).rstrip() if turn.prompt else ""
    reply = turn.said.text[:_BRIEF]
    if not question.endswith(("?", "？")) or _OFFERS.search(question) or is_idle(reply):
        return False
    return not any(_label_of(line) == "asked" for line in lines)


def with_account_update(record: Record, update: AccountUpdate, unwanted: Collection[str] = ()) -> Record:
    """The record with a few lines for each of the latest sessions, less those with the `unwanted` ids."""
    before = record.current_account
    wanted = [line for line in before if line.id not in unwanted]
    others = [line for line in wanted if line.session_id != update.session_id]
    own = [line for line in wanted if line.session_id == update.session_id and not update.drops_earlier]
    noted = {speaker_and_words(wording(note))[1] for note in record.notes}
    answered = {line.first for line in update.lines if _label_of(line) == "answered"}
    fresh = [
        line
        for line in update.lines
        if _label_of(line) != "said"
        or line.last in answered
        or speaker_and_words(wording(line))[1] not in noted
    ]
    fresh = [line for line in fresh if not record.blocks(line)]
    lines = [*others, *_chosen([*own, *fresh])]
    sessions = latest_sessions(lines)[:_SESSIONS]
    kept = {line.id for line in lines if line.session_id in sessions}
    if kept == {line.id for line in before}:
        return record
    # Sessions that show an outdated line go on finding it, so that their prompt caches last.
    ended = [
        n if n.status != "current" else n.model_copy(update={"status": "condensed"})
        for n in record.account
        if n.id not in kept
    ]
    current = [line for line in (*before, *fresh) if line.id in kept]
    return record.model_copy(update={"account": (*ended[-_OUTDATED_LINES:], *current)})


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
        if kind == "said" and by_kind["said"]:
            continue
        causes = [*(by_kind["asked"] or by_kind["said"]), *by_kind["open"]]
        if kind != "answered" or line.first in (each.last for each in causes):
            by_kind[kind].append(line)
    # The first request says what the session was for.
    chosen = by_kind["asked"][: -_KINDS["asked"].most][:1]
    chosen += [line for name, kind in _KINDS.items() for line in by_kind[name][-kind.most :]]
    # These two only stand in where there is nothing better.
    spare = by_kind["said"] * bool(by_kind["asked"]) + by_kind["looked up"] * bool(by_kind["called"])
    return [line for line in chosen if line not in spare]


def _of_user(turn: Turn) -> Iterator[Note]:
    """Facts about the user are left to their notes, where they are corrected and removed."""
    said, asked, told, rest = turn.said, [], [], []
    least = 1 if said.seq <= _OPENING else 2
    # A request to forget names its subject, which the next session should not be told.
    own = [sentence for sentence in turn.own[:_MOST_SENTENCES] if not is_request(sentence)]
    for reading in readings(own, turn.prompt, ()):
        text = reading.request if reading.weight >= TASTE else reading.text
        plain = bare(text)
        terms = len(terms_in(text))
        if not terms or _COURTESY.search(plain) or (terms <= 3 and _CONFIRMS.match(plain)):
            continue
        if leaves_open(text, "user"):
            yield _line("open", said, text)
        elif (reading.request and terms >= least) or _TROUBLE.search(plain):
            asked.append(text)
        else:
            rest.append(text)
            if terms >= least and not (reading.statement and reading.weight >= FAMILY) and not is_idle(text):
                told.append(text)
    if asked:
        yield _line("asked", said, " ".join(asked[:2]))
    elif told:
        yield _line("said", said, told[0])
    shown = clip(" ".join(asked[:2]), _LONGEST)
    label = label_asked_for(turn.prompt.text) if turn.prompt else ""
    values = (value for value in values_in("\n".join([*asked, *rest])) if value.kind == "identifier")
    given = [f"{v.label or label} {v.text}".strip() for v in islice(values, 4) if v.text not in shown]
    if given:
        line = _line("given", said, ", ".join(given))
        yield line.model_copy(update={"first": turn.prompt.seq}) if label and turn.prompt else line


def _of_reply(turn: Turn, asked_at: int) -> Iterator[Note]:
    prose = turn.own[:_MOST_SENTENCES]
    waiting = [sentence for sentence in prose if leaves_open(sentence, "assistant")]
    done = [sentence for sentence in prose if reports_done(sentence) and sentence not in waiting]
    rest = [each for each in prose if each not in (*done, *waiting) and each[-1] not in ":：?？"]
    # However it is worded, a brief reply with an identifier or a date hands over something to go by.
    told = [each for each in rest if len(turn.said.text) <= _BRIEF and _has_reference(each)]
    answer = [each for each in prose[:3] if each in rest and not _is_only_courtesy(each)]
    answer = [] if done or waiting or told else [each for each in answer if len(terms_in(each)) > 1][:1]
    for kind, found in (("done", done), ("open", waiting), ("answered", answer), ("told", told)):
        if found:
            # It may repeat what the user said, so it goes when a note from that message is removed.
            line = _line(kind, turn.said, " ".join(found[:2]).rstrip(":："))
            yield line.model_copy(update={"first": asked_at or line.first})


def _is_only_courtesy(sentence: str) -> bool:
    """ "I'm sorry, an engineer is on the way" is more, and "If you need more, just ask" is not."""
    plain = bare(sentence)
    if not _COURTESY.search(plain):
        return False
    rest = "".join(re.split("[,，]", plain, maxsplit=1)[1:])
    return bool(_ADVICE.search(plain) or _COURTESY.search(rest)) or len(terms_in(rest)) <= 2


def _has_reference(sentence: str) -> bool:
    kinds = {value.kind for value in values_in(sentence)}
    return "identifier" in kinds or ("passage" in kinds and not is_of_self(sentence))


def _of_calls(said: MessageText, following: Sequence[MessageText]) -> Iterator[Note]:
    results = [result for result in following if result.role == "tool"]
    for name, given in said.calls:
        if not (result := next((each for each in results if each.name == name), None)):
            continue
        results.remove(result)
        arguments, reads = _arguments(given), _ONLY_READS.search(name)
        if reads and not any(value.kind == "identifier" for value in fields_in(given[:2000], name)):
            continue
        text = f"{name}({arguments})"
        if outcome := _outcome(result, arguments):
            text += f" → {outcome}"
        line = _line("looked up" if reads else "called", said, text, 2 * _LONGEST)
        yield line.model_copy(update={"last": result.seq})


def _arguments(given: str) -> str:
    """The short, plain fields, those with identifiers first."""
    fields = None
    with suppress(ValueError, RecursionError):
        fields = loads(given)
    if not isinstance(fields, dict):
        return ""
    plain = [f"{key}={value}" for key, value in fields.items() if isinstance(value, str | int | float)]
    short = sorted(
        (field for field in plain if len(field) <= 60), key=lambda f: not re.search(r"(?i:id)=|\d", f)
    )
    return clip(" ".join(printable(", ".join(short[:4])).split()), 160)


def _outcome(result: MessageText, arguments: str) -> str:
    """A failure, a brief result, or else the identifier that it opens with and its status."""
    text = " ".join(result.text[:400].split())
    if _FAILED.match(text) or len(text) <= 80:
        return clip(text.replace('"', "").strip("{}"), 100)
    values = list(islice(fields_in(result.text, result.name), 200))
    named = [value for value in values if value.kind == "identifier"][:1]
    states = [value for value in values if value.label in ("status", "state", "状态")][:1]
    return ", ".join(f"{v.label}={v.text}" for v in (*named, *states) if v.text not in arguments)


def _line(name: str, said: MessageText, text: str, longest: int = _LONGEST) -> Note:
    kind = _KINDS[name]
    text = kind.labels[is_chinese(text)] + clip(text, longest)
    return said.note(kind.section, text, kind.weight, "code", kind="account")


def _label_of(line: Note) -> str:
    """The name in `_KINDS` of the label that the line begins with."""
    return next(name for name, kind in _KINDS.items() if line.text.startswith(kind.labels))
