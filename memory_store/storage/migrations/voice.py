"""In format 2, a session's `profiled_scene` was five values, followed by any number of speakers."""

from memory_store.storage.migrations.step import Database
from memory_store.storage.mongo.connection import Document


async def nest_speakers(database: Database, session: Document) -> None:
    if scene := session.pop("profiled_scene", None):
        session["profiled_voice"] = [*scene[:5], scene[5:]]
