"""Words that show what a sentence does. A conversation may mix languages, so all apply.

They are matched against `comparable` text: lower case, and Simplified Chinese.
"""

import re

from memory_worker.compaction.languages import chinese, english, others


def cue(name: str) -> re.Pattern[str]:
    alternatives = [pattern for each in (english, chinese, others) for pattern in each.CUES.get(name, ())]
    if not alternatives:
        raise KeyError(name)
    return re.compile("|".join(alternatives))
