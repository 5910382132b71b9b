"""Finding exact values in text: identifiers with a label, and quantities with the words around them."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from memory_store.notes.said import HAN, sentences

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?(?!\d)"
_NUMBER = r"\d{1,15}(?:[,.]\d{1,6}){0,5}"
_HAN_NUMBER = "[零一二两三四五六七八九十百千万亿]"
_UNIT = (
    r"%|°[CF]?|℃|[€£]|(?i:[kmµ]?g|[kcm]?m|m?l|[kmgt]i?b|[kmg]?hz|[km]?wh?|[kmg]bps|mah|ms|s|h|k|v|px|lbs?|oz|ft|mph"
    r"|usd|eur|gbp|cny|rmb|jpy|(?:dollar|euro|pound|cent|mile|meter|metre|kilo|gram|lit(?:er|re)|degree|sec|second"
    r"|min|minute|hour|day|night|week|month|year|point|item|unit|guest|ticket|bag|seat)s?|inch(?:es)?|feet|people"
    r"|percent|million|billion|yuan|yen|reais)(?![A-Za-z0-9_])"
)
_HAN_UNIT = (
    "[美欧日港]?元|块|公[斤里]|千[克米]|[毫厘][克升米]|平方?米?|小时|分钟|个月|岁|[斤克吨米升度折天周晚]"
)
_URL_END = rf"\s<>\"'`{HAN}\u3000-\u303f\uff00-\uffef"
_VALUE = re.compile(
    rf"""(?<![A-Za-z0-9_])(?:
    (?P<address>
        [a-z]{{2,12}}://[^{_URL_END}]{{1,500}}
      | [\w.+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{1,5}}
      | (?<![/.])(?:~|\.{{1,2}})?(?:/[\w.@+-]{{1,80}}){{2,20}}
      | [A-Za-z]:(?:\\[\w.@+{HAN}-]{{1,80}}){{1,20}}
      | (?<![/.-])(?:[\w.-]{{1,80}}/){{1,20}}[\w-]{{1,80}}\.[A-Za-z]\w{{0,7}}
      | (?:\+\d{{1,3}}[ -]?)?(?:\(\d{{2,4}}\)[ ]?\d{{3,4}}|\d{{3,4}}[ -]\d{{3,4}})(?:[ -]\d{{4}}){{1,3}}(?![\w-])
      | \+\d{{1,3}}(?:[ -]?\d){{7,12}}
    ) | (?P<date>
        \d{{4}}[-/]\d\d?[-/]\d\d?(?:[T ]\d\d:\d\d(?::\d\d)?(?:\.\d{{1,9}})?(?:Z|[+-]\d\d:\d\d)?)?(?![\w-])
      | \d\d?[/.]\d\d?[/.]\d{{4}}(?!\w)
      | {_MONTH}\.?[ ]{_DAY}(?:,?[ ]\d{{4}})? | (?:{_DAY}[ ](?:of[ ])?){_MONTH}(?:,?[ ]\d{{4}})? | {_MONTH}[ ]\d{{4}}
      | (?:\d{{4}}年)?(?:\d\d?|{_HAN_NUMBER}{{1,2}})月(?:(?:\d\d?|{_HAN_NUMBER}{{1,3}})[日号])? | \d{{4}}年
    ) | (?P<quantity>
        \d\d?:\d\d(?::\d\d)?(?:[ ]?[AaPp][Mm])?(?!\w) | \d\d?[ ]?[AaPp][Mm]\b | \d\d?点
      | [上中下]午{_HAN_NUMBER}{{1,2}}点 | (?:周|星期)[一二三四五六日天] | (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day
      | (?:[A-Z]{{0,2}}\$|[€£¥￥₹]|(?:USD|EUR|GBP|CNY|RMB))[ ]?{_NUMBER}
      | {_NUMBER}(?:[-~]{_NUMBER})?[ ]?(?:{_UNIT}|[万亿]|{_HAN_UNIT}|[个件张位人台份次间年号楼层秒])
      | (?:{_HAN_NUMBER}{{2,8}}|[两三四五六七八九十])(?:{_HAN_UNIT})
      | \d{{1,12}}(?:,\d{{3}}){{1,4}}(?:\.\d{{1,6}})?(?!\w) | \d{{1,12}}\.\d{{1,12}}(?!\w|\.\d)
    ) | `(?P<code>[^`\s]{{3,80}})`
      | (?P<word>\#?\w{{1,200}}+(?:[-.]\w{{1,200}}+|:\d{{2,5}}\b){{0,12}}+)
    )""",
    re.VERBOSE | re.ASCII,
)
_IDENTIFIER = re.compile(
    r"""(?!\d+(?:st|nd|rd|th|s|-[a-z-]+)$|(?:19|20)\d\d$)(?=.*\d)(?:\#.{2,}|.{4,})
    | [A-Z]{5,12} | [A-Z]{2,}(?:-[A-Z]{2,})+ | \w*[A-Za-z]_\w+ | [\w-]{2,}(?:\.[a-z][\w-]+)+""",
    re.VERBOSE | re.ASCII,
)
_NAMES_A_VALUE = re.compile(
    r"(?i)(?:\b(?:id|code|number|no|pin|password|username|ref|reference|order|ticket|room|seat|gate|port|version"
    r"|flight|invoice|table|size|sku)|号|码|座位|房间|端口|版本)\.?(?: is| was|[是为])?[\s:：#*\"']{0,5}$"
)
_STOP = frozenset(
    "a an the my your our his her their its it it's is are was were be been am i i'm you we they this that these those "  # noqa: SIM905
    "of for to in on at by with from as and or but so if please sure yes no ok okay hi hello thanks here here's that's "
    "have has had do does did can could would will should use using like just also about under think believe me "
    "é o meu minha es mi el la le mon est ist mein meine".split()
)
_HAN_LEAD = re.compile(r".*(?:[我你您他她]们?的?|[请把的和与是在]|一下|查询?)(?=..)")
_HAN_LABEL = re.compile(rf"([{HAN}\u3040-\u30ff]{{1,12}}?(?:[A-Za-z]{{2,4}})?)(?:就?是|改?为|改成|叫|は)?$")
_CLAUSE_END = re.compile(r"[，；。！？]|[,;](?= (?!\d{4}\b))| - | \| ")
_MARKUP = re.compile(r"\*\*|^(?:[-*•]|#+|\d{1,2}[.)]) ")
_AROUND = 70


class Value(NamedTuple):
    kind: Literal["identifier", "date", "word", "passage"]
    """A passage is several words or fields that only mean something together."""
    label: str
    text: str


def values_in(text: str) -> Iterator[Value]:
    for marked in sentences(text):
        sentence = _MARKUP.sub("", marked)
        shouted = sentence.isupper() and sentence.count(" ") > 1
        label, passage_end, last_end = "", 0, 0
        for found in _VALUE.finditer(sentence):
            kind, start = found.lastgroup or "", found.start()
            value = _trimmed(found[kind])
            before = sentence[max(start - _AROUND, last_end) : start]
            if kind in ("date", "quantity"):
                if found.end() > passage_end:
                    passage_start, passage_end = _clause(sentence, start, found.end())
                    yield Value("passage", "", sentence[passage_start:passage_end].strip(" .,;"))
                if kind == "date" and value[:4].isdigit() and value.isascii():
                    yield Value("date", _label(before), value)
            elif kind != "word" or _is_identifier(value, before, shouted):
                label = _label(before) or label  # the items of a list share the first one's
                last_end = found.end()
                yield Value("identifier", label, value)


def kind_of(text: str) -> Literal["identifier", "date", "word"]:
    """What a short field holds."""
    found = _VALUE.fullmatch(text)
    kind = found.lastgroup if found else None
    if kind == "date":
        return "date"
    coded = kind == "word" and _IDENTIFIER.fullmatch(text) and not text.replace("_", "").isalpha()
    return "identifier" if kind == "address" or coded or re.fullmatch("[A-Z]{5,12}", text) else "word"


def _is_identifier(word: str, before: str, shouted: bool) -> bool:
    if word.isalpha() and (word.islower() or word.istitle()):
        return False
    if _IDENTIFIER.fullmatch(word) and not (shouted and word.isalpha()):
        return True
    return any(map(str.isdigit, word)) and bool(_NAMES_A_VALUE.search(before))


def _trimmed(value: str) -> str:
    """Without the punctuation that follows an address in a sentence."""
    value = value.rstrip(".,;:!?")
    return value if value.count("(") >= value.count(")") else value.rstrip(".,;:!?)")


def _label(before: str) -> str:
    """The last few telling words ahead of a value."""
    before = before.rstrip(" :：=#*\"'`“「(（[")
    if found := _HAN_LABEL.search(before[-16:]):
        return _HAN_LEAD.sub("", found[1])[-8:]
    words: list[str] = []
    for word in reversed(re.split(r"[,;:，、()\[\]{}\"]", before)[-1].split()[-6:]):
        if word.lower().replace("’", "'") not in _STOP and any(map(str.isalpha, word)):
            words.insert(0, word)
        elif words:
            break
    return " ".join(words[-3:])[-40:]


def _clause(sentence: str, start: int, end: int) -> tuple[int, int]:
    """The span of the clause around a value, cut between words if it is long."""
    reach = _AROUND if sentence.isascii() or " " in sentence[max(start - 12, 0) : start - 1] else _AROUND // 3
    left, right = max(start - reach, 0), min(end + reach // 2, len(sentence))
    # A value that opens its clause needs the one before to mean anything.
    stops = [stop.end() for stop in _CLAUSE_END.finditer(sentence, left, start) if stop.end() < start - 1]
    if stops:
        left = stops[-1]
    if stop := _CLAUSE_END.search(sentence, end, right):
        right = stop.start()
    while 0 < left < start and _joined(sentence, left):
        left += 1
    while end < right < len(sentence) and not stop and _joined(sentence, right):
        right -= 1
    return left, right


def _joined(text: str, index: int) -> bool:
    pair = text[index - 1 : index + 1]
    return pair.isascii() and " " not in pair
