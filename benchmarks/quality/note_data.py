"""The data of the note measures, split into a part to tune on and a part that is held out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from benchmarks.quality.retention import read_runs
from memory_store.formats import Message, content_of

Part = Literal["all", "tuning", "held-out"]
Item = TypeVar("Item")

SELF_DESCRIPTIONS = Path(__file__).with_name("self_descriptions.json")
_PERSONA = 5
"""So many of those sentences make one user."""


class Case(NamedTuple):
    """One user."""

    sessions: list[list[Message]]
    wanted: list[str]
    """The sentences that their notes should hold."""


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _described(persona: list[str]) -> Case:
    return Case([[message for said in persona for message in (user(said), assistant("OK."))]], persona)


def changed_bookings(run: list[Message]) -> list[str]:
    calls = [call for message in run for call in content_of(message).calls]
    changes = [call for call in calls if call.name.startswith(("update_reservation", "cancel_reservation"))]
    return list(dict.fromkeys(json.loads(call.arguments)["reservation_id"] for call in changes))


@dataclass(frozen=True)
class NoteData:
    """MSC and the model-written self-descriptions are held out, and of the rest every second case."""

    folder: Path
    part: Part = "all"
    limit: int | None = None

    def preference_topics(self) -> list[list[str]]:
        topics = self._half(self._read("prefeval/explicit_preference/*.json"))
        return [[each["preference"] for each in topic] for topic in topics]

    def task_chats(self) -> list[Case]:
        chats = self._half([chat["conversation"] for file in self._read("prefeval/*.json") for chat in file])
        return [Case([[{"role": m["role"], "content": m["content"]} for m in chat]], []) for chat in chats]

    def personas(self) -> list[Case]:
        files = [] if self.part == "tuning" else self._read("msc/*.json")
        pairs = [pair for file in files for part in file.values() for pair in part]
        return [_described(persona) for pair in pairs for persona in (pair["Speaker 1"], pair["Speaker 2"])]

    def self_descriptions(self) -> dict[str, list[Case]]:
        """By language. A model wrote them, and none is a training row."""
        found = {} if self.part == "tuning" else json.loads(SELF_DESCRIPTIONS.read_bytes())
        return {
            language: [_described(said[start : start + _PERSONA]) for start in range(0, len(said), _PERSONA)]
            for language, said in found.items()
        }

    def names(self, folder: str) -> list[str]:
        return sorted(path.stem for path in (self.folder / folder).glob("*.json"))

    def cases(self, name: str) -> list[Case]:
        """Of a file in which a case has `sessions` and `questions`."""
        return [
            Case(
                [session["messages"] for session in case["sessions"]],
                [
                    e["key"]
                    for question in case["questions"]
                    for e in question["evidence"]
                    if e["role"] == "user"
                ],
            )
            for file in self._read(f"{name}.json")
            for case in self._half(file)
        ]

    def beam_chats(self) -> list[Path]:
        return self._half(sorted(path.parent for path in self.folder.glob("beam/*/chat.json")))

    def runs_with_changes(self) -> list[list[Message]]:
        return self._half(list(filter(changed_bookings, read_runs(self.folder / "tau-bench"))))

    def _half(self, items: Sequence[Item]) -> list[Item]:
        return list(items if self.part == "all" else items[self.part == "held-out" :: 2])

    def _read(self, pattern: str) -> list[Any]:
        return [json.loads(path.read_bytes()) for path in sorted(self.folder.glob(pattern))]
