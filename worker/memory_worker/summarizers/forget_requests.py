"""Telling whether a user asked to have something forgotten. What that covers is for the LLM to say."""

import re
from collections.abc import Sequence

from memory_store.notes.blocklist import SENTENCE
from memory_worker.compaction.message_text import MessageText

_QUOTED = re.compile(
    r'```.*?```|"[^"\n]{1,500}"|“[^“”]{1,500}”|「[^「」]{1,500}」|^>[^\n]*', re.DOTALL | re.MULTILINE
)
_ERASE = r"\b(?:delete|erase|remove|wipe|clear|purge|drop|scrub)\b"
_KNOWLEDGE = "记忆|記憶|记录|記錄|笔记|筆記|信息|資訊|资料|資料|说过|說過|说的|說的|关于|關於"
_ERASE_HAN = "[删刪][除掉了]|清[除空掉]|抹[掉去]"
_REQUEST = re.compile(
    r"(?:^\W*|[,;:—-] ?|\b(?:please|pls|just|now|also|and|so|then|actually|kindly|ok|okay"
    r"|you(?: to| can| could| should| must| would| need to)?) )"
    r"forget\b(?! (?:about )?it\W*$| to\b)"
    rf"|{_ERASE}.{{0,80}}\b(?:memor(?:y|ies)|notes?|records?|data|info\w*|details|everything|anything"
    r"|(?:I|you)(?:['’]ve| have| just)? (?:said|told|shared|mentioned|know|remember|stored|saved))\b"
    r"|(?:(?:^\W*|[,;] ?|please |and )(?:don['’]?t|do not|never)|stop|want you to) "
    r"(?:remember|stor(?:e|ing)|sav(?:e|ing)|retain|keep(?:ing)? (?:a |any )?(?:record|note|track))"
    r"|(?<![别別要能会會我没沒易是常])忘[掉记記]|[请請]忘|把.{1,40}忘[了掉]|忘了.{1,30}吧"
    rf"|(?:不要|[别別]|不用)再?(?:[记記][住得录錄着著]|保存)|(?:{_ERASE_HAN}).{{0,30}}(?:{_KNOWLEDGE})"
    rf"|(?:{_KNOWLEDGE}).{{0,30}}(?:{_ERASE_HAN})"
    r"|\b(?:olvida|olvide|olvídate|esqueça|esquece|oubliez?|vergiss|vergessen sie|dimentica|забудь(?:те)?)\b"
    r"|忘れて(?:ください|ほしい|[。！]|$)|잊어 ?(?:줘|주세요)",
    re.IGNORECASE,
)
_VERB = re.compile(
    "forget|delete|erase|remove|wipe|clear|purge|drop|scrub|remember|stor[ei]|sav[ei]|retain|keep"
    "|忘|记|記|保存|删|刪|清|抹|olv|esque|oubli|verg|dimentica|забудь|잊어"
)
"""Each form of `_REQUEST` has one of these, and looking for them takes a fraction of its time."""
_OPPOSITE = re.compile(
    r"(?i)(?:n['’]t|not|never|did) (?:you |ever )?forget|(?:[别別]|不要|不能)(?:把.{1,20})?忘"
)


def is_request(sentence: str) -> bool:
    start = sentence[:500]
    return bool(_VERB.search(start.lower()) and _REQUEST.search(start)) and not _OPPOSITE.search(start)


def request_in(said: MessageText) -> str:
    """The sentences of the message that ask to forget, quoted ones aside."""
    return ". ".join(filter(is_request, SENTENCE.findall(_QUOTED.sub(" ", said.text))))


def requests_in(messages: Sequence[MessageText], owner: str) -> list[MessageText]:
    """Where several people speak, only the owner may ask."""
    spoken = [said for said in messages if said.role == "user"]
    several = len({said.name for said in spoken} - {""}) > 1
    return [said for said in spoken if (not several or said.name == owner) and request_in(said)]
