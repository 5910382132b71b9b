"""How the LLM's reply becomes changes, and what code checks in it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, WrapValidator

from memory_store.codec import printable
from memory_store.language.secrets import redact_secrets
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, new_id
from memory_store.notes.render import value_of
from memory_store.text import clip
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.summarizers.base import Forget, Rejected, Task
from memory_worker.summarizers.dependencies import Dependencies
from memory_worker.summarizers.forget_requests import request_in, requests_in
from memory_worker.summarizers.grounding import Shown
from memory_worker.summarizers.prompt import FORM, handles, size_of, text_of

_WEIGHTS = (2.0, 3.2, 4.5, 6.0, 8.0)
_LONGEST_NOTE = 1000
_FEW = 3
_BROAD = re.compile(
    r"(?i)\b(?:\w+thing|all|about|info\w*|details|data|history|health|medical)\b|所有|全部|一切|都|[关關][于於]|信息|健康"
)
"""Words of a request that may cover notes with none of its terms."""


def _or_none(value: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(value)
    except ValidationError:
        return None


_HINT = WrapValidator(_or_none)
"""For a field that has a default. A slip in one is no reason to lose the whole reply."""
_LISTED = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


class _Proposal(BaseModel):
    op: Literal["add", "replace", "close", "forget"]
    ids: Annotated[list[str | int] | None, _LISTED] = None
    section: Annotated[Literal["goals", "done", "open"] | None, _HINT] = None
    text: str | None = None
    importance: Annotated[int | None, _HINT] = None
    first: Annotated[int | None, _HINT] = None
    last: Annotated[int | None, _HINT] = None


class _Reply(BaseModel):
    changes: list[_Proposal] = Field(max_length=500)


@dataclass(slots=True)
class Checked:
    changes: list[Change] = field(default_factory=list)
    forgets: list[Forget] = field(default_factory=list)
    dropped: int = 0
    """Notes with an identifier or amount that the model was not shown."""
    borrowed: bool = False
    """Whether a note was left out for resting on one that can be erased without it."""


def check(reply: str, task: Task) -> Checked:
    """The changes that a reply proposes. Errors never quote it, since they are logged."""
    try:
        proposals = _Reply.model_validate(_json_in(reply)).changes
    except ValidationError:
        raise Rejected("the LLM's reply does not have the form of a list of changes") from None
    named, requests, checked = handles(task), requests_in(task.messages, task.owner), Checked()
    said = "\n".join(f"{said.name} {said.whole}" for said in task.messages)
    shown = Shown("\n".join([task.owner, said, *map(text_of, named.values())]))
    lent = [key_terms(note.text) for note in (*task.added, *task.beside, *task.ended)]
    own_texts = [task.owner, said, *(note.text for note in (*task.notes, *task.values))]
    own = key_terms(" ".join(own_texts)) if lent else set()
    rare_terms = _rare_terms(task, key_terms(said)) if task.scope == "user" else {}
    dependencies = Dependencies(task)
    own_ids = {note.id for note in (*task.notes, *task.values)}
    # Forgets come first, since another change may hold the rest of a note that one of them names.
    for proposal in sorted(proposals, key=lambda each: each.op != "forget"):
        names = [str(name) for name in proposal.ids or ()] if proposal.op != "add" else []
        found = {name: named.get(f"n{name}" if name.isdigit() else name.lower()) for name in names}
        targets = [note for note in found.values() if note and note.origin != "person"]
        values = [name for name, note in found.items() if not note and len(name) > 3]
        if requests and (forget := _forget(proposal, targets, values, requests, checked.forgets)):
            checked.forgets.append(replace(forget, shown=frozenset(note.id for note in named.values())))
            continue
        targets = [note for note in targets if note.id in own_ids]
        change = _change(proposal, targets, values, task, rare_terms, dependencies)
        terms = key_terms(change.note.text) if change.note else set()
        if change.note and not shown.supports(change.note.text):
            checked.dropped += 1
        elif any(each & (terms - own) for each in lent):
            checked.borrowed |= bool(change.ends) or not any(terms <= each for each in lent)
        else:
            checked.changes.append(change)
    _stop_collapse(checked, task, requests)
    return checked


def _stop_collapse(checked: Checked, task: Task, requests: Sequence[MessageText]) -> None:
    """Open items may all be settled at once. The rest of a record shrinks by degrees, or on request."""
    before = [note for note in task.notes if note.section != "open"]
    ended = {name for change in checked.changes for name in change.ends}
    forgotten = {name for forget in checked.forgets for name in forget.ends}
    asked = " ".join(map(request_in, requests))
    terms = key_terms(asked)
    meant = {note.id for note in before if key_terms(note.text) & terms}
    if meant and not _BROAD.search(asked) and all(note.id in forgotten for note in before):
        ended, forgotten = forgotten - meant, meant  # it was asked for one thing, and forgot all
    before = [note for note in before if note.id not in forgotten]
    after = [*(note for note in before if note.id not in ended), *(c.note for c in checked.changes if c.note)]
    size = size_of(before, task.encoding)
    substantial = size >= 60 or sum(note.id in ended for note in before) >= 3
    if substantial and size_of(after, task.encoding) < min(size, task.cap) * 0.4:
        raise Rejected("the LLM's reply would have collapsed the notes")


def _json_in(reply: str) -> object:
    """The last object with changes: a model may draft before it answers, and cite the form afterwards."""
    decoder, found, end = json.JSONDecoder(strict=False), None, 0
    answer = reply.rpartition("</think>")[2].replace(FORM, "")
    for start in islice(re.finditer(r'\{\s*"', answer), 1000):
        try:
            value, stop = decoder.raw_decode(answer, start.start()) if start.start() >= end else ({}, end)
        except (ValueError, RecursionError):
            continue
        end = stop
        if "changes" in value and (value["changes"] or found is None):
            found = value
    if found is None:
        raise Rejected("the LLM's reply holds no JSON object with changes")
    return found


def _rare_terms(task: Task, said: set[str]) -> dict[str, list[Note]]:
    """Terms that only a few notes have, and no message. A new note with one has borrowed from those notes."""
    holders = defaultdict(list)
    for note in task.notes:
        for term in key_terms(note.text) - said:
            holders[term].append(note)
    return {term: notes for term, notes in holders.items() if len(notes) <= _FEW}


def _forget(
    proposal: _Proposal,
    targets: list[Note],
    values: list[str],
    requests: Sequence[MessageText],
    earlier: Sequence[Forget],
) -> Forget | None:
    """The proposal as a `forget`, or as what is left of a note that an earlier `forget` has named."""
    request = next((said for said in requests if said.seq == proposal.last), requests[-1])
    if proposal.op == "forget":
        words = re.split("[,，、;；]", proposal.text or "")
        older = tuple(note for note in targets if note.at <= request.at)
        return Forget(request, older, (*words, *values)[:50])
    if proposal.op == "close":
        return None
    text = _text(proposal)
    wholes = [note for each in earlier for note in each.notes if proposal.op == "add" or note in targets]
    for whole in wholes:
        if set() < key_terms(text) < key_terms(whole.text) and Shown(whole.text).supports(text):
            return Forget(request, (whole,), note=whole.model_copy(update={"id": new_id(), "text": text}))
    return None


def _text(proposal: _Proposal) -> str:
    text = clip(redact_secrets(" ".join(printable(proposal.text or "").split())), _LONGEST_NOTE)
    if not any(map(str.isalnum, text)):
        raise Rejected("the LLM's reply has a note with no text")
    return text


def _change(
    proposal: _Proposal,
    targets: list[Note],
    values: list[str],
    task: Task,
    rare_terms: dict[str, list[Note]],
    dependencies: Dependencies,
) -> Change:
    """Its `ends` are the ids of notes, and exact values as they are written."""
    if task.scope == "user" and any(target.at > task.messages[-1].at for target in targets):
        return Change()  # an old session can't overrule what was said since
    ends = (*(target.id for target in targets), *values, *filter(None, map(value_of, targets)))
    if proposal.op in ("close", "forget"):
        return Change(ends=ends)
    text = _text(proposal)
    replaced, targets = targets, [target for target in targets if target.origin != "code"]
    first, last = proposal.first or 0, proposal.last or proposal.first or 0
    cited = [said for said in task.messages if first <= said.seq <= last] or task.messages
    weight = _WEIGHTS[min(max(proposal.importance or 3, 1), 5) - 1]
    lenders = [note for term in sorted(key_terms(text)) for note in rare_terms.get(term, ())]
    note = Note(
        id=new_id(),
        section=proposal.section or (targets[0].section if targets else "goals"),
        text=text,
        at=cited[-1].at,
        first=min([cited[0].seq, *(t.first for t in targets if t.first and task.scope == "session")]),
        last=cited[-1].seq,
        sources=tuple(dict.fromkeys(source for each in (*targets, *lenders) for source in each.sources)),
        depends_on=dependencies.of(text, cited, replaced),
        origin="llm",
        weight=weight,
    )
    return Change(note, ends)
