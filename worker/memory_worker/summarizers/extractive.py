"""The built-in summarizer. It picks sentences word for word, so it needs no model and invents nothing."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from memory_store.notes.merge import Change
from memory_store.notes.record import Note, Origin, Section
from memory_store.notes.said import HAN, Said, clip, sentences
from memory_store.tokens import count
from memory_worker.summarizers.base import Task
from memory_worker.summarizers.statements import statements

_LONGEST = 240
_PICKS = {"user": 6, "assistant": 2, "system": 2}
"""Sentences that one message may give, besides statements about the user."""
_MOST_STATEMENTS = 40

_DECIDED = (
    r"\b(?:decided|agreed|settled on|let's (?:go with|use|do)|(?:we|i)(?:'ll| will) (?:go with|use|take)|conclusion"
    r"|root cause|turn(?:s|ed) out|the (?:fix|cause|answer|decision) (?:is|was))\b|决定|结论|就[用选定按]|敲定|商定|原因是|最终"
)
_DONE = (
    r"\b(?:ha(?:s|ve) (?:now )?been|successfully|i(?:'ve| have) (?:\w+ed|sent|made|set|found)|is now|(?:is|was|are|were)"
    r" (?:fixed|resolved|confirmed|cancell?ed|booked|sent|shipped|delivered|refunded|done|complete))\b"
    r"|已经?(?:[为帮给][您你]|[完解取提发修退确预处安创更])|成功|[好完到]了"
)
_DEFERRED = (
    r"\b(?:get back to you|follow up|look into|let you know|(?:don't|do not) (?:know|have) .{0,30}yet|escalated"
    r"|(?:i|we)(?:'ll| will) .{0,60}(?:later|tomorrow|soon|next|within))\b|稍后|尽快|回头|再[回答]复|暂时[无不没]|核实后"
)
_UNSETTLED = (
    r"\b(?:still (?:need|have to|waiting|open|haven't|hasn't|not)|remind me|to-?do|(?:haven't|hasn't|not) .{0,40}yet"
    r"|haven't decided|waiting (?:for|on)|pending|unresolved|open question)\b|还没|尚未|待[定办确]|提醒我|还需要|别忘"
)
_WANTED = (
    r"\b(?:(?:i|we)(?:'d| would) (?:like|love|prefer|rather)|(?:i|we) (?:\w+ )?(?:want|need|plan|hope|must)"
    r"|(?:i'm|i am|we're|we are) (?:trying|looking|planning|building|working on)|(?:my|our|the) (?:goal|budget|deadline)"
    r"|help me|quero|preciso|quiero|necesito|je veux|ich möchte)\b|我们?(?:[想要]|需要|打算|计划|希望|准备)|帮我|目标|预算"
)
_RULED = r"^(?:please )?(?:remember|keep in mind|note that|important|make sure|do not|don't (?!worry))|记住|注意|必须|务必|不要|一定要"
_CUES: dict[str, list[tuple[re.Pattern[str], Section, float]]] = {
    role: [(re.compile(cue, re.IGNORECASE), section, weight) for cue, section, weight in cues]  # type: ignore[misc]
    for role, cues in {
        "user": [
            (_UNSETTLED, "open", 3.4),
            (_DECIDED, "done", 6),
            (_RULED, "goals", 4.5),
            (_WANTED, "goals", 3),
        ],
        "assistant": [(_DEFERRED, "open", 2.6), (_DECIDED, "done", 3.2), (_DONE, "done", 2.6)],
    }.items()
}
_IS_DONE, _IS_DEFERRED = (
    re.compile(f"{_DONE}|{_DECIDED}", re.IGNORECASE),
    re.compile(_DEFERRED, re.IGNORECASE),
)
_COURTESY = re.compile(
    r"(?i)\W*(?:thank|you're welcome|if you (?:have|need)|feel free|is there anything|have a |let me know|please let"
    r"|i(?:'m| am) (?:sorry|glad|happy|here)|i apologi|i understand|谢谢|感谢|不客气|如果[您你]?[还有需]|祝[您你]|还有什么)"
)
_TERM = re.compile(rf"(?=([{HAN}]{{2}}))|([^\W{HAN}]{{4,}})")
_SPECIFIC = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+|\d+|《")
_COMMON = frozenset(
    "that this with have been your will what when from about they them there would could still need please just "  # noqa: SIM905
    "user assistant really thanks 用户 助手 我们 已经 一下 还没 可以 什么".split()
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

        waiting = {note.id: _terms(note.text) for note in task.notes if note.section == "open"}
        shown = [*(said.whole for said in task.messages), *(n.text for n in task.notes if n.id in waiting)]
        task.usage["summarizer_input_tokens"] += sum(count(text, task.encoding) for text in shown)
        changes = []
        for index, said in enumerate(task.messages):
            for note in self._notes(said, task.messages[index + 1 : index + 1 + max(len(said.calls), 1)]):
                terms = _terms(note.text)
                if note.section == "done" and _IS_DONE.search(note.text):
                    settled = tuple(name for name, asked in waiting.items() if _settles(terms, asked))
                    changes += [Change(ends=settled)] * bool(settled)
                elif note.section == "open":
                    waiting[note.id] = terms
                changes.append(Change(note))
        return changes

    def _about_the_user(self, said: Said) -> tuple[list[Note], list[str]]:
        """Notes on what lasts, and the sentences that hold more than that."""
        notes, rest = [], []
        for sentence in sentences(said.text):
            found = list(statements(sentence)) if said.role == "user" else []
            for text, weight, topic in found:
                notes.append(
                    said.note("goals", said.quoted(clip(text, _LONGEST)), weight, self._origin, topic)
                )
            # What is left of the sentence is kept without them, or a replaced fact would live on in it.
            for statement in found:
                sentence = sentence.replace(statement.text, "…")  # noqa: PLW2901
            rest.append(sentence.rpartition("…")[2].lstrip(" ,，.。") if found else sentence)
        return notes[:_MOST_STATEMENTS], rest

    def _notes(self, said: Said, following: Sequence[Said]) -> Iterator[Note]:
        if said.role == "tool":
            return
        facts, rest = self._about_the_user(said)
        yield from facts
        reply = following[0] if following else None
        unanswered = reply is not None and (
            reply.role == "user" or bool(_IS_DEFERRED.search(reply.text[:2000]))
        )
        picks = [(*_weigh(sentence, said.role, unanswered), sentence) for sentence in dict.fromkeys(rest)]
        least = min(sorted((weight for _, weight, _ in picks), reverse=True)[: _PICKS[said.role]], default=0)
        for section, weight, sentence in islice(
            (p for p in picks if p[1] and p[1] >= least), _PICKS[said.role]
        ):
            text = clip(sentence.replace("**", "").lstrip("-*# "), _LONGEST)
            yield said.note(section, said.quoted(text), weight, self._origin)
        for name, given in said.calls[:20]:
            results = [r for r in following if r.role == "tool" and r.name == name]
            note = said.note("done", f"{name}({_brief(given, 160)})", 1.5, self._origin)
            if len(results) == 1 and len(results[0].text) <= 200:
                outcome = f"{note.text} → {_brief(results[0].text, 200)}".rstrip("→ ")
                note = note.model_copy(update={"text": outcome, "last": results[0].seq, "weight": 2.0})
            yield note


def _weigh(sentence: str, role: str, unanswered: bool) -> tuple[Section, float]:
    """Where a sentence belongs, and its weight: none for one that says too little."""
    terms = len(_terms(sentence))
    specific = min(len(_SPECIFIC.findall(sentence)), 3)
    asks = sentence.endswith(("?", "？"))
    if terms + specific < 2 or _COURTESY.match(sentence) or (asks and role != "user"):
        return "done", 0
    if asks and unanswered and role == "user":
        return "open", 3.4
    for cue, section, weight in _CUES.get(role, ()):
        if cue.search(sentence) and not (asks and section == "done"):
            return section, weight + specific / 10
    if terms + specific < 4 or sentence.endswith((":", "：")):
        return "done", 0
    weight = (1 + specific / 4 + min(terms, 12) / 30) * (0.7 if role == "assistant" else 1.2)
    return "goals" if asks else "done", weight


def _terms(text: str) -> set[str]:
    """Words, and pairs of Chinese characters. Five letters stand in for a stem."""
    words = {pair or word for pair, word in _TERM.findall(text.casefold())} - _COMMON
    return {word[:5] if word.isalpha() else word for word in words}


def _settles(done: set[str], asked: set[str]) -> bool:
    shared = len(done & asked)
    return shared >= 2 and shared * 3 >= min(len(asked), len(done))


def _brief(text: str, length: int) -> str:
    return clip(
        " ".join(text[: length * 4].replace('"', "").split()).removeprefix("{").removesuffix("}"), length
    )
