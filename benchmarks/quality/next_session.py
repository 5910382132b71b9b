"""Recall in a user's next session, with the default policy and nothing passed but the query."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.quality.recall_data import Conversation, held_out, longmemeval, prefeval
from benchmarks.quality.recall_small_talk import ENGLISH
from benchmarks.quality.recall_unrelated import ENGLISH_QUESTIONS
from memory_store import Memory
from memory_store.formats import text_of

_PATIENCE = 900


async def run(data: Path, redis_url: str, mongo_url: str, limit: int | None) -> str:
    """Scores on the held-out half of each set."""
    sets = {
        "Evidence, LongMemEval": held_out(longmemeval(data / "longmemeval")),
        "A preference inside a request, PrefEval": list(prefeval(data / "prefeval", held_out)),
    }
    rows = [
        "| In the next session | Found | % | Tokens recalled, mean | Most | Small talk | General knowledge |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for number, (name, users) in enumerate(sets.items()):
        async with Memory(redis_url, mongo_url, namespace=f"next-{number}") as memory:
            rows.append(f"| {name} | {await _measure(memory, users[:limit])} |")
    return "\n".join(rows)


async def _measure(memory: Memory, users: Sequence[Conversation]) -> str:
    found: list[bool] = []
    costs: list[int] = []
    needless: list[tuple[list[str], list[int]]] = [(ENGLISH, []), (held_out(ENGLISH_QUESTIONS), [])]
    for number, conversation in enumerate(users):
        user = f"u{number}"
        for day, (at, messages) in enumerate(conversation.sittings):
            await memory.append(f"{user}-{day}", messages, user_id=user, at=at)
            await memory.flush(f"{user}-{day}", until="profiled", timeout=_PATIENCE)
        for messages_of_a_kind, spent in needless if number < 3 else ():
            for message in messages_of_a_kind:
                context = await memory.context(f"{user}-chat", user_id=user, query=message)
                spent.append(context.tokens_by_part["recalled"])
        for index, question in enumerate(conversation.questions):
            session, asked = f"{user}-next-{index}", {"role": "user", "content": question.text}
            await memory.append(session, [asked], user_id=user, at=question.at)
            context = await memory.context(session, query=question.text)
            if context.degraded:
                raise RuntimeError(f"this context can't be scored: it is degraded by {context.degraded}")
            await memory.delete(session)  # or the next question would recall this one
            text = "".join("".join(map(text_of, context.messages)).split())
            found += ["".join(each.split()) in text for each in question.evidence]
            costs.append(context.tokens_by_part["recalled"])
    share = f"{sum(found)} of {len(found)} | {100 * fmean(found):.1f}"
    means = " | ".join(f"{fmean(spent):,.0f}" for _, spent in needless)
    return f"{share} | {fmean(costs):,.0f} | {max(costs):,} | {means}"
