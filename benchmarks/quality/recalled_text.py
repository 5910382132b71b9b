"""Evidence in the recalled text alone, on the held-out half of each set. No server is needed.

A real context also has a window, a summary and notes, which `python -m benchmarks.quality` measures.
"""

import argparse
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean

from benchmarks.quality.ranking_cases import ENCODING, sessions_of
from benchmarks.quality.recall_data import Conversation, beam, held_out, kdconv, locomo, longmemeval, prefeval
from benchmarks.quality.recall_small_talk import CHINESE, ENGLISH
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


def _measure(conversations: Sequence[Conversation], room: int, small_talk: Sequence[str]) -> str:
    found: list[list[bool]] = []
    costs: list[int] = []
    for conversation in conversations:
        corpus = Corpus(sessions_of(conversation))
        for question in conversation.questions:
            text = "".join(_recalled(corpus, question.text, question.at, room)[0].split())
            found.append(["".join(each.split()) in text for each in question.evidence])
        costs += (_recalled(corpus, message, None, room)[1] for message in small_talk)
    pieces = f"{sum(map(sum, found)):,} of {sum(map(len, found)):,}"
    return f"{room:,} | {len(found):,} | {100 * fmean(map(fmean, found)):.1f} | {pieces} | {fmean(costs):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.recalled_text", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with a subfolder for each set")
    data = parser.parse_args().data
    print("| Held out | Room, tokens | Questions | Evidence, % | Pieces found | Tokens for small talk |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, conversations, room, small_talk in (
        ("BEAM", held_out(beam(data / "beam")), 2000, ENGLISH),
        ("LoCoMo", held_out(locomo(data / "locomo")), 1500, ENGLISH),
        ("KdConv", held_out(kdconv(data / "kdconv")), 1500, CHINESE),
        ("LongMemEval", held_out(longmemeval(data / "longmemeval")), 2048, ENGLISH),
        ("PrefEval", list(prefeval(data / "prefeval", held_out)), 2048, ENGLISH),
    ):
        print(f"| {name} | {_measure(conversations, room, small_talk)} |", flush=True)


if __name__ == "__main__":
    main()
