"""In formats 1 and 2, only a session's present policy told whether its messages were private."""

from typing import Any

from memory_store.storage.migrations.step import Database
from memory_store.storage.mongo.connection import Document

_EVERYTHING = [[1, 2**53]]


async def mark_private_session(database: Database, document: Document) -> None:
    policy = document.get("fixed_policy") or document.get("policy") or ""
    if '"user_memory":"off"' in policy or '"user_memory":"read"' in policy:
        document["private"] = _EVERYTHING


def add_setting_to_append(append: list[Any]) -> None:
    """It names none, so the session's policy decides."""
    append.append("")
