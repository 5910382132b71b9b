"""What Redis keeps of a user: stamps that say when their notes changed, and a list of their sessions.

A session's header holds a rendered copy of its owner's notes, and a user may have thousands of sessions. So a
change only raises a stamp, and a read fetches the stamps together with the session. In a cluster, each shard
that holds any of the user's sessions has stamps and a list of its own.
"""

from typing import Literal, NamedTuple

from memory_store.errors import Damaged
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Script, Shard, ask_each
from memory_store.storage.redis.sessions import EMPTY_TTL
from memory_store.storage.redis.state import UserStamps, parse_stamps

Change = Literal["removed", "added", "learned"]

_STAMPS, _ANNOUNCE, _STRIP = (
    Script(name, uses=("user",)) for name in ("user_stamps", "announce", "strip_notes")
)
_LISTED = 20
_STRIPPED_AT_ONCE = 100


class Held(NamedTuple):
    """A user's sessions in Redis."""

    recent: list[str]
    """Keys of a few, the last used first."""
    has_more: bool


class Users:
    """A `user` is the key of a user's shared record."""

    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    async def stamps(self, user: str, session: str) -> UserStamps:
        """Those in the shard of the session with this key. They are made if need be."""
        args = {"user": user, "ttl": int(EMPTY_TTL * 1000)}
        if stamps := parse_stamps(await self._redis.shard(session).run(_STAMPS, (), args)):
            return stamps
        raise Damaged("a user's stamps in Redis are not readable")

    async def announce(
        self, user: str, change: Change, *, idle_after: float = 0, least: int = 0, if_lower: bool = False
    ) -> Held:
        """Call this after MongoDB has the change. The stamp rises to `least` or beyond.

        With `if_lower`, a shard whose stamp has got that far is left alone.
        """
        args = {"idle": str(int(idle_after * 1e6)), "least": f"{least:016d}", "if_lower": if_lower}
        return await self._announce({"user": user, "stamp": change, **args})

    async def announce_to_searches(self, user: str) -> None:
        """Call this after any other change that could alter what a search of the user's sessions finds."""
        if len(self._redis.shards) == 1:  # in a cluster, searches never rely on the stamps
            await self._announce({"user": user, "stamp": "changed", "least": "0"})

    async def _announce(self, args: dict[str, object]) -> Held:
        args = {**args, "listed": _LISTED}
        found = (await ask_each(self._redis.shards, lambda shard: shard.run(_ANNOUNCE, (), args))).values()
        pairs = [pair for _, page in found for pair in zip(map(float, page[1::2]), page[::2], strict=True)]
        recent = [key.decode() for _, key in sorted(pairs, reverse=True)[:_LISTED]]
        return Held(recent, sum(total for total, _ in found) > len(recent))

    async def strip_notes(self, user: str, sessions: list[str]) -> None:
        """Take outdated notes out of these sessions' headers."""

        async def strip(shard: Shard, some: list[str]) -> None:
            for start in range(0, len(some), _STRIPPED_AT_ONCE):
                page = some[start : start + _STRIPPED_AT_ONCE]
                names = [name for key in page for name in keys.session(key)]
                await shard.run(_STRIP, names, {"user": user, "sessions": len(page)})

        await self._redis.by_shard(sessions, strip)

    async def strip_all_notes(self, user: str) -> None:
        names = [keys.sessions_of(user)]
        found = await ask_each(self._redis.shards, lambda shard: shard.call("ZRANGE", names, 0, -1))
        await self.strip_notes(user, [key.decode() for some in found.values() for key in some])

    async def unsaved_sessions(self, namespace: str, owner: str = "") -> list[str]:
        """Keys of a namespace's or an owner's sessions that a read has claimed, and that have no message."""
        names, pattern = [keys.unsaved(namespace)], f"{keys.short_hash(owner) if owner else ''}*"

        async def find(shard: Shard) -> list[bytes]:
            cursor, found = b"0", list[bytes]()
            while True:
                cursor, page = await shard.call("ZSCAN", names, cursor, "MATCH", pattern, "COUNT", 1000)
                found += page[::2]
                if cursor == b"0":
                    return found

        entries = (await ask_each(self._redis.shards, find)).values()
        return list({entry.decode().partition(":")[2] for some in entries for entry in some})
