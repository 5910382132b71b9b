"""Notes: what users say of themselves, their standing orders, and the account of their last session."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.quality.retention import read_runs
from memory_store import Memory, Policy
from memory_store.formats import Message, content_of, text_of

FACTS = json.loads(Path(__file__).with_name("facts.json").read_bytes())
"""Small chats of the user "u", with what their notes must show and hide. Model-labelled."""

_POLICY = Policy(max_tokens=4000)
_START = datetime(2025, 1, 1, 12, tzinfo=UTC)
_AT_ONCE = 16
_PATIENCE = 900
_SESSIONS = 10

Score = tuple[int, int]
"""A count, and what it is out of."""


def held(sentence: str, text: str) -> bool:
    """Whether one line has four fifths of its words of four letters or more."""
    words = _words(sentence)
    if not words:
        return sentence.lower().rstrip(".!") in text.lower()
    return any(len(words & _words(line)) * 5 >= len(words) * 4 for line in text.splitlines())


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", text.lower()))


def _user(text: str) -> Message:
    return {"role": "user", "content": text}


def _assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _read(folder: Path, pattern: str) -> list[Any]:
    return [json.loads(path.read_bytes()) for path in sorted(folder.glob(pattern))]


def _task_chats(data: Path) -> list[list[Message]]:
    chats = (chat["conversation"] for file in _read(data / "prefeval", "*.json") for chat in file)
    return [[{"role": m["role"], "content": m["content"]} for m in chat] for chat in chats]


async def _live(memory: Memory, user: str, sessions: Sequence[list[Message]]) -> None:
    """Have the sessions, a day apart."""
    for day, messages in enumerate(sessions):
        await memory.append(f"{user}-{day}", messages, user_id=user, at=_START + timedelta(days=day))
        await memory.flush(f"{user}-{day}", until="profiled", timeout=_PATIENCE)


async def _context(memory: Memory, session: str, user: str) -> str:
    return "\n".join(map(text_of, (await memory.context(session, user_id=user)).messages))


async def _notes(memory: Memory, user: str) -> list[str]:
    return [note.text for note in await memory.notes(user_id=user)]


async def _summed(name: str, score: Callable[[str, Any], Awaitable[Score]], cases: Sequence[Any]) -> Score:
    """Each case is scored as a user of its own."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def one(number: int, case: Any) -> Score:
        async with slots:
            return await score(f"{name}{number}", case)

    scores = await asyncio.gather(*(one(number, case) for number, case in enumerate(cases)))
    return sum(part for part, _ in scores), sum(total for _, total in scores)


async def _preferences(memory: Memory, data: Path, limit: int | None) -> Score:
    topics = _read(data / "prefeval" / "explicit_preference", "*.json")
    chats = cycle([chat[start : start + 8] for chat in _task_chats(data) for start in (0, 8)])
    # Each round of the topics gives one of each, so that a user's ten differ as far as the files allow.
    stated = [
        topic[n]["preference"] for n in range(max(map(len, topics))) for topic in topics if n < len(topic)
    ]
    users = [stated[start : start + _SESSIONS] for start in range(0, len(stated), _SESSIONS)]

    async def score(user: str, sessions: list[list[Message]]) -> Score:
        await _live(memory, user, sessions)
        context = await _context(memory, f"{user}-next", user)
        return sum(held(session[0]["content"], context) for session in sessions), len(sessions)

    cases = [[[_user(said), _assistant("Got it."), *next(chats)] for said in user] for user in users[:limit]]
    return await _summed("preference", score, cases)


async def _self_descriptions(memory: Memory, data: Path, limit: int | None) -> Score:
    pairs = [pair for file in _read(data / "msc", "*.json") for part in file.values() for pair in part]

    async def score(user: str, persona: list[str]) -> Score:
        await _live(memory, user, [[m for said in persona for m in (_user(said), _assistant("OK."))]])
        notes = "\n".join(await _notes(memory, user))
        return sum(held(said, notes) for said in persona), len(persona)

    return await _summed("persona", score, [pair[f"Speaker {n}"] for pair in pairs for n in (1, 2)][:limit])


