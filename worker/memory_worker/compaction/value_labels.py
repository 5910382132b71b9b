"""The few words that say what a value is."""

import re

from memory_store.text import HAN

_NOUN = r"\b(?:id|code|number|pin|password|username|reference|e-?mail(?: address)?)"
_HAN_NOUN = "[号码]|电话|邮箱"
_NAMES_A_VALUE = re.compile(
    rf"(?:{_NOUN}|\b(?:no|ref|order|ticket|room|seat|gate|port|version|flight|invoice|table|size|sku|booking"
    rf"|reservation|account|coupon)|{_HAN_NOUN}|座位|房间|端口|版本)"
    r"\.?(?: is| was|[是为])?[\s:：#*\"']{0,5}$",
    re.IGNORECASE,
)
_ASKED_FOR = re.compile(rf"(?:\b[a-z]+ )?{_NOUN}\b|[{HAN}]{{0,5}}(?:号码?|{_HAN_NOUN})", re.IGNORECASE)
_EMPTY_WORD = re.compile(
    "an?|the|my|y?our|his|her|their|it'?s?|is|are|was|were|be|been|am|i|i'm|you|we|they|this|that|these|those"
    "|of|for|to|in|on|at|by|with|from|as|and|or|but|so|if|please|sure|yes|no|ok|okay|hi|hello|thanks|here's"
    "|here|that's|ha(?:ve|s|d)|do|does|did|can|[cw]ould|will|should|use|using|like|just|also|about|under|now"
    "|think|believe|me|where|what|check|sorry|actually|é|o|meu|minha|es|mi|el|la|le|mon|est|ist|meine?|"
)
_HAN_RUN = re.compile(rf"[{HAN}\u3040-\u30ff]+(?:[A-Za-z]{{2,4}})?$")
_HAN_FILLER = re.compile(
    r"^.*(?:[我你您他她]们?的?|[请把的和与是在]|一下|查询?)(?=..)|(?:[就应该]*是|改?为|改成|[叫有は])$"
)


def names_a_value(before: str) -> bool:
    """Whether these words announce one, however plain it looks: "room 12"."""
    return bool(_NAMES_A_VALUE.search(before[-30:]))


def label_before(before: str) -> str:
    """The last few telling words ahead of a value."""
    before = before.rstrip(" :：=#*\"'`“「(（[")
    if found := _HAN_RUN.search(before[-16:]):
        label = _HAN_FILLER.sub("", found[0])[-8:]
        return label if len(label) > 1 else ""
    words: list[str] = []
    for word in reversed(re.split(r"[,;:，、()\[\]{}\"]", before)[-1].split()[-6:]):
        if any(map(str.isalpha, word)) and not _EMPTY_WORD.fullmatch(word.lower().replace("’", "'")):
            words.insert(0, word)
        elif words:
            break
    return " ".join(words[-3:])[-40:]


def label_asked_for(question: str) -> str:
    """What a message asks for, if that is one thing: the label for a bare value in the answer."""
    labels = {label_before(found) for found in _ASKED_FOR.findall(question[-300:])}
    return labels.pop() if len(labels) == 1 else ""
