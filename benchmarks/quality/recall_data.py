"""Public chats as sessions, with questions and the messages that answer them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from memory_store.language.terms import terms_of
from memory_store.text import sentences

_T = TypeVar("_T")
_START = datetime(2025, 1, 1, 12, tzinfo=UTC)
_SESSIONS_A_USER = 10
_ROLES = ("user", "assistant")
_DIALOGUES_A_SESSION = 50
BEAM_KINDS = ("information_extraction", "knowledge_update", "temporal_reasoning", "multi_session_reasoning")
_BEAM_START = 150
"""Characters at the start of a BEAM message that stand for it."""


class Question(NamedTuple):
    text: str
    evidence: list[str]
    """The texts of the messages that answer it."""
    latest: tuple[str, ...] = ()
    """If it asks for a fact that changed: those of them that have the new value."""
    at: datetime | None = None
    """When it is asked, if that matters."""
    answer: str = ""


class Conversation(NamedTuple):
    sittings: list[tuple[datetime | None, list[dict[str, str]]]]
    questions: list[Question]
    is_user: bool = False
    """Whether each sitting is a session of its own, and the questions are asked in new ones."""

    @property
    def messages(self) -> list[dict[str, str]]:
        return [message for _, messages in self.sittings for message in messages]


def held_out(parts: Iterable[_T]) -> list[_T]:
    """Every other one, from the second. The ranking's weights are fitted on the rest."""
    return list(parts)[1::2]


def fitted_on(parts: Iterable[_T]) -> list[_T]:
    return list(parts)[::2]


def beam(folder: Path, kinds: Iterable[str] = BEAM_KINDS) -> Iterator[Conversation]:
    for path in sorted(folder.glob("*/chat.json"), key=lambda path: path.parent.name.zfill(9)):
        sittings: list[tuple[datetime | None, list[dict[str, str]]]] = []
        by_id, at = {}, None
        for batch in json.loads(path.read_bytes()):
            turns = [turn for exchange in batch["turns"] for turn in exchange]
            if anchor := next(filter(None, (each.get("time_anchor") for each in (batch, *turns))), None):
                at = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
            for turn in turns:
                text = re.sub(r"\s*->->.*\s*$", "", turn["content"])
                by_id[turn["id"]] = {"role": turn["role"], "content": text}
            sittings.append((at, [by_id[turn["id"]] for turn in turns]))

        def starts(ids: Any, by_id: dict[int, dict[str, str]] = by_id) -> list[str]:
            messages = (by_id[number] for number in dict.fromkeys(_numbers(ids)) if number in by_id)
            return [message["content"][:_BEAM_START] for message in messages if message["role"] == "user"]

        asked = json.loads((path.parent / "probing_questions" / "probing_questions.json").read_bytes())
        questions = []
        for item in (item for kind in kinds for item in asked[kind]):
            ids = item.get("source_chat_ids")
            if evidence := starts(ids):
                latest = starts(ids.get("updated_info")) if isinstance(ids, dict) else ()
                questions.append(Question(item["question"], evidence, tuple(latest)))
        yield Conversation(sittings, questions)


def _numbers(ids: Any) -> list[int]:
    """BEAM's ids come alone, in lists, or in lists by name."""
    if isinstance(ids, dict | list):
        return [n for part in (ids.values() if isinstance(ids, dict) else ids) for n in _numbers(part)]
    return [ids] if isinstance(ids, int) else []


