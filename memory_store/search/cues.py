"""What a text says apart from its terms: that it asks, that it reports a change, and whose words it seeks."""

import re
from typing import Literal

from memory_store.text import HAN

Source = Literal["user", "assistant", "anyone"]

# In English it opens a clause, or else it asks nothing: "let me see how it goes".
_QUESTION_WORD = (
    r"(?:^|[^\w\s'’] ?|\b(?:and|but|so|wonder|wondering|forgot|forget) )"
    r"(?:what(?! an? )|when|where|which|who|whose|why|how)\b"
    "|什么|啥|哪|谁|多少|几|多[久大]|怎么|如何"
)
_TELLING = (
    r"\b(?:talk(?:ed|ing)?|sa(?:y|id|ying)|t(?:ell|old)|discuss\w*|mention\w*|chat\w*|sp(?:eak|oke)|ask(?:ed)?"
    r"|conversations?|happen(?:ed)?|topics?|recap|summar\w+|remind|remember|recall|earlier)\b"
    r"|聊天?|说|讲|谈论?|讨论|提[到过]|告诉|问|发生|话题|内容|总结|回顾|记得|提醒"
)
_ASKS = re.compile("[?？]")
_REQUESTS = re.compile(
    rf"[?？]|{_QUESTION_WORD}|[吗呢]|记得|告诉我|总结|回顾|[查找]"
    r"|\b(?:remind|remember|recall|recap|summari[sz]e|list|find|show|tell me|give me|look up)\b"
    r"|\b(?:recommend|suggest)\b|推荐[一个几些]"
    r"|^(?:do|does|did|is|are|was|were|have i|has|am|can|could|should|any|anything)\b"
)
_ABOUT_ONESELF = re.compile(
    r"\b(?:wh(?:at|en|ere|ich|o|y)|how)\b[\w ']{0,30}?\b(?:(?:do|did|am|was|were|have|had) (?:i|we)|my|our)\b"
    r"|^(?:do|did|am|was|have) i\b(?! (?:make|need|say|tell))"
    rf"|[我咱][{HAN}]{{0,12}}?(?:什么|啥|哪|谁|多少|几)"
)
_ASKS_FOR_A_FACT = re.compile(
    r"\b(?:wh(?:en|ere|ich|o|ose|y)|what(?!['’]s| an? )|how (?:many|much|long|old|far|often|do|to))\b"
    "|什么|哪|谁|多少|几|多[久大]|怎么(?!样)|如何"
)
_ASKS_TIME = re.compile(
    r"\b(?:when|how long|wh(?:at|ich) (?:year|month|date|day))\b|什么时候|哪天|多久|いつ|언제"
)
_ASKS_FOR_A_REPLY = re.compile(
    r"\b(?:did you|you (?:\w+ed|said|told|gave|wrote|found|sent|showed)|your (?:advice|answer|suggestion))\b"
    rf"|你[{HAN}]{{0,4}}?(?:说|提|推荐|建议|给|写|查)"
)
_FIRST_PERSON = re.compile(r"\b(?:i|my)\b|我")
_TELLS_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|instead|actually|new|updated?|changed?|moved|switched|rescheduled"
    r"|postponed|(?:in|de)creased|raised|reduced|extended|correction)\b"
    rf"|现在|不再|[改换搬变][成到为了]|[改换搬][{HAN}]{{1,2}}了|更[新正改]|新的"
)
_CHANGED_BY = {
    re.compile(r"\b(?:live|living|based|address)\b"): "moved relocated",
    re.compile(r"\b(?:work (?:at|for)|where\b.{1,20}\bwork|employer)\b"): "job joined quit",
    re.compile("住在|住哪|[住地]址"): "搬到 搬家",
    re.compile("哪.{0,4}(?:工作|上班)"): "跳槽 入职 辞职",
}
_NAMES_A_THING = re.compile(r"[a-z] [A-Z][a-z]|[\"“《]")
_GREETING = re.compile(r"\b(?:hey|hi|hello|thanks|wow|yeah) \w+", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:wh(?:at|ich) (?:kind|type|sort)s? of"
    r"|(?:i|we|you) (?:mention(?:ed)?|say|said|tell|told|discuss(?:ed)?))\b",
    re.IGNORECASE,
)
_TELLING_WORD = re.compile(_TELLING)


def asks(text: str) -> bool:
    return bool(_ASKS.search(text))


def tells_change(text: str) -> bool:
    return bool(_TELLS_CHANGE.search(text.lower()))


def words_of_change(query: str) -> str:
    """For facts whose change is told in other words: "Where do I live?" is answered by "We moved"."""
    return " ".join(words for fact, words in _CHANGED_BY.items() if fact.search(query.lower()))


def names_a_thing(text: str) -> bool:
    """Whether it has a proper noun or a title. The name of whoever is greeted doesn't count."""
    return bool(_NAMES_A_THING.search(_GREETING.sub("", text)))


def requests(query: str) -> bool:
    """Whether it wants an answer, with or without a question mark."""
    return bool(_REQUESTS.search(query.lower()))


def asks_about_oneself(query: str) -> bool:
    """As in "What do I like?", which needs memory though each of its words could be small talk."""
    return bool(_ABOUT_ONESELF.search(query.lower()))


def asks_for_a_fact(query: str) -> bool:
    """As in "Where is it?", and not in "What's new?", "Are you a bot?" or "Tell me a joke"."""
    return bool(_ASKS_FOR_A_FACT.search(query.lower()))


def asks_time(query: str) -> bool:
    return bool(_ASKS_TIME.search(query.lower()))


def source_sought(query: str) -> Source:
    """Whose words probably answer it."""
    if _ASKS_FOR_A_REPLY.search(query := query.lower()):
        return "assistant"
    return "user" if _FIRST_PERSON.search(query) else "anyone"


def without_telling(query: str) -> str:
    """In lower case, less the words for the conversation itself, such as "say" and "discuss"."""
    return _TELLING_WORD.sub(" ", query.lower())


def without_filler(query: str) -> str:
    """Less "what kind of", "I mentioned" and the like, which no answer repeats."""
    return _FILLER.sub("", query)
