"""What a file calls its fields and roles, and the remarks on whatever is left in doubt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any

from memory_worker.transfer.readers.model import BadFile, Row, describe
from memory_worker.transfer.readers.times import parse_time

SESSION_KEYS = ("session_id", "conversation_id")
"""These name a session ahead of any other field. Changing them would change the ids of imported sessions."""

_NAMES = {
    "session_id": "sessionid conversationid threadid chatid convid dialogid dialogueid 会话id",
    "user_id": "userid 用户id",
    "role": "role senderrole sendertype authorrole authortype sender speaker author from 角色",
    "content": "content text message body messagetext messagecontent utterance value 内容",
    "at": "at timestamp createdat createtime sentat created datetime date time 时间",
    "question": "question userinput usermessage userquery userprompt query prompt request "
    "message text human user 问题 提问",
    "answer": "answer aioutput airesponse botresponse botreply assistantresponse assistantmessage response "
    "reply completion output assistant bot ai 回答 答案 回复",
}
_SPEAKERS = {
    "user": ("user", "human", "customer", "visitor", "用户", "客户"),
    "assistant": ("assistant", "ai", "bot", "agent", "model", "gpt", "chatgpt", "助手", "客服"),
    **{role: (role,) for role in ("system", "developer", "tool", "function")},
}
_ROLES = {speaker: role for role, speakers in _SPEAKERS.items() for speaker in speakers}
_LOOK_ALIKES = {
    "session_id": re.compile(
        r"\w*(session|conversation|conv|convo|thread|chat|dialog|dialogue|ticket|room|channel|case|tree)"
        r"(id|uuid|key|hash|no|number|ref)|session|conversation|thread|chat|dialog|ticket|room|sid|会话\w*"
    ),
    "user_id": re.compile(
        r"\w*(user|customer|account|owner|member|visitor|client|contact|sender|author)(id|uuid|key|name|email)"
        r"|user|customer|account|owner|email|uid|用户\w*"
    ),
    "at": re.compile(
        r"ts|\w*(timestamp|date|time|时间|日期)\w{0,3}|(sent|created|inserted|started)(at|on)\w*"
    ),
}


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """One spelling for `session_id`, `sessionId` and `Session ID`."""
    return re.sub(r"[\W_]", "", name).casefold()


@dataclass(slots=True)
class Reading:
    """The options for reading one file, and the remarks that came of it."""

    fields: dict[str, str] = field(default_factory=dict)
    """The file's name for any of ours. An empty name means that no field holds it."""
    roles: dict[str, str] = field(default_factory=dict)
    date_format: str | None = None
    encoding: str | None = None
    """By default UTF-8, or what a byte order mark says."""
    owner: str | None = None
    strict: bool = False
    """Whether a doubt about dates or sessions is a refusal. It is in a table, and only a remark in JSON."""
    remarks: dict[str, str] = field(default_factory=dict)
    """By subject, so that each is made once."""
    found: set[str] = field(default_factory=set)
    """Those of our fields that the file has."""

    @classmethod
    def from_flags(
        cls, fields: list[str], roles: list[str], date_format: str | None, encoding: str | None = None
    ) -> "Reading":
        reading = cls(date_format=date_format, encoding=encoding)
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except (LookupError, ValueError):
            cause = "no such encoding; common ones are utf-8, gb18030, big5, shift_jis and cp1252"
            raise BadFile(f"--encoding {encoding}", cause) from None
        for given in fields:
            ours, equals, theirs = given.partition("=")
            if not equals or ours not in _NAMES:
                raise BadFile(
                    f"--field {given}", f"expected OURS=THEIRS, with OURS one of {', '.join(_NAMES)}"
                )
            reading.fields[ours] = theirs
        for given in roles:
            theirs, equals, ours = given.rpartition("=")
            if not equals or ours not in _SPEAKERS:
                raise BadFile(
                    f"--role {given}", f"expected THEIRS=OURS, with OURS one of {', '.join(_SPEAKERS)}"
                )
            reading.roles[theirs.strip().casefold()] = ours
        return reading

    def remark(self, subject: str, place: str, text: str) -> None:
        self.remarks.setdefault(subject, f"{place}: {text}." if place else f"{text}.")

    def with_paths(self, row: Row) -> Row:
        """The row, and beside its fields those that the options name by a path, such as `user.id`."""
        for path in self.fields.values():
            value: Any = row if "." in path else None
            for step in map(fold, path.split(".")):
                inner = value.items() if isinstance(value, dict) else ()
                value = next((item for key, item in inner if fold(key) == step), None)
            if value is not None:
                row = row | {path: value}
        return row

    def keys(self, row: Row, what: str) -> tuple[str, ...]:
        """The row's fields that may hold `what`, the likeliest first."""
        if keys := _matching(tuple(row), what, tuple(self.fields.items())):
            self.found.add(what)
        return keys

    def exchange(self, row: Row) -> tuple[str, str] | None:
        """The fields of a question and of its answer, if the row holds both and is no single message."""
        if "question" not in self.fields and (
            "role" in row or "from" in row or (self.keys(row, "role") and self.keys(row, "content"))
        ):
            return None
        question, answer = (
            next(
                (key for key in self.keys(row, what) if isinstance(row[key], str | int | float | None)), None
            )
            for what in ("question", "answer")
        )
        return (question, answer) if question and answer else None

    def role(self, given: object) -> str | None:
        name = str(given).strip().casefold()
        return self.roles.get(name) or _ROLES.get(name)

    def time(self, place: str, row: Row) -> datetime | None:
        keys = [key for key in self.keys(row, "at") if row[key] not in (None, "")]
        values = [row[key] for key in keys]
        if [fold(key) for key in keys] == ["date", "time"]:
            values.insert(0, f"{values[0]} {values[1]}")
        for value in values:
            if at := parse_time(value, self.date_format):
                return at
        if keys:
            cause = f"{keys[0]!r} is {values[0]!r:.60}, which can't be read as a date for certain"
            fix = "give its form, as in --date-format '%d/%m/%Y %H:%M'"
            if self.strict:
                raise BadFile(place, f"{cause}; {fix}, or do without dates by --field at=")
            self.remark(f"date {keys[0]}", place, f"{cause}. Such dates are not used; {fix}")
        else:
            self.remark_unused(place, row, "at")
        return None

    def remark_unused(self, place: str, row: Row, what: str, used: str | None = None) -> dict[str, str]:
        """Name and return the fields that look as if they held `what`, but for those equal to `used`."""
        unused = {}
        for key, value in () if what in self.fields else row.items():
            inner = value.items() if isinstance(value, dict) and not used and fold(key) != "usage" else ()
            for path, item in ((key, value), *((f"{key}.{name}", each) for name, each in inner)):
                if not _looks_like(path, what) or type(item) not in (str, int, float):
                    continue
                if item != "" and used not in (str(item), str(item).removesuffix(".0")):
                    unused[path] = str(item)
        for path, value in unused.items():
            if f"unused {path}" not in self.remarks and (what != "at" or parse_time(value)):
                text = f"{path!r} looks like {'a date' if what == 'at' else what}, and is not used as that"
                self.remark(f"unused {path}", place, f"{text}; to use it, give --field {what}={path}")
        return unused


def identifier(place: str, row: Row, keys: Iterable[str]) -> str | None:
    for key in keys:
        found = row.get(key)
        if isinstance(found, dict):
            found = found.get("$oid", found)
        if isinstance(found, float) and found.is_integer():  # as pandas writes a column with gaps
            found = int(found)
        if found in (None, ""):
            continue
        if isinstance(found, bool) or not isinstance(found, str | int):
            raise BadFile(place, f'"{key}" must be a string or a whole number, not {describe(found)}')
        return str(found)
    return None


@lru_cache(maxsize=1024)
def _matching(keys: tuple[str, ...], what: str, mapped: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    chosen = {ours: fold(theirs) for ours, theirs in mapped}
    taken = () if what.endswith("_id") else chosen.values()  # a user's id may name their session too
    names = [chosen[what]] if what in chosen else [name for name in _NAMES[what].split() if name not in taken]
    return tuple(key for name in names for key in keys if name and fold(key) == name)


@lru_cache(maxsize=4096)
def _looks_like(path: str, what: str) -> bool:
    return any(_LOOK_ALIKES[what].fullmatch(fold(name)) for name in (path, path.rpartition(".")[2]))
