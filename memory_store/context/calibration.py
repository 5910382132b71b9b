"""Estimating a provider's count of a request from its count of an earlier one. No I/O.

Tokenizers differ by a factor that depends on the text: Qwen agrees with OpenAI on English, and counts almost
three times as much for Hindi. So a calibration has the factor that was measured, and the mix of characters
that it was measured on. Where a request has more of one kind than that mix, the surplus is priced at the most
that the measurement allows.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct

from memory_store.policy import Policy

_MARGIN = 1.08
"""For texts that have the same mix of characters, and still count differently."""
_STILL_GOOD = (1.03, 1.15)
"""A calibration is kept while its estimate is so many times the count. That keeps the prefix stable."""
_UNSURE_STEP = 0.95
_MOST_RATIO = 12
"""One token for each byte of Hindi comes to about 10."""
_LEAST_RATIO = 0.25
_HIDDEN_SURPLUS = 0.1
"""The share of a request's tokens by which one kind of character may count more while others count less."""


class _Kind(NamedTuple):
    first_bytes: bytes
    """In UTF-8."""
    most: float
    """The most tokens that another tokenizer adds for one character."""


_KINDS = (
    _Kind(b"0123456789", 0.7),
    _Kind(b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\t\n\r", 0.7),
    _Kind(bytes(range(0xC2, 0xD0)), 1.7),  # accented Latin and Greek
    _Kind(bytes(range(0xD0, 0xD5)), 1.8),  # Cyrillic
    _Kind(bytes(range(0xD5, 0xE0)), 1.7),  # Hebrew and Arabic
    _Kind(b"\xe0", 2.7),  # the scripts of India, and Thai
    _Kind(bytes(range(0xE1, 0xE4)), 2.6),  # kana and symbols
    _Kind(bytes(range(0xE4, 0xEA)), 2.4),  # Chinese
    _Kind(bytes(range(0xEA, 0xF0)), 2.4),  # Hangul
    _Kind(bytes(range(0xF0, 0xF5)), 3.0),  # emoji
)
_MOST = (*(kind.most for kind in _KINDS), 0.8, 8.0)
"""Those, then ASCII letters with spaces, and last the messages, whose framing differs too."""
_KIND_OF = bytes(
    next((index for index, kind in enumerate(_KINDS) if byte in kind.first_bytes), 255) for byte in range(256)
)
_OTHER_BYTES = bytes(byte for byte in range(256) if _KIND_OF[byte] == 255)


class Size(NamedTuple):
    """A request, or a part of one."""

    tokens: float
    """By the session's own encoding."""
    mix: tuple[float, ...] = (0,) * len(_MOST)
    """How many it has of each kind."""

    @classmethod
    def of(cls, tokens: int, texts: Iterable[str], messages: int = 0) -> "Size":
        text = "".join(texts)
        kinds = text.encode(errors="replace").translate(_KIND_OF, _OTHER_BYTES)
        return cls(tokens, (*map(kinds.count, range(len(_KINDS))), len(text) - len(kinds), messages))

    def plus(self, other: "Size") -> "Size":
        return Size(
            self.tokens + other.tokens, tuple(a + b for a, b in zip(self.mix, other.mix, strict=True))
        )

    def resized(self, tokens: float) -> "Size":
        """So many tokens of the same mix."""
        return Size(tokens, tuple(each * tokens / (self.tokens or 1) for each in self.mix))


class Calibration(Struct, frozen=True, array_like=True):
    """What a session knows of its provider's tokenizer. The stores hold it as JSON."""

    ratio: float
    """The provider's tokens for each of ours. It is at least 1."""
    shares: tuple[float, ...]
    """How many of each kind the measured request had for each of our tokens."""
    prices: tuple[float, ...]
    """The most that one more of each kind can add."""

    def estimate(self, size: Size) -> float:
        """The most that the provider is expected to count."""
        surplus = sum(
            price * max(found - share * size.tokens, 0)
            for found, share, price in zip(size.mix, self.shares, self.prices, strict=True)
        )
        return (self.ratio * size.tokens + surplus) * _MARGIN

    def own_tokens(self, budget: float) -> int:
        """The provider's budget in our tokens, for text of the measured mix."""
        return int(budget // (self.ratio * _MARGIN))

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def learn(known: Calibration | None, size: Size, counted: int, *, is_sure: bool) -> Calibration | None:
    """The calibration after the provider has `counted` a request, or None if there is nothing to change.

    Without `is_sure`, the request may have been smaller than `size`, so the ratio falls only by a step.
    """
    tokens = size.tokens
    if not tokens or counted < tokens * _LEAST_RATIO:
        return None
    ratio = min(max(counted / tokens, 1), _MOST_RATIO)
    if known and not is_sure:
        ratio = max(ratio, min(known.estimate(size) / _MARGIN / tokens * _UNSURE_STEP, _MOST_RATIO))
    surplus = (ratio - 1 + _HIDDEN_SURPLUS) * tokens
    prices = [
        min(surplus / found, most) if found else most for found, most in zip(size.mix, _MOST, strict=True)
    ]
    if known:
        over = known.estimate(size) / max(counted, tokens)
        if _STILL_GOOD[0] <= over <= _STILL_GOOD[1]:
            return None
        if over >= 1 and is_sure:  # nothing speaks against the earlier prices, as a change of model would
            prices = list(map(min, prices, known.prices))
    shares = tuple(round(found / tokens, 3) for found in size.mix)
    return Calibration(round(ratio, 3), shares, tuple(round(price, 3) for price in prices))


def is_plausible(size: Size, counted: int, budget: int) -> bool:
    """Whether a tokenizer, and a prompt that the provider adds itself, can explain so high a count."""
    return counted <= size.tokens * _MOST_RATIO + budget // 2


@lru_cache(maxsize=1024)
def stored_calibration(text: str) -> Calibration | None:
    """None if there is none or it is damaged. The next reply then brings a new one."""
    try:
        found = msgspec.json.decode(text, type=Calibration)
    except msgspec.DecodeError:
        return None
    is_whole = len(found.shares) == len(found.prices) == len(_MOST)
    return found if is_whole and 1 <= found.ratio <= _MOST_RATIO else None


def calibrated(policy: Policy, stored: str) -> Policy:
    """The policy that compactions go by. Its `reserve` also holds what the provider counts on top."""
    if not (calibration := stored_calibration(stored)):
        return policy
    more = policy.max_tokens - calibration.own_tokens(policy.max_tokens)
    return policy.model_copy(update={"reserve": policy.reserve + more})
