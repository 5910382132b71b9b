"""The built-in summarizer. It picks sentences word for word, so it needs no model and invents nothing.

It can't know that one statement contradicts another, so it never replaces one.
"""

import asyncio
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memory_store.notes.record import Kind, Note, Origin, Section, speaker_and_words
from memory_store.notes.subjects import subject_of, terms_in
from memory_store.text import clip, is_chinese
from memory_store.tokens import count
from memory_worker.compaction.languages import cue
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.voice import Turn, VoiceState, turns_of
from memory_worker.summarizers.base import Task
from memory_worker.summarizers.progress import leaves_open, reports_done, settles
from memory_worker.summarizers.statements import (
    FAMILY,
    IDENTITY,
    ORDER,
    PASSING,
    Known,
    Reading,
    bare,
    is_idle,
    is_of_self,
    readings,
    specifics,
)

__all__ = ["Extractive", "terms_in"]

_LONGEST = 400
_LONGEST_RESULT = 240
_MOST_SENTENCES = 40
"""Notes that one message may give."""
_MOST_CALLS = 20
_MOST_SUBJECTS = 300
_OPENING = 3
_SECOND_HAND = 0.5
"""What a statement weighs that is made in a role, or by an assistant with a name."""

_DECIDED, _RULE, _TROUBLE, _COURTESY = map(cue, ("decided", "rule", "trouble", "courtesy"))


class Extractive:
    batch_tokens = 24_000

    def __init__(self, origin: Origin = "extractive") -> None:
        self._origin = origin

    async def summarize(self, task: Task) -> list[Change]:
        reader = _Reader(task, self._origin)
        return await asyncio.to_thread(reader.for_user if task.scope == "user" else reader.for_session)


