"""The built-in summarizer. It picks whole sentences, word for word, so it invents nothing.

It can't know that one statement contradicts another, so it never replaces one.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memory_store.language.scorer import score, topics_of
from memory_store.language.words import content_words
from memory_store.notes.record import Kind, Note, Origin, Section, new_id, speaker_and_words
from memory_store.text import clip, is_chinese
from memory_store.tokens import count
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.voice import Turn, VoiceState, may_be_owner, speaker_hash, turns_of
from memory_worker.summarizers import statements
from memory_worker.summarizers.base import Forget, Reading, Task
from memory_worker.summarizers.statements import (
    ORDER,
    PLAIN,
    TASTE,
    Statement,
    Subjects,
    is_question,
    settles,
    taken_back,
)

_LONGEST = 600
_LONGEST_RESULT = 240
_MOST_CALLS = 20
_OPENING = 3
"""Messages. The first ones usually say what all of the session is for."""
_SECOND_HAND = 0.5
"""What a statement weighs that is made in a role, or by an assistant with a name."""
_REACH = 8
"""How many messages back a user may take something back."""
_SPECIFIC = re.compile(r"(?<=[a-z] )[A-Z][a-z]+|\d+|《")


class Extractive:
    batch_tokens = 24_000

    def __init__(self, origin: Origin = "extractive") -> None:
        self._origin = origin

    async def summarize(self, task: Task) -> Reading:
        return await asyncio.to_thread(self._read, task)

    def _read(self, task: Task) -> Reading:
        of_session, of_user = (
            _Reader(task, task.notes, self._origin),
            _Reader(task, task.user_notes, self._origin),
        )
        if task.scope != "user":
            of_session.read_for_session()
        if task.scope != "session":
            of_user.read_for_user()
        changes = [*of_session.changes, *(change._replace(about="user") for change in of_user.changes)]
        return Reading(changes, [*of_session.forgets, *of_user.forgets])


class _Reader:
    """The reading of one batch for one record, which has these notes."""

    def __init__(self, task: Task, notes: Sequence[Note], origin: Origin) -> None:
        self._task, self._origin = task, origin
        self.changes: list[Change] = []
        self.forgets: list[Forget] = []
        self._current = {note.id: note for note in notes}
        """The notes as the changes so far leave them."""
        self._known: defaultdict[str | None, Subjects] = defaultdict(Subjects)
        """By the id of a group's speaker, or under None."""
        for note in notes:
            self._known_of(note).add(note)

    def read_for_user(self) -> None:
        task = self._task
        self._bill([said.text for said in task.messages if said.role == "user"])
        turns = turns_of(task.messages, task.voice, task.earlier)
        for turn in turns:
            if turn.said.role != "user" or not self._may_forget(turn.said, turns[-1].voice):
                continue
            is_users = self._is_users(turn.said, turns[-1].voice)
            for statement in statements.of_user(turn, self._known_of(turn.said)):
                if is_users and statement.act == "states":
                    self._add(self._stated(turn, statement))
                elif is_users or statement.act == "forgets":
                    self._amend(turn, statement)

    def read_for_session(self) -> None:
        task = self._task
        self._bill([said.whole for said in task.messages])
        roles = [note for note in self._current.values() if note.kind == "role_play"]
        players = tuple(speaker_hash(note.speaker_id) for note in roles if note.speaker_id)
        voice = VoiceState(playing=len(roles) > len(players), players=players)
        turns = turns_of(task.messages, voice, task.earlier)
        for after, turn in enumerate(turns, 1):
            following = turns[after : after + max(len(turn.said.calls), 1)]
            self._follow_play(turn)
            if turn.said.role == "user":
                self._of_user(turn, following)
            elif turn.said.role == "assistant":  # a system message is quoted whole, with either summarizer
                self._of_assistant(turn)
                for note in self._of_calls(turn.said, [reply.said for reply in following]):
                    self._add(note)

    def _is_users(self, said: MessageText, voice: VoiceState) -> bool:
        """Whether a user message is by someone who has notes: the session's owner, or a group's speaker."""
        return bool(said.speaker_id) if self._task.is_group else voice.is_owner(said.name, self._task.owner)

    def _may_forget(self, said: MessageText, voice: VoiceState) -> bool:
        task = self._task
        return bool(said.speaker_id) if task.is_group else may_be_owner(said.name, task.owner, voice.speakers)

    def _own_notes(self, said: MessageText) -> list[Note]:
        """The current notes. In a group, those from the speaker's messages and from the replies to them."""
        if not self._task.is_group:
            return list(self._current.values())
        replies = {each.seq for each in self._task.messages if each.addressee == said.speaker_id}
        return [
            note
            for note in self._current.values()
            if note.speaker_id == said.speaker_id or (not note.speaker_id and note.last in replies)
        ]

    def _known_of(self, source: MessageText | Note) -> Subjects:
        return self._known[source.speaker_id if self._task.is_group else None]

    def _bill(self, texts: Sequence[str]) -> None:
        self._task.usage["summarizer_input_tokens"] += sum(count(text, self._task.encoding) for text in texts)

    def _add(self, note: Note | None, ends: Sequence[Note] = ()) -> None:
        self.changes.append(Change(note, tuple(each.id for each in ends)))
        for each in ends:
            del self._current[each.id]
        if note:
            self._current[note.id] = note
            self._known_of(note).add(note)

    def _role_play(self, said: MessageText) -> list[Note]:
        return [note for note in self._own_notes(said) if note.kind == "role_play"]

    def _follow_play(self, turn: Turn) -> None:
        """Note that a role-play starts or ends, and mark what is said in it."""
        said = turn.said
        is_reply_in_group = self._task.is_group and said.role != "user"
        if turn.played and turn.voice.playing and not (is_reply_in_group or self._role_play(said)):
            self._add(self._note(said, "goals", turn.played.pop(0), ORDER, "role_play"))
        elif said.role == "user" and not turn.voice.playing and self._role_play(said):
            self._add(None, self._role_play(said))
        for statement in statements.of_user(turn, played=True):
            if statement.act == "states":
                mark = "（角色）" if is_chinese(statement.text) else " (in role)"
                actor = replace(said, name=f"{said.name or said.role}{mark}")
                self._add(self._note(actor, "goals", statement.text, statement.weight * _SECOND_HAND))

    def _of_user(self, turn: Turn, following: Sequence[Turn]) -> None:
        said = turn.said
        replies = [reply for reply in following if reply.said.role == "assistant"]
        put_off = any(each.act == "promises" for reply in replies for each in statements.of_assistant(reply))
        for statement in statements.of_user(turn, self._known_of(said)):
            text, act = statement.text, statement.act
            words, specifics = len(content_words(text)), _specifics(text)
            weight = (1.6 + min(words, 6) / 6 + specifics / 6) * (1.5 if said.seq <= _OPENING else 1)
            if act == "states":
                # The rest of the session may rely on a name or a number, so such a fact doesn't fade.
                least = TASTE if specifics else PLAIN
                self._add(self._stated(turn, statement._replace(weight=max(statement.weight, least))))
            elif act == "picks" and (statement.answers or words > 1):
                self._add(self._stated(turn, statement._replace(weight=6), "done"))
            elif act == "asks" and put_off and words:
                self._add(self._note(said, "open", text, 3.4))
            elif act in ("asks", "supposes") and words > 1 and not text.endswith((":", "：")):
                # A later question has been answered, and a task may still hold.
                if said.seq <= _OPENING or not is_question(text):
                    self._add(self._note(said, "goals", text, weight))
            elif act == "tells" and words > 2 and specifics:
                self._add(self._note(said, "goals", text, weight / 2))
            else:
                self._amend(turn, statement)

    def _of_assistant(self, turn: Turn) -> None:
        """What it did or promised, and never its advice. One with a name may also speak of itself."""
        said = turn.said
        for text, act, *_ in statements.of_assistant(turn):
            if act == "promises":
                self._add(self._note(said, "open", text, 2.4))
            elif act == "reports":
                waiting = [note for note in self._current.values() if note.section == "open"]
                if settled := [
                    note for note in waiting if note.last != said.seq and settles(text, note.text)
                ]:
                    self._add(None, settled)
                self._add(self._note(said, "done", text, 2.4 + _specifics(text) / 6))
        for statement in statements.of_user(turn._replace(prompt=None)) if said.name else ():
            if statement.act == "states" and statement.weight < ORDER:
                self._add(self._note(said, "goals", statement.text, statement.weight * _SECOND_HAND))

    def _of_calls(self, said: MessageText, following: Sequence[MessageText]) -> Iterator[Note]:
        for name, given in said.calls[:_MOST_CALLS]:
            note = said.note("done", f"{name}({_brief(given, 160)})", 1.4, self._origin)
            results = [result for result in following if result.role == "tool" and result.name == name]
            if len(results) == 1 and 0 < len(results[0].text) <= _LONGEST_RESULT:
                outcome = f"{note.text} → {_brief(results[0].text, _LONGEST_RESULT)}"
                note = note.model_copy(update={"text": outcome, "last": results[0].seq, "weight": 2.0})
            yield note

    def _amend(self, turn: Turn, statement: Statement) -> None:
        """Act on a statement that is about earlier ones."""
        said = turn.said
        if statement.act == "retracts":
            for note in self._just_noted(said):
                text = taken_back(note.text, clip(statement.text, _LONGEST))
                update = {"id": new_id(), "text": text, "last": said.seq, "at": said.at}
                self._add(note.model_copy(update=update), [note])
        elif statement.act == "forgets" and self._may_forget(said, turn.voice):
            # The request names its subject, so it is hidden too, even if no note matches.
            notes = tuple(self._to_forget(said, statement.text))
            self.forgets.append(Forget(said, notes, words=(statement.text,), is_guess=True))

    def _just_noted(self, said: MessageText) -> list[Note]:
        """The notes of the speaker's last message, and what the assistant promised in reply."""
        own = (
            each for each in self._task.messages if (each.role, each.speaker_id) == ("user", said.speaker_id)
        )
        asked = [each.seq for each in own if each.seq < said.seq]
        first = max(asked[-1] if asked else said.seq - 2, said.seq - _REACH)
        return [
            note
            for note in self._own_notes(said)
            if first <= (note.last or 0) < said.seq
            and note.origin in ("extractive", "fallback")
            and note.section != "done"
            and note.session_id in ("", self._task.session_id)
        ]

    def _to_forget(self, said: MessageText, request: str) -> list[Note]:
        """The notes that the request points back to, or else those on its topic or closest in words."""
        if score(request).refers > 0.5:
            return self._just_noted(said)
        notes = [note for note in self._own_notes(said) if note.at <= said.at]
        texts = [speaker_and_words(note.text)[1] for note in notes]
        words = content_words(request)
        shared = [len(words & content_words(text)) for text in texts]
        most = max(shared, default=0)
        (topics,) = topics_of([request])
        # The scorer knows the topics of lasting facts only.
        facts = [text for note, text in zip(notes, texts, strict=True) if topics and note.weight >= PLAIN]
        on_topic = {text for text, its in zip(facts, topics_of(facts), strict=True) if its & topics}
        return [
            note
            for note, text, size in zip(notes, texts, shared, strict=True)
            if size == most > 0 or text in on_topic
        ]

    def _stated(self, turn: Turn, statement: Statement, section: Section = "goals") -> Note:
        note = self._note(turn.said, section, statement.text.rstrip(".。!！"), statement.weight)
        return (
            note.model_copy(update={"first": turn.prompt.seq}) if statement.answers and turn.prompt else note
        )

    def _note(
        self, said: MessageText, section: Section, text: str, weight: float, kind: Kind = "note"
    ) -> Note:
        text = text if len(text) <= _LONGEST else clip(text, _LONGEST)
        return said.note(section, said.quoted(text), weight, self._origin, kind=kind)


def _specifics(text: str) -> int:
    """How many names and numbers it has, up to three."""
    return min(len(_SPECIFIC.findall(text)), 3)


def _brief(text: str, length: int) -> str:
    plain = " ".join(re.sub(r'(?<=")([:,])|,(?=")', r"\g<0> ", text[: length * 4]).replace('"', "").split())
    return clip(plain.removeprefix("{").removesuffix("}"), length)
