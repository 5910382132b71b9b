"""Exact token counts from tiktoken, on tables that ship in the package."""

import asyncio
import gzip
import os
import re
import threading
from binascii import a2b_base64
from collections.abc import Iterator
from importlib.resources import files
from typing import Literal

import tiktoken

Encoding = Literal["o200k_base", "cl100k_base"]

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

_loaded: dict[str, tiktoken.Encoding] = {}
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it lacks
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )
_counts: dict[tuple[str, int, int], int] = {}


def load(encoding: str) -> tiktoken.Encoding:
    """The tokenizer. The first call takes a few tenths of a second."""
    if encoding not in _loaded:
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
    return tokenizer.decode(found[: max(limit, 0)], errors="ignore")


def tail(text: str, limit: int, encoding: str) -> str:
    """The end of the text, in whole characters, that the last `limit` tokens hold."""
    tokenizer = load(encoding)
    found: list[int] = []
    for end in range(len(text), 0, -_SLICE):
        if len(found) >= limit:
            break
        found = tokenizer.encode_ordinary(text[max(end - _SLICE, 0) : end]) + found
    return tokenizer.decode(found[max(len(found) - limit, 0) :], errors="ignore")


def _slices(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _SLICE:
        found = _LAST_BREAK.match(text, start, start + _SLICE)
        end = found.end() if found else start + _SLICE
        yield text[start:end]
        start = end
    yield text[start:]
