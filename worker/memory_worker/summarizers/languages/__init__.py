"""The extractive summarizer's patterns, by what they find. A conversation may mix languages, so all apply.

`STATEMENTS` match the start of a clause, and `CUES` anywhere in a sentence. Case is ignored.
"""

import re

from memory_worker.summarizers.languages import chinese, english, others

_LANGUAGES = (english, chinese, others)


def statement_patterns(topic: str) -> list[re.Pattern[str]]:
    return [re.compile(p, re.IGNORECASE) for each in _LANGUAGES for p in each.STATEMENTS.get(topic, ())]


def cue(name: str) -> re.Pattern[str]:
    return re.compile("|".join(p for each in _LANGUAGES for p in each.CUES.get(name, ())), re.IGNORECASE)
