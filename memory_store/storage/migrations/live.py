"""Running the migrations on what Redis holds. None of it needs MongoDB, so appends go on without it."""

import asyncio
from contextlib import suppress

import orjson

from memory_store.errors import Damaged
from memory_store.storage import migrations, versions
from memory_store.storage.migrations.step import MALFORMED, LiveSession
from memory_store.storage.races import Race, a_few_at_once, turn_at
from memory_store.storage.redis import keys
from memory_store.storage.redis.batch import DAMAGED_APPEND, STAMP_LENGTH
from memory_store.storage.redis.connection import Connection, Script, Shard

_MIGRATE, _MARK_LISTED = Script("migrate"), Script("mark_listed")
_TIMEOUT = 20.0
"""Seconds. The largest window has tens of megabytes."""
_PAGE = 500


async def migrate_session(redis: Connection, key: str) -> None:
    """Bring a session's state and window up to date, if they aren't. They keep their time to expire."""
    shard, names, race = redis.shard(key), keys.session(key), Race()
    async with turn_at(redis, "migrate", key):
        while True:
            raw, window = await shard.send(("MGET", *shard.named([names.state, names.window])), _TIMEOUT)
            if not _is_older(raw):
                return
            blobs = await asyncio.to_thread(_migrated, raw, window or b"")
            if await shard.run(
                _MIGRATE, [*names, *keys.BACKLOG_KEYS], {"key": key}, raw, *blobs, timeout=_TIMEOUT
            ):
                return
            await race.lost()


def _is_older(raw_state: bytes | None) -> bool:
    with suppress(*MALFORMED):
        return versions.is_older(orjson.loads(raw_state or b"")["format"])
    return False


def _migrated(raw_state: bytes, window: bytes) -> tuple[bytes, bytes]:
    session = LiveSession(orjson.loads(raw_state), window)
    is_whole = session.state.get("size") == len(window)
    try:
        for migration in migrations.after(session.state["format"]):
            if migration.live:
                migration.live(session)
    except (Damaged, *MALFORMED):
        session.window, is_whole = b"", False
    # A damaged window is known by a size that differs from the state's, and is then rebuilt from MongoDB.
    size = len(session.window) + (not is_whole)
    return orjson.dumps(session.state | {"format": versions.FORMAT, "size": size}), session.window


def migrate_append(raw: bytes) -> bytes:
    """An unarchived append of an older format, as this release would have written it."""
    try:
        append = orjson.loads(raw[STAMP_LENGTH:])
        for migration in migrations.after(append[0]):
            if migration.append:
                migration.append(append)
    except MALFORMED:
        raise Damaged(DAMAGED_APPEND) from None
    return raw[:STAMP_LENGTH] + orjson.dumps([versions.FORMAT, *append[1:]])


async def migrate_backlog(redis: Connection, shard: Shard) -> None:
    """Migrate each session that waits to be archived, which also puts it in the list of unarchived ones.

    The first release kept no such list. A key in the shard records that this pass has been made.
    """

    async def migrate(key: bytes) -> None:
        with suppress(Damaged):
            await migrate_session(redis, key.decode())

    cursor = b"0"
    while True:
        cursor, found = await shard.call("ZSCAN", [keys.queue("archive").due], cursor, "COUNT", _PAGE)
        await a_few_at_once(found[::2], migrate)
        if cursor == b"0":
            break
    await shard.run(_MARK_LISTED, [keys.LISTED], {})
