"""What a sentence does: it states a fact, gives an order, asks for something, or is chatter.

A small learned model decides that, in any common language. `training/` has its sentences, and the
command that writes `weights.npz` from them.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_store import tokens
from memory_store.text import comparable

ANSWER = " → "
"""Joins a question and a short answer, which are then judged as one sentence of the one who answers."""
_ENCODING = "o200k_base"
_MOST_CHARACTERS = 1000
_MOST_TOKENS = 96
_MOST_KNOWN = 10_000
_BATCH = 8
"""Sentences that are read together. With more, numpy's matrix products would start threads."""


class Scores(NamedTuple):
    """Probabilities. Those of the kinds, up to `promise`, add up to 1. Each of the rest stands alone."""

    vital: float
    """A lasting fact on the health or safety of the speaker, or of someone in their care."""
    identity: float
    """Who the speaker is: name, age, home, work, family, diet, faith."""
    fact: float
    """Anything else about them that lasts: tastes, habits, possessions, plans, events."""
    order: float
    """A standing instruction to the assistant."""
    forget: float
    """A request to forget something."""
    retract: float
    """It takes back, limits or cancels what was just said."""
    pick: float
    """It picks an option, or settles a decision."""
    request: float
    """A one-off task, question or complaint."""
    role: float
    """It belongs to a role, a prompt template or a supposition."""
    chatter: float
    """A greeting, thanks, a reaction or a passing mood."""
    info: float
    """A general statement, an explanation or advice."""
    done: float
    """An assistant reports what it did, or failed to do."""
    promise: float
    """An assistant commits to something."""
    change: float
    """The fact or order ends an earlier state."""
    remember: float
    """The speaker asks to have it remembered."""
    text: float
    """It hands over a text to work on, or announces someone else's words."""
    play: float
    """It starts a fiction in which the speaker will speak as someone else."""
    unplay: float
    """It steps out of such a fiction."""
    refers: float
    """It needs the sentence before it, as "She has asthma" does."""

    @property
    def lasting(self) -> float:
        """The probability that it is worth knowing next month."""
        return self.vital + self.identity + self.fact + self.order

    @property
    def kind(self) -> str:
        """The name of the likeliest kind."""
        return KINDS[self.index(max(self[: len(KINDS)]))]


KINDS = Scores._fields[: Scores._fields.index("change")]
FLAGS = Scores._fields[len(KINDS) :]
TOPICS = (
    *("name", "age", "home", "phone", "email", "work", "school", "money", "vehicle"),
    *("partner", "children", "pets", "faith", "diet", "health", "allergy", "medicine"),
)
"""What people ask to have forgotten by its general name, as in "forget my address"."""


_known: dict[tuple[int, int], Scores] = {}


def score(sentence: str) -> Scores:
    """Judge one sentence, by its first 96 tokens. Results are cached under a hash, so no text is kept."""
    key = (len(sentence), hash(sentence))
    known = _known.get(key)
    if known is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        known = _known[key] = score_all([sentence])[0]
    return known


def score_all(sentences: Sequence[str]) -> list[Scores]:
    """Judge each sentence on its own. For many, this is several times as quick as `score`."""
    logits = _logits(sentences)
    kinds, flags = logits[:, : len(KINDS)], logits[:, len(KINDS) : -len(TOPICS)]
    kinds = np.exp(kinds - kinds.max(axis=1, keepdims=True))
    rows = np.hstack([kinds / kinds.sum(axis=1, keepdims=True), (1 + np.tanh(flags / 2)) / 2])
    return [Scores(*row) for row in rows.tolist()]


def topics_of(sentences: Sequence[str]) -> list[set[str]]:
    """For each fact, the `TOPICS` that it tells of. For each request to forget, those that it covers in full.

    "Forget my health details" has a topic, and "Forget that I have asthma" has none. For other kinds of
    sentence the result means nothing.
    """
    rows = _logits(sentences)[:, -len(TOPICS) :].tolist()
    return [{topic for topic, logit in zip(TOPICS, row, strict=True) if logit > 0} for row in rows]


def tokens_of(sentence: str) -> list[int]:
    """What the model reads. There is always at least one token."""
    plain = comparable(unicodedata.normalize("NFKC", sentence[:_MOST_CHARACTERS]))
    return tokens.load(_ENCODING).encode_ordinary(" " + " ".join(plain.split()))[:_MOST_TOKENS]


def load() -> None:
    """Load the model and its tokenizer now, and not at the first sentence. It blocks for a moment."""
    score("")


def _logits(sentences: Sequence[str]) -> NDArray[np.float64]:
    """A row for each sentence, with the kinds, the flags and the topics."""
    weights, tokenized = _weights(), [tokens_of(sentence) for sentence in sentences]
    longest_first = sorted(range(len(sentences)), key=lambda index: -len(tokenized[index]))
    logits = np.empty((len(sentences), len(weights["output_bias"])))
    for start in range(0, len(sentences), _BATCH):
        batch = longest_first[start : start + _BATCH]
        states = _lstm([tokenized[index] for index in batch], weights)
        logits[batch] = np.concatenate(states, axis=1) @ weights["output"] + weights["output_bias"]
    return logits


def _lstm(sentences: list[list[int]], weights: dict[str, NDArray[np.float32]]) -> NDArray[np.float32]:
    """The highest state of each unit of a few LSTMs, for sentences that are sorted with the longest first.

    Every second LSTM reads backwards.
    """
    count, (readers, units, _) = len(sentences), weights["state"].shape
    ids = np.zeros((readers, len(sentences[0]), count), np.intp)
    for column, sentence in enumerate(sentences):
        ids[::2, : len(sentence), column], ids[1::2, : len(sentence), column] = sentence, sentence[::-1]
    vectors = weights["tokens"][ids].astype(np.float32)
    inputs = vectors @ weights["input"][:, None] + weights["bias"][:, None]
    state = cell = np.zeros((readers, count, units), np.float32)
    highest = unfinished = np.full_like(state, -1)
    for step in range(len(sentences[0])):
        while len(sentences[count - 1]) <= step:
            count -= 1
            state, cell, unfinished = state[:, :count], cell[:, :count], unfinished[:, :count]
        gates = inputs[:, step, :count] + state @ weights["state"]
        opened = np.tanh(gates * 0.5) * 0.5 + 0.5  # the logistic function, without overflow
        news = np.tanh(gates[..., 2 * units : 3 * units])
        cell = opened[..., units : 2 * units] * cell + opened[..., :units] * news
        state = opened[..., 3 * units :] * np.tanh(cell)
        np.maximum(unfinished, state, out=unfinished)
    return highest


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with files(__name__).joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
