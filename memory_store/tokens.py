"""Exact token counts: from tiktoken, on tables that ship in the package, or from a model's own tokenizer."""

import asyncio
import gzip
import os
import re
import threading
from binascii import a2b_base64
from bisect import bisect_left
from collections.abc import Iterator
from importlib.resources import files

import tiktoken

from memory_store import hub

# How each encoding splits text before merging. tiktoken has these only inside functions that download.
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_CLITIC = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERNS = {
    "o200k_base": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CLITIC}|{_LEAD}{_UPPER}+{_LOWER}*{_CLITIC}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "cl100k_base": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
}

# tiktoken panics on a very long run of one character, so long text is encoded in slices. A slice ends
# where both encodings always start a new token, which keeps the count exact wherever there is such a place.
_SLICE = 16_384
_LAST_BREAK = re.compile(r".*(?:\S(?= )|[^\W_](?=[,.;:\"\n，。]))", re.DOTALL)

_loaded: dict[str, tiktoken.Encoding | hub.HubTokenizer] = {}
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it lacks
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )
_counts: dict[tuple[str, int, int], int] = {}


def load(encoding: str) -> tiktoken.Encoding | hub.HubTokenizer:
    """The tokenizer. The first call takes a few tenths of a second, and may download one from the Hub."""
    if encoding not in _loaded:
        if encoding.startswith(hub.PREFIX):  # without the lock, or a slow download would hold up the others
            return _loaded.setdefault(encoding, hub.HubTokenizer(encoding))
        with _loading:
            if encoding not in _loaded:
                table = files("memory_store").joinpath("tables", f"{encoding}.tiktoken.gz").read_bytes()
                words = gzip.decompress(table).split()
                ranks = dict(zip(map(a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
                _loaded[encoding] = tiktoken.Encoding(
                    encoding, pat_str=_PATTERNS[encoding], mergeable_ranks=ranks, special_tokens={}
                )
    return _loaded[encoding]


async def load_tokenizer(encoding: str) -> None:
    """Load it without holding up the event loop."""
    if encoding not in _loaded:
        await asyncio.to_thread(load, encoding)


def count(text: str, encoding: str) -> int:
    """Tokens in the text. What looks like a special token is ordinary text."""
    encode = load(encoding).encode_ordinary
    if len(text) <= _SLICE:
        return len(encode(text))
    return sum(len(encode(piece)) for piece in _slices(text))


def count_again(text: str, encoding: str) -> int:
    """`count` for text that comes with every request. Only a hash of it is remembered."""
    key = (encoding, len(text), hash(text))
    known = _counts.get(key)
    if known is None:
        if len(_counts) >= 10_000:
            _counts.clear()
        known = _counts[key] = count(text, encoding)
    return known


def head(text: str, limit: int, encoding: str) -> str:
    """The start of the text, in whole characters, that the first `limit` tokens hold."""
    tokenizer = load(encoding)
    found: list[int] = []
    for piece in _slices(text):
        if len(found) >= limit:
            break
        found += tokenizer.encode_ordinary(piece)
    start = tokenizer.decode(found[: max(limit, 0)], errors="ignore")
    if isinstance(tokenizer, hub.HubTokenizer):
        return _longest(text, len(start), limit, encoding, from_end=False)
    return start


def tail(text: str, limit: int, encoding: str) -> str:
    """The end of the text, in whole characters, that the last `limit` tokens hold."""
    tokenizer = load(encoding)
    found: list[int] = []
    for end in range(len(text), 0, -_SLICE):
        if len(found) >= limit:
            break
        found = tokenizer.encode_ordinary(text[max(end - _SLICE, 0) : end]) + found
    last = tokenizer.decode(found[max(len(found) - limit, 0) :], errors="ignore")
    if isinstance(tokenizer, hub.HubTokenizer):
        return _longest(text, len(last), limit, encoding, from_end=True)
    return last


def _longest(text: str, guess: int, limit: int, encoding: str, *, from_end: bool) -> str:
    """The longest start or end of the text within the limit. Its length is sought around the guess."""

    def part(size: int) -> str:
        return text[len(text) - size :] if from_end else text[:size]

    def is_over(size: int) -> bool:
        return size > len(text) or count(part(size), encoding) > limit

    fits, over, step = guess, guess + 1, 1
    while fits and is_over(fits):
        fits, over, step = max(fits - step, 0), fits, step * 4
    while not is_over(over):
        fits, over, step = over, over + step, step * 4
    return part(fits + bisect_left(range(fits + 1, over), True, key=is_over))


def _slices(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _SLICE:
        found = _LAST_BREAK.match(text, start, start + _SLICE)
        end = found.end() if found else start + _SLICE
        yield text[start:end]
        start = end
    yield text[start:]
