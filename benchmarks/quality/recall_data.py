"""LoCoMo and KdConv as sessions, with questions and the messages that answer them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

_ROLES = ("user", "assistant")
_DIALOGUES_A_SESSION = 50


class Question(NamedTuple):
    text: str
    evidence: list[str]
    """The texts of the messages that answer it."""


class Conversation(NamedTuple):
    sittings: list[tuple[datetime | None, list[dict[str, str]]]]
    questions: list[Question]

    @property
    def messages(self) -> list[dict[str, str]]:
        return [message for _, messages in self.sittings for message in messages]


def locomo(folder: Path) -> Iterator[Conversation]:
    for sample in (sample for samples in _files(folder) for sample in samples):
        chat, texts, sittings = sample["conversation"], {}, []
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
                questions.append(Question(item["question"], evidence))
        yield Conversation(sittings, questions)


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


def _files(folder: Path) -> Iterator[Any]:
    return (json.loads(path.read_bytes()) for path in sorted(folder.rglob("*.json")))