async def _noise(memory: Memory, data: Path, limit: int | None) -> Score:
    async def score(user: str, chat: list[Message]) -> Score:
        await _live(memory, user, [chat])
        return len(await _notes(memory, user)), sum(message["role"] == "user" for message in chat)

    return await _summed("task", score, _task_chats(data)[:limit])


def _beam_chats(data: Path) -> list[Path]:
    return sorted(path.parent for path in data.glob("beam/*/chat.json"))


async def _standing_orders(memory: Memory, data: Path, limit: int | None) -> Score:
    async def score(user: str, folder: Path) -> Score:
        said = []
        for batch in json.loads((folder / "chat.json").read_bytes()):
            anchors = [batch, *(message for turn in batch["turns"] for message in turn)]
            anchor = next((each["time_anchor"] for each in anchors if each.get("time_anchor")), None)
            at = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC) if anchor else None
            for turn in batch["turns"]:
                messages = [
                    {"role": m["role"], "content": m["content"].split("->->")[0].rstrip()} for m in turn
                ]
                said += [message["content"] for message in messages if message["role"] == "user"]
                await memory.append(user, messages, user_id=user, at=at)
                await memory.flush(user, until="summarized", timeout=_PATIENCE)
        (questions,) = _read(folder / "probing_questions", "*.json")
        orders = [question["instruction_being_tested"] for question in questions["instruction_following"]]
        stated = [order for order in orders if held(order, "\n".join(said))]
        context = await _context(memory, user, user)
        return sum(held(order, context) for order in stated), len(stated)

    return await _summed("chat", score, _beam_chats(data)[:limit])


def _changed_bookings(run: list[Message]) -> list[str]:
    calls = [call for message in run for call in content_of(message).calls]
    changes = [call for call in calls if call.name.startswith(("update_reservation", "cancel_reservation"))]
    return list(dict.fromkeys(json.loads(call.arguments)["reservation_id"] for call in changes))


async def _last_time(memory: Memory, data: Path, limit: int | None) -> Score:
    async def score(user: str, run: list[Message]) -> Score:
        await _live(memory, user, [run])
        context = await _context(memory, f"{user}-next", user)
        return all(booking in context for booking in _changed_bookings(run)), 1

    return await _summed(
        "run", score, list(islice(filter(_changed_bookings, read_runs(data / "tau-bench")), limit))
    )


async def faults_in(memory: Memory, case: dict[str, Any]) -> list[str]:
    """What one of `FACTS` misses or wrongly shows. The namespace must be new."""
    await _live(
        memory, "u", [[_user(m) if isinstance(m, str) else m for m in chat] for chat in case["chats"]]
    )
    notes, context = "\n".join(await _notes(memory, "u")), await _context(memory, "next", "u")
    missing = [f"no {text}" for text in case["shows"] if text not in notes or text not in context]
    return missing + [f"has {text}" for text in case["hides"] if text in notes or text in context]


_MEASURES = {
    "Stated preferences in the next session (PrefEval)": _preferences,
    "Self-descriptions in the user's notes (MSC)": _self_descriptions,
    "User notes per user message of one-off tasks (PrefEval)": _noise,
    "Standing orders in the last context (BEAM)": _standing_orders,
    "Runs whose changed bookings are in the next session (tau-bench)": _last_time,
}


async def run(data: Path, redis_url: str, mongo_url: str, limit: int | None) -> str:
    scores = {}
    async with Memory(redis_url, mongo_url, namespace="notes", policy=_POLICY) as memory:
        for name, measure in _MEASURES.items():
            scores[name] = await measure(memory, data, limit)
    right: Counter[str] = Counter()
    for number, case in enumerate(FACTS):
        async with Memory(redis_url, mongo_url, namespace=f"facts-{number}", policy=_POLICY) as memory:
            right[case["kind"]] += not await faults_in(memory, case)
    for kind, total in Counter(case["kind"] for case in FACTS).items():
        scores[f"`facts.json`: {kind}"] = right[kind], total
    lines = [
        f"| {name} | {f'{part / total:.1%}' if total else '-'} | {part:,} of {total:,} |"
        for name, (part, total) in scores.items()
    ]
    return "\n".join(["| Notes at 4,000 tokens | Share | Count |", "|---|---|---|", *lines])
