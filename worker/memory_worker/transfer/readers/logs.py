"""Flat logs, in which each message names its session and its user."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from memory_worker.transfer.readers.fields import SESSION_KEYS, Reading, fold, identifier
from memory_worker.transfer.readers.messages import Line, to_entries
from memory_worker.transfer.readers.model import BadFile, Conversation
from memory_worker.transfer.readers.spool import Spool, View

_LONG_SESSION_BYTES = 4 << 20
"""The messages of a longer session stay on disk."""
_NOBODY = ("anonymous", "anon", "guest", "unknown", "null", "none", "undefined", "n/a", "-", "-1")


def conversations_of(place: str, lines: Sequence[Line], reading: Reading) -> Iterator[Conversation]:
    """One conversation, unless the messages name their sessions."""
    sessions, is_sure = sessions_of(lines, reading)
    for name, indexes in (sessions or {"": range(len(lines))}).items():
        is_long = isinstance(lines, Spool) and lines.bytes_at(indexes) > _LONG_SESSION_BYTES
        group = View(lines.__getitem__, indexes) if is_long else [lines[index] for index in indexes]
        _check_is_one_session(group, name, reading)
        yield Conversation(
            entries=(Spool if is_long else list)(to_entries(group, reading)),
            place=group[0].place if name else place or "conversation 1",
            id=name or None,
            user_id=owner_of(group, reading),
            id_is_guessed=bool(name) and not is_sure,
        )


def _check_is_one_session(lines: Sequence[Line], name: str, reading: Reading) -> None:
    first: dict[str, str] = {}
    for place, row in lines:
        for path, value in reading.remark_unused(place, row, "session_id", name).items():
            if first.setdefault(path, value) != value and reading.strict and not name:
                fix = f"give --field session_id={path}, or --field session_id= for one session"
                raise BadFile(place, f"{path!r} looks like session_id, and has several values; {fix}")
    ids = [str(row["id"]) for _, row in lines if "id" in row]
    if not name and "session_id" not in reading.fields and 1 < len(set(ids)) < len(ids):
        text = "messages share an 'id'; if it names their sessions, give --field session_id=id"
        reading.remark("id", lines[0].place, text)


def sessions_of(lines: Iterable[Line], reading: Reading) -> tuple[dict[str, Sequence[int]], bool]:
    """The indexes of each session's messages, if one field names a session in all of them.

    Also whether that field is one of `SESSION_KEYS`.
    """
    count = 0
    logs: dict[str, dict[str, array[int]]] = defaultdict(lambda: defaultdict(lambda: array("q")))
    spellings: dict[str, set[str]] = defaultdict(set)
    for count, (place, row) in enumerate(lines, 1):
        keys = reading.keys(row, "session_id")
        for folded, key in {fold(key): key for key in keys if row[key] not in (None, "")}.items():
            logs[folded][identifier(place, row, [key]) or ""].append(count - 1)
            spellings[folded].add(key)
    known = [fold(key) for key in SESSION_KEYS if spellings.get(fold(key)) == {key}]
    for folded in (*known, *logs):
        if sum(map(len, logs[folded].values())) == count:
            return dict(logs[folded]), folded in known
    for folded, sessions in logs.items():
        if len(sessions) > 1:  # as one session, they would show each user the others' messages
            named = set(chain(*sessions.values()))
            place = next(line.place for index, line in enumerate(lines) if index not in named)
            cause = f'the message has no "{min(spellings[folded])}", while others name their sessions'
            raise BadFile(place, f"{cause}; if they are all one session, give --field session_id=")
    return {}, False


def owner_of(lines: Sequence[Line], reading: Reading, *, strict: bool = True) -> str | None:
    """The one user whom the rows name. Unless `strict`, the first."""
    owner = None
    for place, row in lines:
        user = identifier(place, row, reading.keys(row, "user_id"))
        if user and user.strip().casefold() in _NOBODY:  # as an owner, it would join strangers' memories
            if not reading.owner:
                reading.remark("nobody", place, f"the user id {user!r} stands for nobody, and is not used")
            continue
        if user and owner and user != owner:
            cause = f"one session has two owners, {owner!r} and {user!r}"
            if strict and not reading.owner:
                raise BadFile(
                    place, f"{cause}; choose the owner with --user, or have none with --field user_id="
                )
            reading.remark("owners", place, f"{cause}; all of it goes to {reading.owner or owner!r}")
        owner = owner or user
    if not reading.owner:
        for place, row in lines:
            reading.remark_unused(place, row, "user_id", owner)
    return owner
