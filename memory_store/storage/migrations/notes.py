"""Notes in formats 1 and 2, where `topic` had five meanings and the account stood in the history."""

from typing import Any

from memory_store.codec import dumps, loads
from memory_store.notes.record import normalized
from memory_store.storage.migrations.step import Database
from memory_store.storage.mongo.connection import Document

_KINDS = {"system message": "system_message", "role-play": "role_play", "provisional": "provisional"}


async def give_notes_kinds(database: Database, document: Document) -> None:
    if not ("record" in document or "history" in document):
        return
    record, history = loads(document.get("record", "{}")), loads(document.get("history", "[]"))
    for note in (*record.get("notes", ()), *history):
        _replace_topic(note)
    if account := [note for note in history if note.get("kind") == "account"]:
        record["account"] = account
    document["record"] = dumps(record)
    document["history"] = dumps([note for note in history if note.get("kind") != "account"])


async def drop_former_copies(database: Database, session: Document) -> None:
    """Erasures once found sessions by the ids of the notes that they had shown before."""
    session.pop("former_copies", None)


async def date_replaced_notes(database: Database, document: Document) -> None:
    """A note held until its heir was said, unless the heir only said the same again."""
    if history := loads(document.get("history", "[]")):
        notes = {
            note["id"]: note for note in (*history, *loads(document.get("record", "{}")).get("notes", ()))
        }
        for note in history:
            heir = notes.get(note.get("replaced_by"))
            if heir and normalized(heir["text"]) != normalized(note["text"]):
                note["until"] = heir["at"]
        document["history"] = dumps(history)


def _replace_topic(note: dict[str, Any]) -> None:
    if not (topic := note.pop("topic", None)):
        return
    if note["section"] == "values":
        note["value"] = topic
    elif topic == "by an agent":
        note["by_agent"] = True
    elif topic.startswith("account: "):
        note["kind"] = "account"
        if note.get("status") == "closed":
            note["status"] = "current"
    elif topic in _KINDS:  # format 1 also had topics such as "diet", which nothing reads any more
        note["kind"] = _KINDS[topic]
