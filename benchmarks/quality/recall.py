"""Evidence recall: how much of what answers a question reaches the context, word for word?"""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import bm25s
import Stemmer

from benchmarks.quality.recall_data import Conversation, Question, kdconv, locomo
from memory_store import Context, Memory, OnnxEmbedder, Policy, tokens
from memory_store.messages.cost import FRAMING
from memory_worker.local import WorkerProcess

MAX_TOKENS, RECALL_TOKENS = 2000, 1500
MODEL = "Xenova/all-MiniLM-L6-v2"
"""It knows only English, so it is run on LoCoMo alone."""
_PATIENCE = 1800
_METHODS = ("Sliding window", "Window and plain BM25", "Recall, keywords", f"Recall, with {MODEL}")


async def run(data: Path, redis_url: str, mongo_url: str) -> str:
    english, chinese = list(locomo(data / "locomo")), list(kdconv(data / "kdconv"))
    urls, results = (redis_url, mongo_url), []
    for name, conversations, embedder in (
        ("locomo", english, OnnxEmbedder(MODEL)),
        ("kdconv", chinese, None),
    ):
        env = {"MEMORY_EMBEDDER": "onnx" if embedder else "", "MEMORY_EMBEDDING_MODEL": MODEL}
        shares: list[list[float]] = [[] for _ in _METHODS]
        with WorkerProcess(*urls, env):
            async with (
                Memory(*urls, namespace=f"{name}-window", policy=Policy(strategy="window")) as window,
                Memory(*urls, namespace=name) as keywords,
                Memory(*urls, namespace=name, embedder=embedder) as hybrid,
            ):
                for number, conversation in enumerate(conversations):
                    session = str(number)
                    await _load(keywords, session, conversation)
                    shares[2] += await _recalled(keywords, session, conversation.questions)
                    if embedder:
                        await embedder.embed(["Loading the model is not part of a query."])
                        shares[3] += await _recalled(hybrid, session, conversation.questions)
                    await _load(window, session, conversation, until="archived")
                    whole = _text(await window.context(session, max_tokens=MAX_TOKENS))
                    shares[0] += [_share(question, whole) for question in conversation.questions]
                    rest = _text(await window.context(session, max_tokens=MAX_TOKENS - RECALL_TOKENS))
                    shares[1] += _plain_bm25(conversation, rest)
                    await window.delete(session)  # or the worker would embed this copy too
        results.append(shares)

    counts = [f"{len(shares[0]):,} questions" for shares in results]
    rows = [f"| Evidence recall, % | LoCoMo, {counts[0]} | KdConv, {counts[1]} |", "|---|---|---|"]
    for method, *columns in zip(_METHODS, *results, strict=True):
        cells = (f"{100 * fmean(column):.1f}" if column else "" for column in columns)
        rows.append(f"| {' | '.join([method, *cells])} |")
    return "\n".join(rows)


async def _load(memory: Memory, session: str, conversation: Conversation, until: str = "summarized") -> None:
    for at, messages in conversation.sittings:
        for start in range(0, len(messages), 1000):
            await memory.append(session, messages[start : start + 1000], at=at)
    await memory.flush(session, until=until, timeout=_PATIENCE)


async def _recalled(memory: Memory, session: str, questions: Sequence[Question]) -> list[float]:
    shares = []
    for question in questions:
        context = await memory.context(
            session, max_tokens=MAX_TOKENS, query=question.text, recall_tokens=RECALL_TOKENS
        )
        if context.degraded or context.tokens > MAX_TOKENS:
            raise RuntimeError(f"this context can't be scored: {context}, degraded by {context.degraded}")
        shares.append(_share(question, _text(context)))
    return shares


def _plain_bm25(conversation: Conversation, window: str) -> list[float]:
    """The best messages that fit, each scored alone, by stems or pairs of Chinese characters."""
    stemmer, stop = Stemmer.Stemmer("english"), set(bm25s.stopwords.STOPWORDS_EN_PLUS)

    def terms(text: str) -> list[str]:
        words = [word for word in re.findall("[a-z0-9]+", text.lower()) if word not in stop]
        return [*stemmer.stemWords(words), *re.findall("(?=([\u3400-\u9fff]{2}))", text)] or ["?"]

    texts = [message["content"] for message in conversation.messages]
    costs = [tokens.count(text, "o200k_base") + FRAMING for text in texts]
    engine = bm25s.BM25()
    named = (f"{message.get('name', '')} {message['content']}" for message in conversation.messages)
    engine.index([terms(text) for text in named], show_progress=False)
    shares = []
    for question in conversation.questions:
        chosen, left = [window], RECALL_TOKENS
        for index in (-engine.get_scores(terms(question.text))).argsort(kind="stable")[:300]:
            if costs[index] <= left and texts[index] not in window:
                chosen.append(texts[index])
                left -= costs[index]
        shares.append(_share(question, "\n".join(chosen)))
    return shares


def _text(context: Context) -> str:
    return "\n".join(message["content"] for message in context.messages)


def _share(question: Question, text: str) -> float:
    return fmean(evidence in text for evidence in question.evidence)
