"""Evidence in the recalled text alone, on the held-out half of each set. No server is needed.

A real context also has a window, a summary and notes, which `python -m benchmarks.quality` measures.
"""

import argparse
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean, median

from benchmarks.quality.ranking_cases import ENCODING, sessions_of
from benchmarks.quality.recall_data import (
    Conversation,
    beam,
    held_out,
    in_short_messages,
    kdconv,
    locomo,
    longmemeval,
    longmemeval_others,
    prefeval,
)
from benchmarks.quality.recall_small_talk import CHINESE, ENGLISH
from benchmarks.quality.recall_unrelated import CHINESE_QUESTIONS, ENGLISH_QUESTIONS, tasks
from memory_store.formats import FRAMING
from memory_store.search.corpus import Corpus
from memory_store.search.query_text import Query
from memory_store.search.quotes import Quoter, candidates
from memory_store.search.rank import rank


def _recalled(corpus: Corpus, text: str, now: datetime | None, room: int) -> tuple[str, int]:
    """The text and its tokens."""
    if (query := Query.of(text)).is_small_talk:
        return "", 0
    scores = rank(corpus, query, now=now, with_facts=True)
    room = min(room, scores.allowance(query))
    sessions = ["12345678"] * (len(corpus.bounds) - 1)
    quoter = Quoter(corpus, ENCODING, sessions, here=sessions[0] if len(sessions) == 1 else "")
    chosen = quoter.choose(candidates(scores.total, room), text, room - FRAMING)
    return (quoter.render(chosen), quoter.cost(chosen) + FRAMING) if len(chosen) else ("", 0)


def _measure(conversations: Sequence[Conversation], room: int, needless: Sequence[Sequence[str]]) -> str:
    """`needless` has kinds of query that need nothing. The first three histories get each of them."""
    found: list[list[bool]] = []
    costs: list[list[int]] = [[] for _ in range(len(needless) + 1)]
    for number, conversation in enumerate(conversations):
        corpus = Corpus(sessions_of(conversation))
        for question in conversation.questions:
            text, tokens = _recalled(corpus, question.text, question.at, room)
            text = "".join(text.split())
            found.append(["".join(each.split()) in text for each in question.evidence])
            costs[0].append(tokens)
        for spent, queries in zip(costs[1:], needless, strict=True):
            spent.extend(_recalled(corpus, query, None, room)[1] for query in queries if number < 3)
    pieces = f"{sum(map(sum, found)):,} of {sum(map(len, found)):,}"
    means = (f"{fmean(each):,.0f} ({median(each):,.0f})" if each else "" for each in costs)
    return " | ".join(
        [f"{room:,}", f"{len(found):,}", f"{100 * fmean(map(fmean, found)):.1f}", pieces, *means]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.recalled_text", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with a subfolder for each set")
    data = parser.parse_args().data
    english = ENGLISH, held_out(ENGLISH_QUESTIONS), held_out(tasks(data / "tasks"))
    chinese: list[list[str]] = [CHINESE, held_out(CHINESE_QUESTIONS), []]
    chats = held_out(locomo(data / "locomo"))
    print(
        "| Held out | Room | Questions | Evidence, % | Pieces found "
        "| Tokens for a question, mean (median) | Small talk | General knowledge | A one-off task |"
    )
    print(f"|---{'|--:' * 8}|")
    for name, conversations, room in (
        ("BEAM", held_out(beam(data / "beam")), 2000),
        ("LoCoMo", chats, 1500),
        ("LoCoMo in short messages", [*map(in_short_messages, chats)], 1500),
        ("KdConv", held_out(kdconv(data / "kdconv")), 1500),
        ("LongMemEval", held_out(longmemeval(data / "longmemeval")), 2048),
        ("LongMemEval, other questions", [longmemeval_others(data / "longmemeval")], 2048),
        ("PrefEval", list(prefeval(data / "prefeval", held_out)), 2048),
    ):
        needless = chinese if name == "KdConv" else english
        print(f"| {name} | {_measure(conversations, room, needless)} |", flush=True)


if __name__ == "__main__":
    main()
