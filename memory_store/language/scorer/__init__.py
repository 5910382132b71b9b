"""What a sentence does: it states a fact, gives an order, asks for something, or is chatter.

A small learned model decides that, in any common language. `training/` has its sentences, and the
command that writes `weights.npz` from them.
"""

import unicodedata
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


_known: dict[tuple[int, int], Scores] = {}


def score(sentence: str) -> Scores:
    """Judge one sentence, by its first 96 tokens. Results are cached under a hash, so no text is kept."""
    key = (len(sentence), hash(sentence))
    known = _known.get(key)
    if known is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        known = _known[key] = _judged(sentence)
    return known


def _judged(sentence: str) -> Scores:
    weights = _weights()
    states = _lstm(weights["tokens"][tokens_of(sentence)].astype(np.float32), weights)
    logits = (states.max(0).ravel() @ weights["output"] + weights["output_bias"]).astype(np.float64)
    kinds = np.exp(logits[: len(KINDS)] - logits[: len(KINDS)].max())
    flags = (1 + np.tanh(logits[len(KINDS) :] / 2)) / 2
    return Scores(*(kinds / kinds.sum()).tolist(), *flags.tolist())


def tokens_of(sentence: str) -> list[int]:
    """What the model reads. There is always at least one token."""
    plain = comparable(unicodedata.normalize("NFKC", sentence[:_MOST_CHARACTERS]))
    return tokens.load(_ENCODING).encode_ordinary(" " + " ".join(plain.split()))[:_MOST_TOKENS]


def load() -> None:
    """Load the model and its tokenizer now, and not at the first sentence. It blocks for a moment."""
    score("")


def _lstm(vectors: NDArray[np.float32], weights: dict[str, NDArray[np.float32]]) -> NDArray[np.float32]:
    """The states of a few LSTMs after each token. Every second one reads backwards."""
    readers, units, _ = weights["state"].shape
    inputs = np.stack([vectors, vectors[::-1]] * (readers // 2)) @ weights["input"] + weights["bias"]
    states = np.zeros((len(vectors) + 1, readers, 1, units), np.float32)
    cell = states[0]
    for step in range(len(vectors)):
        gates = inputs[:, step : step + 1] + states[step] @ weights["state"]
        opened = np.tanh(gates * 0.5) * 0.5 + 0.5  # the logistic function, without overflow
        news = np.tanh(gates[..., 2 * units : 3 * units])
        cell = opened[..., units : 2 * units] * cell + opened[..., :units] * news
        states[step + 1] = opened[..., 3 * units :] * np.tanh(cell)
    return states[1:]


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with files(__name__).joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
