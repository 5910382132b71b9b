"""The few words that say what a value is. They are copied from the text, and never interpreted."""

import re
from functools import cache

import stopwordsiso

from memory_store.language.terms import STOP_WORDS
from memory_store.text import HAN

_OPENERS = " :：=#*\"'`“「(（["
_COPULA = re.compile(r"(?: (?:is|are)|(?<![不还])[是为は])$")
"""It does the work of a colon."""
_NEGATION = re.compile(r"\b(?:not|never|\w+n['’]t)\b|[不别没]", re.IGNORECASE)
_LIST_GAP = re.compile(r"\W*(?:(?:and|or|[和或及与])\W*)?")
_HAN_RUN = re.compile(rf"[{HAN}\u3040-\u30ff]+(?:[A-Za-z]{{2,4}})?$")
_CLAUSE_START = re.compile(r"[,;:，、()\[\]{}\"…|]| [-–—] ")
_ASKED_FOR = re.compile(rf"\byour ((?:[\w-]+ ?){{1,4}})|[你您]的([{HAN}]{{2,8}})", re.IGNORECASE)
_MOST_WORDS = 4


def label_before(before: str) -> str:
    """The words ahead of a value, from the last telling ones on: "order" or "order is not"."""
    before = _COPULA.sub("", before.rstrip(_OPENERS))
    if found := _HAN_RUN.search(before[-16:]):
        return _chinese_label(found[0])
    words = _CLAUSE_START.split(before)[-1].split()[-6:]
    telling = [any(map(str.isalpha, word)) and not _is_stop_word(word) for word in words]
    marks = "".join("t" if each else "-" for each in telling)
    if not (found := re.search(r"t{1,3}-{0,2}$", marks)):
        return ""
    start = max(found.start(), len(words) - _MOST_WORDS)
    negations = [place for place, word in enumerate(words[:start]) if _NEGATION.fullmatch(word)]
    return " ".join(words[min(negations, default=start) :])[-60:]


def next_label(label: str, value: str, gap: str) -> str:
    """The label of a value that follows another one in its sentence, with `gap` between them."""
    if _LIST_GAP.fullmatch(gap):
        return label
    link = gap.strip(_OPENERS + ",，")
    return label_before(gap) or (f"{label} {value} {link}".strip() if len(link + label) < 30 else "")


def announces(before: str) -> bool:
    """Whether a noun stands right ahead of a value, which then counts however plain it looks: "room 12"."""
    label = label_before(before)
    return bool(label) and not _is_stop_word(label.split()[-1])


def label_asked_for(question: str) -> str:
    """What a message asks for, if that is one thing: the label for a bare value in the answer."""
    end = question[-300:].rstrip("?？ ")
    asked = _ASKED_FOR.findall(end)
    if len(asked) != 1:
        return ""
    english, chinese = asked[0]
    if chinese:
        return re.split("[是吗呢]", chinese)[0]
    words = english.split()
    stops = [place for place, word in enumerate(words) if _is_stop_word(word)]
    if stops and words[stops[0]] in ("and", "or"):
        return ""
    return " ".join(words[: min(stops, default=len(words))])


def _is_stop_word(word: str) -> bool:
    return re.split("['’]", word.lower())[0] in STOP_WORDS or bool(_NEGATION.fullmatch(word))


def _chinese_label(run: str) -> str:
    """What follows the last 的, or the last two stop characters in a row. One alone may be part of a word."""
    cuts = [found.end() for found in _chinese_gap().finditer(run[:-2])]
    start = cuts[-1] if cuts and not _NEGATION.search(run[: cuts[-1]]) else 0
    return run[start:] if len(run) > 1 else ""


@cache
def _chinese_gap() -> re.Pattern[str]:
    characters = "".join(word for word in stopwordsiso.stopwords("zh") if re.fullmatch(f"[{HAN}]", word))
    return re.compile(f".*[的の]|[{characters}]{{2,}}")
