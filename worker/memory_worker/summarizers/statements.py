"""What users say about themselves."""

import re
from typing import NamedTuple

from memory_worker.summarizers.languages import cue, statement_patterns

_WEIGHTS = {
    **dict.fromkeys(["name", "introduction", "nickname", "allergy", "health"], 9.0),
    **dict.fromkeys(["diet", "home", "job", "role"], 8.0),
    **dict.fromkeys(["employer", "age", "origin", "partner", "my", "reply language", "request"], 7.0),
    "taste": 5.5,
    "circumstance": 5.0,
}
"""By topic, in the order in which they are tried."""
_MANY = ("introduction", "health", "role", "request", "circumstance")
"""Topics on which a new statement contradicts no earlier one. "I'm Catholic" reads like an introduction."""
_PATTERNS = [(topic, pattern) for topic in _WEIGHTS for pattern in statement_patterns(topic)]
_OPENERS = re.compile(f"(?:(?:{cue('opener').pattern})[ ,:：!-]*){{0,4}}", re.IGNORECASE)
_CLAUSE, _SUPPOSES, _ASKS, _SOMEONE_ELSE = map(cue, ("new clause", "supposes", "asks", "someone else"))
_FILLER = re.compile(
    r"\b(?:any ?more|now|too|a lot|very much|at all|though|number)\b|(?<=mail )address|号码?|[了啊呀的]$|\W"
)


class Statement(NamedTuple):
    text: str
    weight: float
    topic: str | None
    """A later statement on the same topic replaces it."""


def statements(sentence: str) -> tuple[list[Statement], str]:
    """One for each fact, so that a new job doesn't replace the name that came with the old; and the rest."""
    if _SUPPOSES.match(sentence):
        return [], sentence
    found: list[Statement] = []
    rest = []
    own = False
    for raw in _CLAUSE.split(sentence):
        clause = raw.strip(" .。!！")
        opener = _OPENERS.match(clause)
        bare = clause[opener.end() if opener else 0 :].replace("’", "'")
        # "我叫张三，是个工程师": a clause with no subject has that of the one before.
        subjects = ("", "我", "I ", "I am ") if own else ("",)
        matches = () if _ASKS.search(clause) else (_match(subject + bare, clause) for subject in subjects)
        if statement := next(filter(None, matches), None):
            found.append(statement)
        elif bare:
            rest.append(raw.strip())
        own = (own or bool(statement) or bare.startswith("我")) and not _SOMEONE_ELSE.match(bare)
    return found, ("，" if "，" in sentence else ", ").join(rest) if found else sentence


def _match(words: str, clause: str) -> Statement | None:
    for topic, pattern in _PATTERNS:
        if found := pattern.match(words):
            about = _FILLER.sub("", (found.groupdict().get("about") or "").casefold())[:40]
            return Statement(clause, _WEIGHTS[topic], None if topic in _MANY else f"{topic} {about}".strip())
    return None
