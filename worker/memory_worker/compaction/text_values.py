"""Finding exact values in text: identifiers with a label, and quantities with the words around them."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from memory_store.language.dates import DATE, WEEKDAY
from memory_store.language.words import content_words
from memory_store.text import HAN, is_chinese, sentences
from memory_worker.compaction.source_code import without_source
from memory_worker.compaction.value_labels import label_before, names_a_value

_NUMBER = r"\d{1,15}(?:[,.]\d{1,6}){0,5}"
_HAN_NUMBER = "[零一二两三四五六七八九十百千万亿]"
_UNIT = (
    r"%|°[CF]?|℃|[€£]|(?i:[kmµ]?g|[kcm]?m|m?l|[kmgt]i?b|[kmg]?hz|[km]?wh?|[kmg]bps|mah|ms|s|h|k|v|px|lbs?|oz"
    r"|ft|mph|rpm|usd|eur|gbp|cny|rmb|jpy|inch(?:es)?|feet|people|percent|[mb]illion|yuan|yen|reais|(?:dollar"
    r"|euro|pound|cent|mile|(?:kilo)?(?:meter|metre|gram)|kilo|lit(?:er|re)|degree|sec|second|min|minute|hour"
    r"|(?:business[ ])?day|night|week|month|year|point|item|unit|guest|ticket|bag|seat)s?)(?!\w)"
)
_HAN_UNIT = (
    "[美欧日港]?元(?!素)|块|公[斤里]|千[克米]|[毫厘][克升米]|平方?米?|小时|分钟|个月|[岁斤克吨米升度折天周晚]"
)
_ADDRESSES = (
    rf"[a-z]{{2,12}}://[^\s<>\"'`{HAN}\u3000-\u303f\uff00-\uffef]{{1,500}}",
    r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}",
    r"(?<![\w/.])(?:(?:~|\.\.?)(?:/[\w.@+-]{1,80}){1,20}|(?:/[\w.@+-]{1,80}){2,20})",
    rf"[A-Za-z]:(?:\\[\w.@+{HAN}-]{{1,80}}){{1,20}}",
    r"(?<![/.-])(?:[\w.-]{1,80}/){1,20}[\w-]{1,80}\.[A-Za-z]\w{0,7}",
    r"(?:\+\d{1,3}[ -]?)?(?:\(\d{2,4}\) ?\d{3,4}|\d{3,4}[ -]\d{3,4})(?:[ -]\d{4}){1,3}(?![\w-])",
    r"\+\d{1,3}(?:[ -]?\d){7,12}",
    r"[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?\b",
    r"[京津沪渝冀豫云辽黑湘皖鲁苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼新][A-Z]·?[A-Z\d]{5,6}(?!\w)",
)
_QUANTITIES = (
    r"\d\d?[:：]\d\d(?::\d\d)?(?: ?[AaPp][Mm])?(?!\w)|\d\d? ?[AaPp][Mm]\b|\d\d?点",
    rf"[上中下]午{_HAN_NUMBER}{{1,2}}点",
    WEEKDAY,
    rf"(?:[A-Z]{{0,2}}\$|[€£¥￥₹]|USD|EUR|GBP|CNY|RMB) ?{_NUMBER}",
    rf"{_NUMBER}(?:[-~]{_NUMBER})? ?(?:{_UNIT}|{_HAN_UNIT})",
    r"\d{1,4}(?:\.\d{1,4})? ?[万亿个件张位人台份次间年号楼层秒]",
    rf"(?:{_HAN_NUMBER}{{2,8}}|[两三四五六七八九十])(?:{_HAN_UNIT})|{_HAN_NUMBER}{{1,4}}[千万亿](?!不|别)",
    r"(?:\d{1,3}-)?\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,6})?(?!\w)|\d{1,12}\.\d{1,12}(?!\w|\.\d)",
)
_NO_PROSE = "(?![a-z]++ )"
"""Most words are plain ones, and this passes over them quickly."""
_VALUE = re.compile(
    rf"(?:(?<!\w)|(?!\w))(?! )(?:{_NO_PROSE}(?P<address>{'|'.join(_ADDRESSES)})|(?P<date>{DATE})"
    rf"|(?P<quantity>{'|'.join(_QUANTITIES)})|`(?P<code>[^`\s]{{3,80}})`|{_NO_PROSE}"
    r"(?P<word>#?\w{1,200}+(?:[-.]\w{1,200}+|:\d{2,5}\b){0,12}+))",
    re.ASCII,
)
_CODE = re.compile(r"(?!\d+(?:st|nd|rd|th|s|-[a-z-]+)$|(?:19|20)\d\d$)(?=.*\d)(?:#.{2,}|.{4,})")
_CAPITALS = re.compile(r"[A-Z]{5,12}|[A-Z]{2,}(?:-[A-Z]{2,})+")
_SYMBOL = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)+|[\w-]{2,}(?:\.[a-z][\w-]+)+")
_CLAUSE_END = re.compile(r"[，；。！？]|[,;] (?!\d{4}\b|which )| [-–—|] | (?:and|but) (?=(?:I|my)\b)")
_MARKUP = re.compile(r"\*\*|^(?:[-*•]|#+|\d{1,2}[.)]) ")
_AROUND = 90
"""Characters of a long clause that are kept on either side of a quantity."""

Kind = Literal["identifier", "date", "symbol", "word", "passage"]


class Value(NamedTuple):
    kind: Kind
    """A word is a field's, like "blue". A symbol is less likely to be needed again: a name in code, or a
    field's short phrase. A passage is words or fields that belong together.
    """
    label: str
    text: str


def values_in(text: str) -> Iterator[Value]:
    for marked in sentences(without_source(text)):
        sentence = _MARKUP.sub("", marked)
        label, last_end = "", 0
        spans: list[tuple[int, int]] = []
        for found in _VALUE.finditer(sentence):
            group, start = found.lastgroup or "", found.start()
            value = _trimmed(found[group])
            if value.isalpha() and group == "word" and (value.islower() or value.istitle()):
                continue
            before = sentence[max(start - _AROUND, last_end) : start]
            if group in ("date", "quantity"):
                if not spans or found.end() > spans[-1][1]:
                    _add_clause(spans, sentence, start, found.end())
                if group == "date" and value[:4].isdigit() and value.isascii():
                    yield Value("date", label_before(before), value)
            elif kind := _kind_of_match(group, value, before, sentence):
                label = label_before(before) or label  # the items of a list share the first one's
                last_end = found.end()
                yield Value(kind, label, value)
        for passage in (sentence[start:end].strip(" .,;") for start, end in spans):
            # "Last Friday", cut from its sentence, says nothing.
            if passage == sentence.strip(" .,;。") or content_words(_VALUE.sub(_only_words, passage)):
                yield Value("passage", "", passage)


def _only_words(found: re.Match[str]) -> str:
    return " " if found.lastgroup in ("date", "quantity") else found[0]


def kind_of(field: str) -> Kind:
    """What a short field holds."""
    found = _VALUE.fullmatch(field)
    group = found and found.lastgroup
    if group == "date":
        return "word" if ":" in field else "date"  # most timestamps are bookkeeping
    coded = group == "word" and (_CODE.fullmatch(field) or _CAPITALS.fullmatch(field))
    if coded or group == "address":
        return "identifier"
    return "word" if group == "word" else "symbol"


def _kind_of_match(group: str, word: str, before: str, sentence: str) -> Kind | None:
    if _is_range(word) and not names_a_value(before):
        return None
    if group == "address" or _CODE.fullmatch(word):
        return "identifier"
    if group == "code":
        return "identifier" if "/" in word or names_a_value(before) else "symbol"
    shouted = sentence.isupper() or (word.endswith(("ING", "LLY")) and not names_a_value(before))
    odd = _SYMBOL.fullmatch(word) or (_CAPITALS.fullmatch(word) and not shouted)
    if (odd or any(map(str.isdigit, word))) and names_a_value(before):
        return "identifier"
    return "symbol" if odd else None


def _is_range(word: str) -> bool:
    """Whether it is like "150-250" or "1990-1999". A phone number's parts differ in length."""
    low, _, high = word.partition("-")
    return (
        len(low) == len(high) <= 4
        and (low + high).isdecimal()
        and low[0] != "0"
        and low < high
        and (len(low) < 4 or high < "2100")
    )


