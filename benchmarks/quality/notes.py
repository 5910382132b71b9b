"""Notes: what users say of themselves, their standing orders, and the account of their last session."""

import asyncio
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.quality.note_data import Case, NoteData, assistant, changed_bookings, user
from memory_store import Memory, Policy
from memory_store.formats import Message, text_of

FACTS = json.loads(Path(__file__).with_name("facts.json").read_bytes())
"""Small chats of the user "u", with what their notes must show and hide. Model-labelled."""

_POLICY = Policy(max_tokens=4000)
_START = datetime(2025, 1, 1, 12, tzinfo=UTC)
_AT_ONCE = 16
_PATIENCE = 900
_SESSIONS = 10
_JUNK_SAMPLE = 150

Score = tuple[int, int]
"""A count, and what it is out of."""


def held(sentence: str, text: str) -> bool:
    """Whether one line has four fifths of its words of four letters or more."""
    words = _words(sentence)
    if not words:
        return sentence.lower().rstrip(".!。！") in text.lower()
    return any(len(words & _words(line)) * 5 >= len(words) * 4 for line in text.splitlines())


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", text.lower()))


async def _live(memory: Memory, owner: str, sessions: Sequence[list[Message]]) -> None:
    """Have the sessions, a day apart."""
    for day, messages in enumerate(sessions):
        await memory.append(f"{owner}-{day}", messages, user_id=owner, at=_START + timedelta(days=day))
        await memory.flush(f"{owner}-{day}", until="profiled", timeout=_PATIENCE)


async def _context(memory: Memory, session: str, owner: str) -> str:
    return "\n".join(map(text_of, (await memory.context(session, user_id=owner)).messages))


async def _notes(memory: Memory, owner: str) -> list[str]:
    return [note.text for note in await memory.notes(user_id=owner)]


async def _summed(name: str, score: Callable[[str, Any], Awaitable[Score]], cases: Sequence[Any]) -> Score:
    """Each case is scored as a user of its own."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def one(number: int, case: Any) -> Score:
        async with slots:
            return await score(f"{name}{number}", case)

    scores = await asyncio.gather(*(one(number, case) for number, case in enumerate(cases)))
    return sum(part for part, _ in scores), sum(total for _, total in scores)


async def _preferences(memory: Memory, data: NoteData) -> Score:
    topics = data.preference_topics()
    chats = cycle([case.sessions[0][start : start + 8] for case in data.task_chats() for start in (0, 8)])
    # Each round of the topics gives one of each, so that a user's ten differ as far as the files allow.
    stated = [topic[n] for n in range(max(map(len, topics))) for topic in topics if n < len(topic)]
    users = [stated[start : start + _SESSIONS] for start in range(0, len(stated), _SESSIONS)]

    async def score(name: str, sessions: list[list[Message]]) -> Score:
        await _live(memory, name, sessions)
        context = await _context(memory, f"{name}-next", name)
        return sum(held(session[0]["content"], context) for session in sessions), len(sessions)

    cases = [[[user(said), assistant("Got it."), *next(chats)] for said in each] for each in users]
    return await _summed("preference", score, cases[: data.limit])


def _kept(case: Case, notes: list[str]) -> Score:
    return sum(held(sentence, "\n".join(notes)) for sentence in case.wanted), len(case.wanted)


def _kept_whole(case: Case, notes: list[str]) -> Score:
    """For any script: `held` can't tell the words of those that write vowels as marks."""
    return sum(sentence.rstrip(".。") in "\n".join(notes) for sentence in case.wanted), len(case.wanted)


def _any_note(_: Case, notes: list[str]) -> Score:
    return bool(notes), 1


def _per_message(case: Case, notes: list[str]) -> Score:
    return len(notes), sum(message["role"] == "user" for session in case.sessions for message in session)


