"""Remembering which messages are being erased, so that an app which resends them doesn't bring them back.

Only sessions that have been given to `sync_history` keep such fingerprints.
"""

from collections.abc import Sequence
from contextlib import suppress

from memory_store import ranges
from memory_store.errors import Unreadable
from memory_store.formats import SYSTEM
from memory_store.messages.gist import gist_of
from memory_store.messages.trace import Trace
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.synced import MOST_ERASED, Erased
from memory_store.storage.races import a_few_at_once
from memory_store.storage.stores import Stores


async def keep_fingerprints(
    stores: Stores, keys: Sequence[str], spans: Sequence[ranges.Range] = ((1, 2**62),)
) -> None:
    """Call this before the erasure is journaled. A fingerprint counts only once its message is gone."""

    async def keep(key: str) -> None:
        found: list[Erased] = []
        with suppress(Unreadable):  # a damaged session can still be deleted
            doc = await stores.sessions.get(key)
            transcript = Transcript(stores, doc, await stores.messages.last_seq(doc))
            for first, last in reversed(spans):
                async for row in transcript.scan(first, last, reverse=True):
                    if len(found) == MOST_ERASED:
                        break
                    if row.kind != SYSTEM:
                        found.append(Erased(doc.generation, row.seq, Trace.of(gist_of(row.message), key)))
        if found:
            await stores.synced.add_erased(key, found)

    await a_few_at_once(await stores.synced.among(keys), keep)
