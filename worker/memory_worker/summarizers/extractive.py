"""The built-in summarizer. It picks sentences word for word, so it needs no model and invents nothing."""

import asyncio
import re
from collections.abc import Iterator, Sequence

from memory_store.notes.record import Note, Origin, Section
from memory_store.text import HAN, clip, sentences
from memory_store.tokens import count
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.summarizers.base import Task
from memory_worker.summarizers.languages import cue
from memory_worker.summarizers.statements import statements

_LONGEST = 240
_PICKS = {"user": 6, "assistant": 2, "system": 2}
"""Sentences that one message may give, besides statements about the user."""
_MOST_STATEMENTS = 40
_MOST_CALLS = 20
_OPENING = 3

_DONE, _DECIDED, _DEFERRED, _UNSETTLED = map(cue, ("done", "decided", "deferred", "unsettled"))
_COURTESY, _EVENT, _WHEN = map(cue, ("courtesy", "event", "when"))
_CUES: dict[str, list[tuple[re.Pattern[str], Section, float]]] = {
    "user": [
        (_UNSETTLED, "open", 3.4),
        (_DECIDED, "done", 6),
        (cue("remember"), "goals", 6),
        (cue("named"), "done", 6),
        (cue("ruled"), "goals", 4.5),
        (cue("trouble"), "goals", 3.6),
        (cue("chosen"), "done", 3.2),
        (cue("wanted"), "goals", 3),
        (_EVENT, "done", 2.5),
        (_DONE, "done", 2.5),
    ],
    "assistant": [(_DEFERRED, "open", 2.4), (_DECIDED, "done", 3), (_DONE, "done", 2.4), (_EVENT, "done", 2)],
}
_TERM = re.compile(rf"(?=([{HAN}]{{2}}))|([^\W{HAN}]{{4,}})")
_SPECIFIC = re.compile(r"(?<=[a-z] )[A-Z][a-z]+|\d+|《")
_COMMON = re.compile(
    "that|this|with|have|been|your|will|what|when|from|about|the[ym]|there|[wc]ould|still|need|please|just"
    "|user|assistant|really|thanks|some(?:thing)?|用户|助手|我们|已经|一下|还没|可以|什么"
)


class Extractive:
    batch_tokens = 24_000

    def __init__(self, origin: Origin = "extractive") -> None:
        self._origin = origin

    async def summarize(self, task: Task) -> list[Change]:
        return await asyncio.to_thread(self._summarize, task)

    def _summarize(self, task: Task) -> list[Change]:
        if task.scope == "user":
            read = [said for said in task.messages if said.role == "user"]
            task.usage["summarizer_input_tokens"] += sum(count(said.text, task.encoding) for said in read)
            return [Change(note) for said in read for note in self._about_the_user(said)[0]]

        waiting = {note.id: terms_in(note.text) for note in task.notes if note.section == "open"}
        shown = [*(said.whole for said in task.messages), *(n.text for n in task.notes if n.id in waiting)]
        task.usage["summarizer_input_tokens"] += sum(count(text, task.encoding) for text in shown)
        changes = []
        for after, said in enumerate(task.messages, 1):
            for note in self._notes(said, task.messages[after : after + max(len(said.calls), 1)]):
                terms = terms_in(note.text)
                if note.section == "open":
                    waiting[note.id] = terms
                elif _DONE.search(note.text) or _DECIDED.search(note.text):
                    changes.append(Change(ends=tuple(n for n in waiting if _settles(terms, waiting[n]))))
                changes.append(Change(note))
        return changes

    def _about_the_user(self, said: MessageText) -> tuple[list[Note], list[str]]:
        """Notes on what lasts, and the sentences without that: a replaced fact must not live on in one."""
        notes, rest = [], []
        for sentence in sentences(said.text):
            found, left = statements(sentence) if said.role == "user" else ([], sentence)
            for text, weight, topic in found:
                notes.append(self._note(said, "goals", text, weight, topic))
            rest.append(left)
        return notes[:_MOST_STATEMENTS], rest

    def _notes(self, said: MessageText, following: Sequence[MessageText]) -> Iterator[Note]:
        if said.role == "tool":
            return
        facts, rest = self._about_the_user(said)
        yield from facts
        unanswered = any(reply.role == "user" or _DEFERRED.search(reply.text[:2000]) for reply in following)
        weighed = {sentence: _weigh(sentence, said.role, unanswered) for sentence in rest}
        best = sorted(weighed, key=lambda sentence: -weighed[sentence][1])[: _PICKS[said.role]]
        for sentence, (section, weight) in weighed.items():
            if weight and sentence in best:
                # The first words of a session usually say what all of it is for.
                lift = 1.3 if said.role == "user" and said.seq <= _OPENING else 1
                yield self._note(said, section, sentence.replace("**", "").lstrip("*# "), weight * lift)
        for name, given in said.calls[:_MOST_CALLS]:
            note = said.note("done", f"{name}({_brief(given, 160)})", 1.4, self._origin)
            results = [result for result in following if result.role == "tool" and result.name == name]
            if len(results) == 1 and 0 < len(results[0].text) <= _LONGEST:
                outcome = f"{note.text} → {_brief(results[0].text, _LONGEST)}"
                note = note.model_copy(update={"text": outcome, "last": results[0].seq, "weight": 2.0})
            yield note

    def _note(
        self, said: MessageText, section: Section, text: str, weight: float, topic: str | None = None
    ) -> Note:
        return said.note(section, said.quoted(clip(text, _LONGEST)), weight, self._origin, topic)


def _weigh(sentence: str, role: str, unanswered: bool) -> tuple[Section, float]:
    """Where a sentence belongs, and its weight: none for one that says too little."""
    sentence = sentence.replace("’", "'")
    terms = len(terms_in(sentence))
    specific = min(len(_SPECIFIC.findall(sentence)) + bool(_WHEN.search(sentence)), 3)
    asks = sentence.endswith(("?", "？"))
    if terms + specific < 2 or (asks and role != "user"):
        return "done", 0
    if asks and unanswered:
        return "open", 3.4
    for pattern, section, weight in _CUES.get(role, ()):
        if pattern.search(sentence) and not (asks and section == "done"):
            substance = min(terms + specific, 6) / 6
            return section, (weight if weight > 4 else weight * (0.4 + 0.6 * substance)) + specific / 6
    listed = role != "user" and sentence[-1] not in ".。!！"
    if terms + specific < 4 or listed or _COURTESY.search(sentence):
        return "done", 0
    weight = (0.8 + specific / 4 + min(terms, 12) / 30) * (0.7 if role == "assistant" else 1.1)
    return "goals" if asks else "done", weight


def terms_in(text: str) -> set[str]:
    """Words, and pairs of Chinese characters. Five letters stand in for a stem."""
    words = (pair or word for pair, word in _TERM.findall(text.casefold()))
    return {word[:5] if word.isalpha() else word for word in words if not _COMMON.fullmatch(word)}


def _settles(done: set[str], asked: set[str]) -> bool:
    """Whether both speak of one thing. With two different numbers they don't."""
    numbers = [{term for term in terms if any(map(str.isdigit, term))} for terms in (done, asked)]
    shared = len(done & asked)
    same = not all(numbers) or bool(numbers[0] & numbers[1])
    return same and shared >= 2 and shared * 3 >= min(len(asked), len(done))


def _brief(text: str, length: int) -> str:
    plain = " ".join(re.sub(r'(?<=")([:,])|,(?=")', r"\g<0> ", text[: length * 4]).replace('"', "").split())
    return clip(plain.removeprefix("{").removesuffix("}"), length)
