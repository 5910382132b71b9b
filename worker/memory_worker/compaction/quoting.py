"""Taking out of a message what its form shows to be someone else's: tags, fences, quotations and letters."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from memory_store.language.scorer import score

Span = tuple[int, int]

ELIDED = "“…”"
"""Stands for a quotation that was taken out of a sentence."""

_FENCE = re.compile(r"(?:`{3,}|~{3,}|\"{3})(?:[\w+#-]*[ \t]*\n)?")
_FENCED = re.compile(r"(```|\"\"\"|~~~).*?(?:\1|\Z)", re.DOTALL)
_OPENING_TAG = re.compile(r"<([A-Za-z][\w:.-]{0,60})(?:\s[^<>]{0,500})?>")
_SET_OFF = re.compile(r"^ {0,3}>.*", re.MULTILINE)
_QUOTATION = re.compile(
    r'"[^"]{1,2000}"|“[^“”]{1,2000}”|“[^“”\n]{1,2000}|「[^「」]{1,2000}」|『[^『』]{1,2000}』|«[^«»]{1,2000}»'
    r"|„[^„“]{1,2000}“|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)"
)
_HEADER = re.compile(
    r"^[ \t]*(?:\[([^\]\n]{1,200})\](?!\()|-{2,40} ?(\w[^\n]{0,80}?) ?-{2,40})", re.MULTILINE
)
_NAMES_SOMEONE = re.compile(r"[^\d:|]+ [^\d:|]+(?:,.*)?|\d{1,2}")
"""A header like "Forwarded from Ana", or a source's number. One of ids and times only describes a message."""
_LETTER = re.compile(
    r"^[^\n.!?。？]{2,40}[,，：!！]\n"  # a greeting
    r"(?:[^\n]{0,5000}\n){1,60}?"
    r"(?:[^\n.!?。？]{2,30}[,，]\n)?"  # a closing
    r"(?<=[.!?。！？,，\n]\n)"
    r"(?P<name>(?:[A-ZА-Я][\w.'-]{0,20} ){0,2}[A-ZА-Я][\w'-]{1,20}|[\u3400-\ud7a3]{2,3})$",  # a name
    re.MULTILINE,
)
_SPEAKERS_LINE = re.compile(r"^([^\W\d][\w ]{0,20})(?:: |：)([^\n]+)", re.MULTILINE)
_LONGEST_TITLE = 80
_MOST_QUOTATIONS = 50


def without_code(text: str) -> str:
    return _FENCED.sub("\n", text)


def code_blocks(text: str) -> list[str]:
    """What stands between the fences of each block that `without_code` takes out."""
    return [_FENCE.sub("", found[0]) for found in _FENCED.finditer(text)]


def without_set_off(text: str) -> str:
    """Without fenced blocks, and lines that are quoted with `>`."""
    return _SET_OFF.sub("", without_code(text))


def set_off(text: str) -> list[Span]:
    """The spans that are not the speaker's, by their form alone. They may overlap."""
    spans = [
        found.span() for form in (_FENCED, _SET_OFF, _QUOTATION, _LETTER) for found in form.finditer(text)
    ]
    return sorted([*spans, *_tagged(text), *_forwarded(text)])


def _forwarded(text: str) -> Iterator[Span]:
    """Each runs from its header to the next one, or else to the end."""
    headers = list(_HEADER.finditer(text))
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(text)], strict=False):
        if _NAMES_SOMEONE.fullmatch(header[1] or header[2]):
            yield header.start(), end


def _tagged(text: str) -> Iterator[Span]:
    start, unclosed = 0, set()
    while found := _OPENING_TAG.search(text, start):
        closing = f"</{found[1]}>"
        end = -1 if closing in unclosed else text.find(closing, found.end())
        if end < 0:
            unclosed.add(closing)
            start = found.end()
        else:
            start = end + len(closing)
            yield found.start(), start


def without_wrapping(text: str) -> str:
    """Without what an app has put around the user's words: anything inside tags."""
    return _without(text, _tagged(text))


def _without(text: str, spans: Iterable[Span]) -> str:
    edges = [0, *chain.from_iterable(spans), len(text)]
    return "\n".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def without_headers(text: str) -> tuple[str, bool]:
    """Without a messenger's bracketed headers, and whether one of them marked another person's words.

    Those words go too.
    """
    rest = _without(text, _forwarded(text))
    return _HEADER.sub(lambda header: header[0] if header[1] == "redacted" else "", rest), rest != text


def without_letters(text: str) -> str:
    """Without whatever stands between a greeting and a signature. A bare "Thanks" is no signature."""

    def replacement(found: re.Match[str]) -> str:
        has_closing = found[0][: -len(found["name"])].endswith((",\n", "，\n"))
        return "\n" if has_closing or score(found["name"]).chatter < 0.98 else found[0]

    return _LETTER.sub(replacement, text, _MOST_QUOTATIONS)


def without_transcript(text: str) -> str:
    """Without the lines of a dialogue. The fields of a form look alike, but they hold no sentences."""
    lines = _SPEAKERS_LINE.findall(text)[:_MOST_QUOTATIONS]
    speakers = {name for name, words in lines if len(words) > 6 and score(words).lasting > 0.7}
    return _SPEAKERS_LINE.sub("", text) if len(speakers) > 1 else text


def without_quotations(text: str) -> str:
    """With `ELIDED` for each quotation in which someone speaks. Titles and terms stay."""
    if _QUOTATION.fullmatch(text):
        return text[1:-1]
    judged = 0

    def replacement(found: re.Match[str]) -> str:
        nonlocal judged
        words, judged = found[0][1:-1], judged + 1
        if len(words) > _LONGEST_TITLE or judged > _MOST_QUOTATIONS:
            return ELIDED
        is_term = (words.isascii() and (words.istitle() or " " not in words)) or len(words) < 4
        return found[0] if is_term or score(words).lasting < 0.5 else ELIDED

    return _QUOTATION.sub(replacement, text)
