"""Checking the identifiers, numbers and dates of a note against the words that it quotes."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Literal, NamedTuple

from memory_store.text import HAN, is_chinese

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\b\.?"
_YEAR = r"(?:19|20)\d\d"
_DAY = r"(?:[0-2]?\d|3[01])(?![.,:]?\d)"
_DATE = re.compile(
    r"(?<![A-Za-z0-9_$€£¥#.-])(?<!\d,)(?:"
    rf"(?P<year>{_YEAR})[-/.年](?P<month>\d\d?)(?:[-/.月](?P<day>{_DAY})(?:T[\d:.]+Z?)?)?"
    rf"|(?P<day_1>\d\d?)[-/.](?P<day_2>\d\d?)[-/.](?P<year_1>{_YEAR})"
    rf"|(?P<month_1>{_MONTH} |\d\d?月)(?P<day_3>{_DAY})(?:st|nd|rd|th)?|\d\d?月"
    rf"|(?P<day_4>{_DAY})(?:st|nd|rd|th|(?=[日号]| {_MONTH}| \D{{3,20}} {_YEAR}))"
    r"|(?P<time>\d\d?(?::\d\d){1,2}|\d\d?(?= ?[ap]m\b|点))(?: ?[ap]m\b)?|Q[1-4]"
    rf"|(?P<year_2>{_YEAR})s?(?![.,]\d| ?(?:[元块塊€]|dollars|euros|USD|EUR))"
    r")(?![A-Za-z0-9_]|-\d)",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[A-Za-z0-9]+(?:(?:[-_.@/]|(?<=\d),(?=\d))[A-Za-z0-9]+)*")
_PHONE = re.compile(
    r"(?<![\w.-])(?<!\d,)(?=(?:[ ()+-]{0,2}\d){7})\+?\(?\d{1,4}(?:\)?[ -]\(?\d{2,8}){1,5}", re.ASCII
)
_MEASURE = re.compile(r"(?:USD|EUR|RMB|CNY|GBP|x)?[\d.,]+(?:[a-z]{0,6}|[KMGT]B?|USD|EUR|RMB)")
_AMOUNT = re.compile(
    r"([$€£¥])? ?(\d{1,30}(?:[.,]\d{1,30}){0,6})"
    r"(?: ?((?:k|m|w|bn|grand|thousand|million|billion)\b|[千万萬亿億]))?"
    rf"(?= ?([{HAN}%€]|[^\W\d]{{0,4}}))",
    re.IGNORECASE,
)
_POWERS = {3: "k grand thousand 千", 4: "w 万 萬", 6: "m million", 8: "亿 億", 9: "bn billion"}
_SCALES = {word: 10**power for power, words in _POWERS.items() for word in words.split()}
_NUMBER_WORD = re.compile(
    r"\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twel|twen|thir|forty|fif|nin|hundred"
    r"|thousand|[mb]illion|grand|dozen|half|quarter|twice|fortnight|decade|centur)|[两兩俩仨半幺]",
    re.IGNORECASE,
)
_ENGLISH = re.compile(r"\b(?:the|and|is|my|you|your|it|of|for|with|I)\b")


class Figure(NamedTuple):
    kind: Literal["identifier", "amount", "day", "month", "time", "year"]
    text: str
    values: frozenset[Decimal] = frozenset()
    """What it may stand for: "1.250" has two readings, and "5m" may be metres."""
    unit: str = ""


def disagreement(note: str, quote: str, cited: str, shown: str) -> str:
    """The first figure of the note that its quote doesn't bear out, or nothing.

    A figure that the quote lacks is a slip if the quote has one like it that the note left out. Otherwise it
    may come from the `cited` messages and notes, an identifier from all that was `shown`, a date from a word
    such as "yesterday", and a number from one that is spelled out.
    """
    noted = list(_figures(note))
    if not noted:
        return ""
    quoted, around = list(_figures(quote)), list(_figures(cited))
    unused = [each for each in quoted if not _is_among(each, noted, note)]
    for figure in noted:
        if _is_among(figure, quoted, quote):
            continue
        if any(_is_like(figure, other) for other in unused):
            return figure.text
        if figure.kind == "identifier" and not _has(shown, figure.text):
            return figure.text
        if figure.kind == "amount" and not _is_among(figure, around, cited):
            # The quote may stop short of the number that the note got wrong.
            near = [each for each in around if each.unit == figure.unit and not _is_among(each, noted, note)]
            is_cut = figure.unit not in quote.casefold() and any(_is_like(figure, each) for each in near)
            if is_cut or not _may_spell_out(quote, figure):
                return figure.text
    return ""


def _may_spell_out(quote: str, amount: Figure) -> bool:
    """Only in English and Chinese can code tell that it doesn't. "A year" and "both" give a 1 or a 2."""
    if amount.values & {1, 2} or _NUMBER_WORD.search(quote):
        return True
    if is_chinese(quote):
        return any(char.isnumeric() and not char.isdigit() for char in quote)
    return not (quote.isascii() and _ENGLISH.search(quote))


