"""What a conversation holds beside its messages: instructions, a date, tools and other fields."""

from collections.abc import Iterator, Sequence

from memory_store.checks import MAX_METADATA_BYTES
from memory_store.codec import dumps
from memory_worker.transfer.readers.fields import Reading, fold
from memory_worker.transfer.readers.messages import is_message
from memory_worker.transfer.readers.model import FileEntry, Row, unpack, within

_INSTRUCTIONS = ("system", "systeminstruction", "systemprompt", "instructions")


def add(place: str, fields: Row, entries: list[FileEntry], reading: Reading) -> None:
    """The instructions become the first message. That message takes the date and the other fields."""
    own = {key: item for key, item in fields.items() if item not in (None, "", [], {})}
    for key in sorted((key for key in own if fold(key) in _INSTRUCTIONS), key=lambda key: key != "system"):
        given, system = own[key], {"role": "system", "content": own[key]}
        if isinstance(given, dict) and "parts" in given:
            system = given | {"role": "system"}
        elif key != "system" and not isinstance(given, str):
            continue
        del own[key]
        if not (entries and entries[0].message == system):
            entries.insert(0, FileEntry(place=within(place, f'"{key}"'), message=system))
        break
    if not entries:
        return
    first, place = entries[0], place or "conversation 1"
    first.at = first.at or reading.time(place, fields)
    # A session has no place for tool definitions, which are given per call. This way they aren't lost.
    if tools := unpack(own.pop("tools", None) or own.pop("functions", None)):
        first.metadata = {**(first.metadata or {}), "tools": tools}
    for key in ("id", *reading.keys(own, "session_id"), *reading.keys(own, "user_id")):
        own.pop(key, None)
    for key in [key for key, item in own.items() if _holds_messages(item, reading)]:
        reading.remark(f"messages {key}", place, f"{key!r} holds messages too, which are left out")
        del own[key]
    if own:
        first.metadata = {"conversation": own, **(first.metadata or {})}


def finished(entries: Sequence[FileEntry], reading: Reading) -> Iterator[FileEntry]:
    """Date the undated by their neighbours, and fit the metadata into its limit."""
    at = next((entry.at for entry in entries if entry.at), None)
    for entry in entries:
        at = entry.at = entry.at or at
        while (own := entry.metadata) and len(dumps(own).encode()) > MAX_METADATA_BYTES:
            _, key = max((len(dumps(item)), key) for key, item in own.items())
            text = f"{key!r} is left out where it takes the metadata over 64 KiB"
            reading.remark(f"large {key}", entry.place, text)
            entry.metadata = {name: item for name, item in own.items() if name != key}
        yield entry


def _holds_messages(value: object, reading: Reading, depth: int = 3) -> bool:
    if (
        isinstance(value, dict)
        and is_message(value, reading)
        and ("parts" in value or reading.keys(value, "content"))
    ):
        return True
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and any(_holds_messages(item, reading, depth - 1) for item in inner)