class _Reader:
    """The reading of one batch."""

    def __init__(self, task: Task, origin: Origin) -> None:
        self._task, self._origin = task, origin
        self._subjects: dict[str, deque[Known]] = defaultdict(lambda: deque(maxlen=_MOST_SUBJECTS))

    def for_user(self) -> list[Change]:
        task = self._task
        self._bill([said.text for said in task.messages if said.role == "user"])
        for note in task.notes:
            words = speaker_and_words(note.text)[1]
            if note.origin == "llm" or note.weight >= FAMILY or is_of_self(words):
                self._subjects[""].append(Known(subject_of(words), note.weight))
        turns = turns_of(task.messages, task.voice, task.earlier)
        return [
            Change(self._statement(turn, reading))
            for turn in turns
            if turn.said.role == "user" and turns[-1].voice.is_owner(turn.said.name, task.owner)
            for reading in self._read(turn, "")
            if reading.statement and reading.weight > PASSING
        ]

    def for_session(self) -> list[Change]:
        task = self._task
        waiting = {note.id: note.text for note in task.notes if note.section == "open"}
        self._bill([*(said.whole for said in task.messages), *waiting.values()])
        for note in task.notes:
            speaker, words = speaker_and_words(note.text)
            if note.section == "goals" and (note.weight >= ORDER or is_of_self(words)):
                self._subjects[speaker].append(Known(subject_of(words), note.weight))
        play = tuple(note.id for note in task.notes if note.kind == "role_play")
        turns = turns_of(task.messages, VoiceState(playing=bool(play)), task.earlier)
        changes = []
        for after, turn in enumerate(turns, 1):
            if turn.voice.playing and turn.played and not play:
                opening = self._note(turn.said, "goals", turn.played.pop(0), ORDER, "role_play")
                changes.append(Change(opening))
                play = (opening.id,)
            elif play and not turn.voice.playing:
                changes.append(Change(ends=play))
                play = ()
            for note in self._notes(turn, turns[after : after + max(len(turn.said.calls), 1)]):
                if note.section == "open":
                    waiting[note.id] = note.text
                elif note.section == "done":
                    changes.append(Change(ends=tuple(n for n in waiting if settles(note.text, waiting[n]))))
                changes.append(Change(note))
        return changes

    def _bill(self, texts: Sequence[str]) -> None:
        self._task.usage["summarizer_input_tokens"] += sum(count(text, self._task.encoding) for text in texts)

    def _read(self, turn: Turn, speaker: str) -> list[Reading]:
        known = self._subjects[speaker]
        found = readings(turn.own, turn.prompt, known)
        if len(found) > _MOST_SENTENCES:
            best = set(sorted(found, key=lambda reading: -reading.weight)[:_MOST_SENTENCES])
            found = [reading for reading in dict.fromkeys(found) if reading in best]
        lasting = (each for each in found if each.weight > PASSING)
        known.extend(
            Known(subject_of(each.statement), each.weight)
            for each in lasting
            if each.weight >= IDENTITY or is_of_self(each.statement)
        )
        return found

    def _notes(self, turn: Turn, following: Sequence[Turn]) -> Iterator[Note]:
        said = turn.said
        for reading in readings(turn.played[:_MOST_SENTENCES], None, ()):
            if reading.statement:
                mark = "（角色）" if is_chinese(reading.statement) else " (in role)"
                actor = replace(said, name=f"{said.name or said.role}{mark}")
                yield self._note(actor, "goals", reading.statement, reading.weight * _SECOND_HAND)
        if said.role == "user":
            replies = [each for reply in following if reply.said.role == "assistant" for each in reply.own]
            put_off = any(leaves_open(sentence, "assistant") for sentence in replies[:4])
            for reading in self._read(turn, said.name or "user"):
                yield from self._of_user(turn, reading, put_off)
        elif said.role != "tool":
            yield from self._of_assistant(turn)
            yield from self._of_calls(said, [reply.said for reply in following])

    def _of_user(self, turn: Turn, reading: Reading, put_off: bool) -> Iterator[Note]:
        said, text, plain = turn.said, reading.text, bare(reading.text)
        terms, specific = len(terms_in(text)), specifics(text)
        # The first words of a session usually say what all of it is for.
        weight = (1.6 + min(terms, 6) / 6 + specific / 6) * (1.5 if said.seq <= _OPENING else 1)
        asks = plain.endswith(("?", "？"))
        if reading.weight >= FAMILY:
            yield self._statement(turn, reading)
            if put_off and terms_in(reading.request):
                yield self._note(said, "open", reading.request, 3.4)
        elif not terms or plain.endswith((":", "：")) or (_COURTESY.search(plain) and not reading.statement):
            return
        elif (put_off and reading.request) or leaves_open(text, "user"):
            yield self._note(said, "open", text, 3.4)
        elif _DECIDED.search(plain) and not reading.request:
            yield self._note(said, "done", text, 6)
        elif _RULE.search(plain) and not asks and terms <= 12:
            yield self._note(said, "goals", text, 4.5 + specific / 2)
        elif reading.statement:
            if reading.weight > PASSING or specific or terms > 3:
                yield self._statement(turn, reading)
        elif reports_done(text):
            yield self._note(said, "done", text, weight)
        elif asks and said.seq > _OPENING:
            return  # it has been answered
        elif terms > 1 and (
            (reading.request and (terms > 2 or said.seq <= _OPENING or specific)) or _TROUBLE.search(plain)
        ):
            yield self._note(said, "goals", text, weight)
        elif terms > 2 and specific and not is_idle(text):
            yield self._note(said, "goals", text, weight / 2)

    def _of_assistant(self, turn: Turn) -> Iterator[Note]:
        """What it did or promised, and never its advice."""
        said = turn.said
        for sentence in turn.own[:_MOST_SENTENCES]:
            if leaves_open(sentence, said.role) and terms_in(sentence):
                yield self._note(said, "open", sentence, 2.4)
            elif reports_done(sentence):
                yield self._note(said, "done", sentence, 2.4 + specifics(sentence) / 6)
        for reading in readings(turn.own[:_MOST_SENTENCES], None, ()) if said.name else ():
            if reading.statement and reading.weight < ORDER:
                yield self._note(said, "goals", reading.statement, reading.weight * _SECOND_HAND)

    def _of_calls(self, said: MessageText, following: Sequence[MessageText]) -> Iterator[Note]:
        for name, given in said.calls[:_MOST_CALLS]:
            note = said.note("done", f"{name}({_brief(given, 160)})", 1.4, self._origin)
            results = [result for result in following if result.role == "tool" and result.name == name]
            if len(results) == 1 and 0 < len(results[0].text) <= _LONGEST_RESULT:
                outcome = f"{note.text} → {_brief(results[0].text, _LONGEST_RESULT)}"
                note = note.model_copy(update={"text": outcome, "last": results[0].seq, "weight": 2.0})
            yield note

    def _statement(self, turn: Turn, reading: Reading) -> Note:
        note = self._note(turn.said, "goals", reading.statement.rstrip(".。!！"), reading.weight)
        return note.model_copy(update={"first": turn.prompt.seq}) if reading.answers and turn.prompt else note

    def _note(
        self, said: MessageText, section: Section, text: str, weight: float, kind: Kind = "note"
    ) -> Note:
        return said.note(section, said.quoted(clip(text, _LONGEST)), weight, self._origin, kind=kind)


def _brief(text: str, length: int) -> str:
    plain = " ".join(re.sub(r'(?<=")([:,])|,(?=")', r"\g<0> ", text[: length * 4]).replace('"', "").split())
    return clip(plain.removeprefix("{").removesuffix("}"), length)
