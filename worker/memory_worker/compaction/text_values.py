"""Finding exact values in text: identifiers with a label, and quantities with their sentence."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from memory_store.language.dates import DATE, WEEKDAY
from memory_store.language.terms import STOP_WORDS
from memory_store.text import HAN, is_chinese, sentences
from memory_worker.compaction.noise import without_noise
from memory_worker.compaction.source_code import without_source
from memory_worker.compaction.value_labels import announces, label_before, next_label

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
_TALLY = r"\d{1,9} [a-z]{2,20}(?: ?[,;/|] ?\d{1,9} [a-z]{2,20}){1,12}"
_QUANTITIES = (
    _TALLY,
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
_SHORT_CODE = re.compile(r"[A-Z]{1,2}\d{1,2}|\d{1,2}[A-Z]")
_CAPITALS = re.compile(r"[A-Z]{5,12}|[A-Z]{2,}(?:-[A-Z]{2,})+")
_SYMBOL = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)+|[\w-]{2,}(?:\.[a-z][\w-]+)+")
_MARKUP = re.compile(r"\*\*|^(?:[-*•]|#+|\d{1,2}[.)]) ")
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)]) ")
_NEXT_WORD = re.compile(r" ?([^\W\d]+)")
_AROUND = 90
"""Characters of a long sentence that are kept on either side of a quantity."""

Kind = Literal["identifier", "index", "date", "number", "symbol", "word", "line", "outcome", "passage"]


class Value(NamedTuple):
    kind: Kind
    """
    - index: a list of identifiers in JSON
    - number: a short one behind a noun, like "room 12"
    - word: a field's, like "blue"
    - symbol: less likely to be needed again, such as a name in code or a field's short phrase
    - passage: words or fields that belong together
    - line: a line of a program's output that holds an identifier; outcome: its last line
    """
    label: str
    text: str
    record: str = ""
    """The name of the JSON object that it is a field of."""
    repeats_call: bool = False
    """Whether it is from a tool's result, and its label has arguments of the call."""


def values_in(text: str) -> Iterator[Value]:
    """The values of prose. Those of an item in a list are put behind the name of what it is listed under."""
    headings: list[tuple[int, str]] = []
    for line in filter(str.strip, without_source(without_noise(text)).split("\n")):
        bullet = _BULLET.match(line)
        depth = len(line) - len(line.lstrip()) + (1 if bullet else 0)
        headings = [(level, name) for level, name in headings if level < depth]
        under = " ".join(name for _, name in headings if name)
        body = line[bullet.end() :] if bullet else line
        values = [value for sentence in sentences(body) for value in _in_sentence(_MARKUP.sub("", sentence))]
        for value in values:
            if under and value.kind == "passage":
                yield value._replace(text=f"{under}: {value.text}")
            elif under and value.kind != "identifier":
                yield value._replace(label=f"{under} {value.label}".strip())
            else:
                yield value
        headings.append((depth, _name(body, values, is_item=bool(bullet))))


def _name(line: str, values: list[Value], *, is_item: bool) -> str:
    """What a line calls the things that are listed under it: its one identifier, or its few words."""
    identifiers = [value.text for value in values if value.kind == "identifier"]
    words = _MARKUP.sub("", line.strip()).strip(":： ")
    is_heading = is_item or line.lstrip().startswith(("#", "**"))
    return identifiers[0] if len(identifiers) == 1 else words if is_heading and len(words) <= 50 else ""


def _in_sentence(sentence: str) -> Iterator[Value]:
    last, last_end = None, 0
    spans: list[tuple[int, int]] = []
    for found in _VALUE.finditer(sentence):
        group, start = found.lastgroup or "", found.start()
        value = _trimmed(found[group])
        if value.isalpha() and group == "word" and (value.islower() or value.istitle()):
            continue
        before = sentence[max(start - _AROUND, last_end) : start]
        counts = _is_followed_by_noun(sentence, found.end())
        is_count = counts and value.isdigit() and len(value) in (4, 5) and _CODE.fullmatch(value)
        if group in ("date", "quantity") or (is_count and not announces(before)):
            if not spans or found.end() > spans[-1][1]:
                spans.append(_around(sentence, start, found.end()))
            if group == "date" and value[:4].isdigit() and value.isascii() and announces(before):
                yield Value("date", label_before(before), value)
        elif kind := _kind_of_match(group, value, before, sentence, counts=counts):
            label = next_label(last.label, last.text, before) if last else label_before(before)
            if kind == "number" and last and last.kind == "identifier":  # "line 88" needs its file
                label = f"{last.label} {last.text}, {label}".strip()
            last, last_end = Value(kind, label, value), found.end()
            yield last
    for start, end in spans:
        passage = sentence[start:end].strip(" .,;。；")
        yield Value("passage", "", "…" * (start > 0) + passage + "…" * (end < len(sentence)))


def _is_followed_by_noun(sentence: str, end: int) -> bool:
    """A number ahead of a noun counts it, and names nothing: "1239 tests", "25 to 30 seconds"."""
    if re.match(r" to \d", sentence[end : end + 5]):
        return True
    following = _NEXT_WORD.match(sentence, end)
    return bool(following and following[1].isascii() and following[1].lower() not in STOP_WORDS)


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


def _kind_of_match(group: str, word: str, before: str, sentence: str, *, counts: bool) -> Kind | None:
    if _is_range(word) and (counts or not announces(before)):
        return None
    if group == "address" or _CODE.fullmatch(word):
        return "identifier"
    if group == "code":
        return "identifier" if "/" in word else "symbol"
    if _SYMBOL.fullmatch(word):
        return "symbol"
    if _CAPITALS.fullmatch(word) and not sentence.isupper() and not word.endswith(("ING", "LLY")):
        return "identifier" if announces(before) else "symbol"
    if _SHORT_CODE.fullmatch(word) and announces(before):
        return "identifier"
    is_short = len(word) <= 3 and word.isdigit()
    return "number" if is_short and not counts and announces(before) else None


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


def _around(sentence: str, start: int, end: int) -> tuple[int, int]:
    """The span to keep for a quantity: its whole sentence, or whole words on either side if that is long."""
    reach = _AROUND // 3 if is_chinese(sentence) else _AROUND
    if len(sentence) <= 4 * reach:
        return 0, len(sentence)
    left, right = max(start - reach, 0), min(end + reach, len(sentence))
    while 0 < left < start and _inside_a_word(sentence, left):
        left += 1
    while end < right < len(sentence) and _inside_a_word(sentence, right):
        right -= 1
    return left, right


def _inside_a_word(text: str, index: int) -> bool:
    pair = text[index - 1 : index + 1]
    return pair.isascii() and " " not in pair
