"""Remarks on a conversation that can be stored as it was read, but may not be what its file meant."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from memory_worker.transfer.readers.fields import Reading, fold
from memory_worker.transfer.readers.model import FileEntry

_CLOCK_SKEW = timedelta(seconds=10)
_PARENTS = ("parent", "parentid", "parentuuid", "parentmessageid", "parentmessageuuid")
_REPLIES = ("response", "reply", "answer", "completion", "botresponse", "airesponse")


def remark_on(entries: Sequence[FileEntry], reading: Reading) -> None:
    times = [(entry.at, index) for index, entry in enumerate(entries) if entry.at]
    for (earlier, _), (at, index) in pairwise(times):
        # A reply is often dated a moment before its question, by another clock.
        if at < earlier - _CLOCK_SKEW or (at < earlier and times[-1][0] < times[0][0]):
            text = "the times run backward. Messages are stored in the file's order, so put the oldest first"
            reading.remark("order", entries[index].place, text)
            break
    roles = [entry.message.get("role") for entry in entries]
    if "assistant" not in roles and "model" not in roles and ("user", "system") in pairwise(roles):
        text = "only 'system' answers the user; if those are replies, give --role system=assistant"
        reading.remark("system", entries[0].place, text)
    children: dict[str, str] = {}
    for entry, role in zip(entries, roles, strict=True):
        for key, value in (entry.metadata or {}).items():
            if (
                value
                and fold(key) in _PARENTS
                and children.setdefault(str(value), entry.place) != entry.place
            ):
                text = f"two messages have the same {key!r}, as after a retry. Both are stored"
                reading.remark("branches", entry.place, text)
            elif value and fold(key) in _REPLIES and role == "user":
                text = f"{key!r} looks like a reply, but goes to the metadata"
                text += f"; to store it, give --field question=NAME --field answer={key}"
                reading.remark("reply", entry.place, text)
