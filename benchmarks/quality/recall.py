"""Evidence recall: how much of what answers a question reaches the context, word for word?"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import bm25s
import Stemmer

from benchmarks.quality.recall_data import Conversation, beam, held_out, kdconv, locomo
from benchmarks.quality.recall_small_talk import CHINESE, ENGLISH
from memory_store import Context, Memory, OnnxEmbedder, Policy, tokens
from memory_store.formats import FRAMING
from memory_worker.local import WorkerProcess

MODEL = "Xenova/all-MiniLM-L6-v2"
"""It knows only English, so it is not run on KdConv."""
_PATIENCE = 3600
_PASSAGE = 1000
"""Characters, for plain BM25."""
_WINDOW, _BM25, _KEYWORDS, _HYBRID = (
    "Sliding window",
    "Window and plain BM25",
    "Recall, keywords",
    f"Recall, with {MODEL}",
)
_LATEST, _SMALL_TALK = "Keywords: a changed fact's latest value", "Keywords: tokens recalled for small talk"


class DataSet(NamedTuple):
    name: str
    read: Callable[[Path], Iterable[Conversation]]
    max_tokens: int
    recall_tokens: int
    is_english: bool = True


DATA_SETS = (
    DataSet("BEAM", beam, 4000, 2000),
    DataSet("LoCoMo", locomo, 2000, 1500),
    DataSet("KdConv", kdconv, 2000, 1500, is_english=False),
)


async def run(data: Path, redis_url: str, mongo_url: str, embedded: Collection[str]) -> str:
    """Scores on the held-out half of each set that the folder has."""
    columns = {}
    for data_set in DATA_SETS:
        if conversations := held_out(data_set.read(data / data_set.name.lower())):
            embedder = OnnxEmbedder(MODEL) if data_set.name in embedded else None
            found = await _measure(data_set, conversations, (redis_url, mongo_url), embedder)
            columns[f"{data_set.name}, {len(found[_KEYWORDS]):,} questions"] = found

    rows = [f"| Evidence recall, % | {' | '.join(columns)} |", f"|---{'|--:' * len(columns)}|"]
    for row in (_WINDOW, _BM25, _KEYWORDS, _HYBRID, _LATEST, _SMALL_TALK):
        scale = 1 if row == _SMALL_TALK else 100
        cells = (f"{scale * fmean(found[row]):.1f}" if found[row] else "" for found in columns.values())
        rows.append(f"| {' | '.join([row, *cells])} |")
    return "\n".join(rows)


async def _measure(
    data_set: DataSet,
    conversations: Sequence[Conversation],
    urls: tuple[str, str],
    embedder: OnnxEmbedder | None,
) -> dict[str, list[float]]:
    found: dict[str, list[float]] = defaultdict(list)
    name, budget = data_set.name, data_set.max_tokens
    with WorkerProcess(
        *urls, {"MEMORY_EMBEDDER": "onnx" if embedder else "", "MEMORY_EMBEDDING_MODEL": MODEL}
    ):
        async with (
            Memory(*urls, namespace=f"{name}-window", policy=Policy(strategy="window")) as window,
            Memory(*urls, namespace=name) as keywords,
            Memory(*urls, namespace=name, embedder=embedder) as hybrid,
        ):
            for number, conversation in enumerate(conversations):
                session, questions = str(number), conversation.questions
                await _load(keywords, session, conversation)
                for question in questions:
                    text = _text(await _ask(keywords, session, question.text, data_set))
                    found[_KEYWORDS].append(_share(question.evidence, text))
                    found[_LATEST] += [_share(question.latest, text)] if question.latest else []
                for message in ENGLISH if data_set.is_english else CHINESE:
                    context = await _ask(keywords, session, message, data_set)
                    found[_SMALL_TALK].append(context.tokens_by_part["recalled"])
                if embedder:
                    await embedder.embed(["Loading the model is not part of a query."])
                    for question in questions:
                        text = _text(await _ask(hybrid, session, question.text, data_set))
                        found[_HYBRID].append(_share(question.evidence, text))
                await _load(window, session, conversation, until="archived")
                whole = _text(await window.context(session, max_tokens=budget))
                rest = _text(await window.context(session, max_tokens=budget - data_set.recall_tokens))
                for memory in (window, keywords):  # or a worker would embed these too
                    await memory.delete(session)
                found[_WINDOW] += [_share(question.evidence, whole) for question in questions]
                found[_BM25] += _plain_bm25(conversation, rest, data_set.recall_tokens)
    return found


async def _load(memory: Memory, session: str, conversation: Conversation, until: str = "summarized") -> None:
    for at, messages in conversation.sittings:
        for start in range(0, len(messages), 1000):
            await memory.append(session, messages[start : start + 1000], at=at)
    await memory.flush(session, until=until, timeout=_PATIENCE)


async def _ask(memory: Memory, session: str, query: str, data_set: DataSet) -> Context:
    context = await memory.context(
        session, max_tokens=data_set.max_tokens, query=query, recall_tokens=data_set.recall_tokens
    )
    if context.degraded or context.tokens > data_set.max_tokens:
        raise RuntimeError(f"this context can't be scored: {context}, degraded by {context.degraded}")
    return context


def _plain_bm25(conversation: Conversation, window: str, room: int) -> list[float]:
    """The best passages that fit, each scored alone, by stems or pairs of Chinese characters."""
    stemmer, stop = Stemmer.Stemmer("english"), set(bm25s.stopwords.STOPWORDS_EN_PLUS)

    def terms(text: str) -> list[str]:
        words = [word for word in re.findall("[a-z0-9]+", text.lower()) if word not in stop]
        return [*stemmer.stemWords(words), *re.findall("(?=([\u3400-\u9fff]{2}))", text)] or ["?"]

    passages = [
        (message.get("name", ""), message["content"][start : start + _PASSAGE])
        for message in conversation.messages
        for start in range(0, len(message["content"]), _PASSAGE)
    ]
    texts = [text for _, text in passages]
    costs = [tokens.count(text, "o200k_base") + FRAMING for text in texts]
    engine = bm25s.BM25()
    engine.index([terms(f"{name} {text}") for name, text in passages], show_progress=False)
    shares = []
    for question in conversation.questions:
        chosen, left = [window], room
        for index in (-engine.get_scores(terms(question.text))).argsort(kind="stable")[:300]:
            if costs[index] <= left and texts[index] not in window:
                chosen.append(texts[index])
                left -= costs[index]
        shares.append(_share(question.evidence, "\n".join(chosen)))
    return shares


def _text(context: Context) -> str:
    return "\n".join(message["content"] for message in context.messages)


def _share(evidence: Iterable[str], text: str) -> float:
    """White space aside."""
    text = "".join(text.split())
    return fmean("".join(each.split()) in text for each in evidence)