def _is_among(figure: Figure, others: Sequence[Figure], text: str) -> bool:
    """`others` are the figures of the text."""
    is_code = figure.kind == "identifier" or sum(map(str.isdigit, figure.text)) >= 7
    if is_code and _has(text, figure.text):
        return True
    cents = {value * 100 for value in figure.values if re.search(r"[.,]\d\d$", figure.text)}
    return any((figure.values | cents) & other.values for other in others)


def _has(text: str, identifier: str) -> bool:
    """Whether the text has the identifier, however it is grouped, and not as the start of a longer one."""
    spaced = r"[\W_]{0,2}".join(re.findall("[A-Za-z0-9]", identifier))
    pattern = rf"(?i)(?<![a-z0-9]){spaced}(?![a-z0-9])"
    return bool(re.search(pattern, unicodedata.normalize("NFKC", text)))


def _is_like(figure: Figure, other: Figure) -> bool:
    """Whether one could be a slip for the other."""
    if figure.kind != other.kind:
        return False
    if figure.kind == "identifier":
        return len(figure.text) == len(other.text) or ("@" in figure.text and "@" in other.text)
    return figure.kind != "amount" or any(
        a / 10 <= b <= a * 10 or a.normalize().as_tuple().digits == b.normalize().as_tuple().digits
        for a in figure.values
        for b in other.values
    )


def _figures(text: str) -> Iterator[Figure]:
    text = unicodedata.normalize("NFKC", text)
    for found in _DATE.finditer(text):
        for name, part in found.groupdict().items():
            if part and name == "time":
                hour, minute, *_ = map(int, f"{part}:0".split(":"))
                yield Figure("time", part, frozenset({hour % 12 + Decimal(minute) / 100}))
            elif part and name.startswith("month"):
                digits = re.sub(r"\D", "", part)
                month = int(digits) if digits else _MONTHS.index(part[:3].casefold()) + 1
                # It is negative, so that it bears out no day and no amount.
                yield Figure("month", found[0], frozenset({Decimal(-month)}))
            elif part:
                yield Figure(
                    "day" if name.startswith("day") else "year", found[0], frozenset({Decimal(part)})
                )
    text = _DATE.sub(" ", text)
    for phone in _PHONE.findall(text):  # a number, since it may have been dictated in words
        yield Figure("amount", phone, frozenset({Decimal(re.sub(r"\D", "", phone))}))
    text = _PHONE.sub(" ", text)
    yield from (Figure("identifier", token) for token in _TOKEN.findall(text) if _is_identifier(token))
    text = _TOKEN.sub(lambda found: " " if _is_identifier(found[0]) else found[0], text)
    for sign, digits, scale, unit in _AMOUNT.findall(text):
        yield Figure("amount", digits, frozenset(_values(digits, scale.lower())), sign or unit.casefold())


def _is_identifier(token: str) -> bool:
    if re.search(r"[_@]|[a-z]\.(?:com|org|net|io|cn)\b", token):
        return True
    has_digit = any(map(str.isdigit, token))
    return any(
        (any(map(str.isdigit, part)) or (part.isupper() and (has_digit or len(part) >= 6)))
        and not _MEASURE.fullmatch(part)
        for part in re.split("[-/]", token)
    )


def _values(digits: str, scale: str) -> Iterator[Decimal]:
    for grouping, point in (",.", ".,"):
        if not re.search(rf"[{grouping}](?!\d\d,|\d{{3}}(?!\d))", digits):
            with suppress(ArithmeticError):
                value = Decimal(digits.replace(grouping, "").replace(point, "."))
                yield value * _SCALES.get(scale, 1)
                if scale in ("m", "w"):
                    yield value
    if digits.count(".") > 1 and not re.fullmatch(r"\d+(?:\.\d{3})+(?:,\d+)?", digits):  # a version
        yield Decimal(re.sub(r"\D", "", digits))