def _trimmed(value: str) -> str:
    """Without the punctuation that follows an address in a sentence."""
    return value.rstrip(".,;:!?" if value.count("(") >= value.count(")") else ".,;:!?)")


def _add_clause(spans: list[tuple[int, int]], sentence: str, start: int, end: int) -> None:
    """Add the span of the clause around a value. It joins a neighbour, and is cut between words if long."""
    reach = _AROUND // 3 if is_chinese(sentence[max(start - 20, 0) : end + 20]) else _AROUND
    left, right = max(start - reach, 0), min(end + reach, len(sentence))
    stops = [stop.end() for stop in _CLAUSE_END.finditer(sentence, left, start)]
    if stop := _CLAUSE_END.search(sentence, end, right):
        right = stop.start()
    # A value that is nearly alone in its clause needs the one before to mean anything.
    alone = bool(stops) and (start - stops[-1]) + (right - end) < 2
    left = [left, *stops][-1 - alone]
    while 0 < left < start and _inside_a_word(sentence, left):
        left += 1
    while end < right < len(sentence) and not stop and _inside_a_word(sentence, right):
        right -= 1
    if spans and left <= spans[-1][1] + 2 and right - spans[-1][0] <= 2 * reach:
        left = spans.pop()[0]
    spans.append((left, right))


def _inside_a_word(text: str, index: int) -> bool:
    pair = text[index - 1 : index + 1]
    return pair.isascii() and " " not in pair
