"""What a query is after, as far as its text alone shows."""

import re
from typing import Literal, NamedTuple

from memory_store.language.dates import Mention, find_date
from memory_store.language.spellings import folded
from memory_store.language.terms import is_identifier
from memory_store.search import cues
from memory_store.search.small_talk import is_sociable, subjects

Kind = Literal["small talk", "pleasantry", "remark", "keywords", "statement", "question"]
"""Small talk has no subject. A pleasantry is sociable, and has a few words that may be one. A remark is any
other short sentence. Keywords are a few words that form no sentence, or a short and vague request.
"""

_SUBJECTS_OF_A_REMARK, _SUBJECTS_OF_A_PLEASANTRY = 2, 3
_SENTENCE = re.compile(
    r"[!！。，~]|[.,](?:\s|$)|\b(?:i|it|that|this|we|is|so|such|a|t|no|not|just)\b"
    r"|[我这那了啊呀啦吧真太很]"
)
_HOW_ARE_YOU = re.compile(
    r"\bhow(?:'s|’s| is| are| was| have| has)\b|\b(?:isn|aren)['’]t (?:it|they)\b|怎么样|好吗"
)
_TO_THE_ASSISTANT = re.compile(r"\byour?\b|[你您]")
_NEEDS_MEMORY = re.compile(
    r"\b(?:my|our|about|please|i (?:need|want)|you (?:mentioned|said|told|recommended|suggested))\b"
    r"|(?!^did you )\bdid\b|\b(?:remember|recall|remind)\b|记得"
    r"|我们?的|关于|帮我|(?<!让)我[想要]|你(?:说过|提到|推荐|建议)"
)
_PARTICULAR = re.compile(r"\b(?i:the|his|her|their|again|still)\b|\w [A-Z][a-z]|[这那][个家件本次]|[又还《]")
_BARE_QUESTION, _ONE_WORD = re.compile(r"\w+ \w+\?"), re.compile(r"[^\W吗]+[?？]")


class Intent(NamedTuple):
    query: str
    text: str
    """The part of the query whose words are looked up."""
    kind: Kind
    subjects: list[str]
    when: Mention | None = None
    only_when: bool = False
    """Whether it names a period and no subject, as "What did we talk about yesterday?" does."""

    @property
    def points_back(self) -> bool:
        """Whether it speaks of a particular thing, which may have come up before."""
        return bool(_NEEDS_MEMORY.search(folded(self.query).lower()) or _PARTICULAR.search(self.query))


def intent_of(query: str) -> Intent:
    plain, text = folded(query).lower(), cues.without_filler(query)
    if not (when := find_date(plain)):
        found = subjects(plain)
        return Intent(query, text, _kind(plain, found), found)
    rest = f"{plain[: when.start]} {plain[when.end :]}"
    topic = cues.without_telling(rest)
    if found := subjects(topic):
        return Intent(query, text, _kind(plain, found), found, when)
    # "See you tomorrow" and "How are you today?" name a day, and ask nothing about it.
    about_talk, is_bare = topic != rest, not any(map(str.isalnum, rest))
    asked = cues.requests(plain) and (about_talk or not (when.is_ongoing or is_sociable(rest)))
    if asked or is_bare or not when.is_relative or cues.asks_about_oneself(plain):
        return Intent(query, "" if about_talk and when.is_relative else text, "question", [], when, True)
    return Intent(query, text, "small talk", [])


def _kind(query: str, found: list[str]) -> Kind:
    if any(map(is_identifier, found)) or cues.asks_about_oneself(query):
        return "question"
    if not found:
        return "small talk"
    is_short = len(found) <= _SUBJECTS_OF_A_REMARK
    # Single characters of Chinese are mostly what is left of a set phrase, as of 慢走.
    is_phrase = max(map(len, found)) == 1 and len(query) > len(found) and not cues.requests(query)
    is_casual = (is_sociable(query) or is_phrase) and not _NEEDS_MEMORY.search(query)
    if cues.requests(query):
        if is_short and is_casual and _HOW_ARE_YOU.search(query):
            return "pleasantry"
        return _kind_of_request(query, found)
    if is_casual and len(found) <= _SUBJECTS_OF_A_PLEASANTRY:
        return "pleasantry"
    if not (_SENTENCE.search(query) or is_sociable(query)):
        return "keywords" if is_short and not _NEEDS_MEMORY.search(query) else "question"
    return "remark" if is_short else "statement"


def _kind_of_request(query: str, found: list[str]) -> Kind:
    """A short one counts as a question only if it wants a fact, or speaks of a particular thing."""
    if _NEEDS_MEMORY.search(query):
        return "question"
    to_the_assistant = bool(_TO_THE_ASSISTANT.search(query))
    if len(found) == 1 and len(found[0]) == 1:
        return "keywords" if cues.asks_for_a_fact(query) and not to_the_assistant else "remark"
    if len(found) > 1 + to_the_assistant:
        return "keywords" if _BARE_QUESTION.fullmatch(query) else "question"
    is_pointed = _PARTICULAR.search(query) or (cues.asks_for_a_fact(query) and not to_the_assistant)
    return "question" if is_pointed or _ONE_WORD.fullmatch(query) else "keywords"
