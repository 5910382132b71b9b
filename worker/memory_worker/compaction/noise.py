"""Text that looks full of values and holds none: encoded bytes, and the progress of a running program."""

import re
from itertools import groupby, pairwise

_DATA_URL = re.compile(r"data:[\w/+.;=-]{0,100},[\w+/=%-]*", re.ASCII)
_LONG_WORD = re.compile(r"[\w+/=:.?&%#-]{24,}(?:\r?\n[A-Za-z0-9+/]{2,76}=*$)*", re.ASCII | re.MULTILINE)
"""With the lines that follow it, since base64 is often wrapped."""
_BASE64 = re.compile(r"[\w+/-]{22,}=*", re.ASCII)
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_SHARE = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%|(?<![\d./])(\d{1,9}(?:\.\d+)?) ?/ ?\d+(?![\d/])")
_BAR = re.compile(r"[█-▏░-▓━╸■]{3}|[\[|][#=]+>?[ .-]*[\]|]|%\||\[ *\d{1,3}%\]|\d ?(?:[kKMG]i?B|it)/s[\],]")
_NUMBERS = re.compile(r"[\d.,]+|\s+")


def without_noise(text: str) -> str:
    text = _LONG_WORD.sub(_unless_encoded, _DATA_URL.sub("…", _TERMINAL_CODE.sub("", text)))
    # A terminal shows only what follows a line's last carriage return.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    kept: list[str] = []
    for _, alike in groupby(lines, lambda line: _NUMBERS.sub("", line)):
        run = list(alike)
        if not _counts_up(run):
            kept += (line for line in run if not (_BAR.search(line) and _SHARE.search(line)))
    return "\n".join(kept)


def _unless_encoded(word: re.Match[str]) -> str:
    """Base64 is long or padded, and over a quarter of it is capitals, which is not so of paths or hashes."""
    for run in _BASE64.findall(word[0]):
        is_padded = run.endswith("=") and len(run) % 4 == 0
        is_mixed = sum(map(str.isupper, run)) * 4 > len(run) and run.count("_") * 10 < len(run)
        if is_mixed and (len(run) >= 60 or is_padded):
            return "…"
    return word[0]


def _counts_up(lines: list[str]) -> bool:
    """Whether lines that differ only in their numbers each show a greater share, like 10% or 3/40."""
    if len(lines) < 3:
        return False
    shares = [float(found[1] or found[2]) for line in lines if (found := _SHARE.search(line))]
    return len(shares) == len(lines) and all(a <= b for a, b in pairwise(shares)) and shares[0] < shares[-1]
