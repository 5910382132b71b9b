"""Removing the messages that a session had before it was deleted, which its reused id must never show."""

from collections import defaultdict

from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores


async def purge_earlier_generations(stores: Stores, *docs: SessionDoc) -> None:
    generations = {doc.key: doc.generation for doc in docs if doc.generation}
    if generations:
        await stores.segments.remove_earlier_generations(generations)
    while generations and (found := await stores.messages.of_earlier_generations(generations)):
        hashes: defaultdict[str, set[str]] = defaultdict(set)
        for each in found:
            if each.idempotency_hash:
                hashes[each.session].add(each.idempotency_hash)
        await stores.live.free(hashes)
        await stores.messages.remove(found)