def _of_notes(data: NoteData) -> dict[str, tuple[list[Case], Callable[[Case, list[str]], Score]]]:
    """The measures that are judged on a user's notes alone."""
    return {
        "Self-descriptions in the user's notes (MSC)": (data.personas(), _kept),
        **{
            f"Languages: {name} (XPersona)": (data.cases(f"xpersona/{name}"), _kept)
            for name in data.names("xpersona")
        },
        **{
            f"Languages: {name} (model-written)": (cases, _kept_whole)
            for name, cases in data.self_descriptions().items()
        },
        "Facts told in passing (LongMemEval)": (data.cases("longmemeval/facts"), _kept),
        **{
            f"Tasks that leave a note: {name}": (data.cases(f"tasks/{name}"), _any_note)
            for name in data.names("tasks")
        },
        "User notes per user message of one-off tasks (PrefEval)": (data.task_chats(), _per_message),
    }


async def _standing_orders(memory: Memory, data: NoteData) -> Score:
    async def score(owner: str, folder: Path) -> Score:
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
                await memory.append(owner, messages, user_id=owner, at=at)
                await memory.flush(owner, until="summarized", timeout=_PATIENCE)
        questions = json.loads((folder / "probing_questions" / "probing_questions.json").read_bytes())
        orders = [question["instruction_being_tested"] for question in questions["instruction_following"]]
        stated = [order for order in orders if held(order, "\n".join(said))]
        context = await _context(memory, owner, owner)
        return sum(held(order, context) for order in stated), len(stated)

    return await _summed("chat", score, data.beam_chats()[: data.limit])


async def _last_time(memory: Memory, data: NoteData) -> Score:
    async def score(owner: str, run: list[Message]) -> Score:
        await _live(memory, owner, [run])
        context = await _context(memory, f"{owner}-next", owner)
        return all(booking in context for booking in changed_bookings(run)), 1

    return await _summed("run", score, data.runs_with_changes()[: data.limit])


async def faults_in(memory: Memory, case: dict[str, Any]) -> list[str]:
    """What one of `FACTS` misses or wrongly shows. The namespace must be new."""
    await _live(memory, "u", [[user(m) if isinstance(m, str) else m for m in chat] for chat in case["chats"]])
    notes, context = "\n".join(await _notes(memory, "u")), await _context(memory, "next", "u")
    if case.get("may_be_asked"):  # it is no fact about the user, but they did ask it
        context = "\n".join(line for line in context.split("\n") if not line.startswith("- Asked: "))
    missing = [f"no {text}" for text in case["shows"] if text not in notes or text not in context]
    return missing + [f"has {text}" for text in case["hides"] if text in notes or text in context]


_MEASURES = {
    "Stated preferences in the next session (PrefEval)": _preferences,
    "Standing orders in the last context (BEAM)": _standing_orders,
    "Runs whose changed bookings are in the next session (tau-bench)": _last_time,
}


async def run(data: NoteData, redis_url: str, mongo_url: str, sample: Path | None) -> str:
    """`sample` gets the notes that are drawn for the junk measure, which a reader or a model must judge."""
    scores = {}
    drawn_from: list[str] = []
    async with Memory(redis_url, mongo_url, namespace="notes", policy=_POLICY) as memory:

        async def score(judge: Callable[[Case, list[str]], Score], owner: str, case: Case) -> Score:
            await _live(memory, owner, case.sessions)
            notes = await _notes(memory, owner)
            drawn_from.extend(() if judge is _kept_whole else notes)  # only from the public sets
            return judge(case, notes)

        for number, (name, (cases, judge)) in enumerate(_of_notes(data).items()):
            scores[name] = await _summed(f"set{number}-", partial(score, judge), cases[: data.limit])
            print(name, *scores[name], file=sys.stderr)
        for name, measure in _MEASURES.items():
            scores[name] = await measure(memory, data)
            print(name, *scores[name], file=sys.stderr)
    if sample:
        drawn = random.Random(0).sample(sorted(drawn_from), min(_JUNK_SAMPLE, len(drawn_from)))
        await asyncio.to_thread(sample.write_text, "".join(f"{text}\n" for text in drawn), encoding="utf-8")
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
    return "\n".join([f"| Notes at 4,000 tokens, {data.part} | Share | Count |", "|---|---|---|", *lines])