def locomo(folder: Path) -> Iterator[Conversation]:
    for sample in (sample for samples in _files(folder) for sample in samples):
        chat, texts = sample["conversation"], {}
        sittings: list[tuple[datetime | None, list[dict[str, str]]]] = []
        for number in sorted(int(key[8:]) for key in chat if re.fullmatch(r"session_\d+", key)):
            messages = []
            for turn in chat[f"session_{number}"]:
                text = texts[turn["dia_id"]] = f"{turn['text']} {turn.get('blip_caption') or ''}".strip()
                role = _ROLES[turn["speaker"] != chat["speaker_a"]]
                messages.append({"role": role, "name": turn["speaker"], "content": text})
            at = datetime.strptime(chat[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")  # noqa: DTZ007
            sittings.append((at.replace(tzinfo=UTC), messages))
        questions = []
        for item in sample["qa"]:
            ids = dict.fromkeys(re.findall(r"D\d+:\d+", " ".join(item["evidence"])))
            if item["category"] <= 4 and (evidence := [texts[name] for name in ids if name in texts]):
                questions.append(Question(item["question"], evidence, answer=str(item["answer"])))
        yield Conversation(sittings, questions)


def in_short_messages(conversation: Conversation) -> Conversation:
    """Each sentence as a message of its own, as people write in a messenger.

    Of a message of evidence, the sentence counts that shares most words with the answer and the question.
    """

    def key(text: str, question: Question) -> str:
        wanted = [*set(terms_of(question.text)), *2 * list(set(terms_of(question.answer)))]
        return max(
            sentences(text), key=lambda each: (sum(map(terms_of(each).__contains__, wanted)), len(each))
        )

    sittings = [
        (at, [message | {"content": each} for message in messages for each in sentences(message["content"])])
        for at, messages in conversation.sittings
    ]
    asked = conversation.questions
    return Conversation(sittings, [q._replace(evidence=[key(text, q) for text in q.evidence]) for q in asked])


def kdconv(folder: Path) -> Iterator[Conversation]:
    for dialogues in _files(folder):
        for start in range(0, len(dialogues), _DIALOGUES_A_SESSION):
            messages: list[dict[str, str]] = []
            stated: dict[tuple[str, str, str], set[int]] = defaultdict(set)
            for dialogue in dialogues[start : start + _DIALOGUES_A_SESSION]:
                for index, turn in enumerate(dialogue["messages"]):
                    for fact in turn.get("attrs", ()):
                        value = str(fact["attrvalue"])
                        if fact["attrname"] != "Information" and len(value) >= 2 and value in turn["message"]:
                            stated[fact["name"], fact["attrname"], value].add(len(messages))
                    messages.append({"role": _ROLES[index % 2], "content": turn["message"]})
            questions = [
                Question(
                    f"{re.sub(r'（.*）$', '', name)}的{attribute}是什么？", [messages[min(where)]["content"]]
                )
                for (name, attribute, _), where in stated.items()
                if len(where) == 1
            ]
            yield Conversation([(None, messages)], questions)


def longmemeval(folder: Path) -> Iterator[Conversation]:
    """Users with many sessions each. A question's evidence is the sentences that have its facts."""
    return map(_user, json.loads((folder / "users.json").read_bytes()))


def longmemeval_others(folder: Path) -> Conversation:
    """One more user, joined from the questions that none of those users asks. Nothing is fitted on it."""
    asked = {question.text for user in longmemeval(folder) for question in user.questions}
    cases = json.loads((folder / "facts.json").read_bytes())
    cases = [case for case in cases if case["questions"][0]["text"] not in asked]
    sessions = sorted((each for case in cases for each in case["sessions"]), key=lambda each: each["at"])
    return _user({"sessions": sessions, "questions": [each for case in cases for each in case["questions"]]})


def _user(user: dict[str, Any]) -> Conversation:
    def moment(item: dict[str, Any]) -> datetime:
        return datetime.fromisoformat(item["at"]).replace(tzinfo=UTC)

    questions = [
        Question(item["text"], [each["key"] for each in item["evidence"]], at=moment(item))
        for item in user["questions"]
        if item["evidence"]
    ]
    return Conversation([(moment(each), each["messages"]) for each in user["sessions"]], questions, True)


def prefeval(folder: Path, part: Callable[[Iterable[Any]], list[Any]]) -> Iterator[Conversation]:
    """Users with ten task chats each, whose first request also states a preference.

    The question is a later request that the preference bears on. `part` picks the topics and the chats.
    """
    topics = part(_files(folder / "explicit_preference"))
    tasks = part(json.loads((folder / "filtered_inter_turns.json").read_bytes()))
    chats = cycle(task["conversation"][start : start + 8] for task in tasks for start in (0, 8))
    stated = [item for items in zip_longest(*topics) for item in items if item]
    for start in range(0, len(stated) - _SESSIONS_A_USER + 1, _SESSIONS_A_USER):
        sittings: list[tuple[datetime | None, list[dict[str, str]]]] = []
        items = stated[start : start + _SESSIONS_A_USER]
        for day, item in enumerate(items):
            messages = [{"role": each["role"], "content": each["content"]} for each in next(chats)]
            messages[0]["content"] += f"\n{item['preference']}"
            sittings.append((_START + timedelta(day), messages))
        later = _START + timedelta(3 * _SESSIONS_A_USER)
        questions = [Question(item["question"], [item["preference"]], at=later) for item in items]
        yield Conversation(sittings, questions, True)


def _files(folder: Path) -> Iterator[Any]:
    return (json.loads(path.read_bytes()) for path in sorted(folder.rglob("*.json")))
