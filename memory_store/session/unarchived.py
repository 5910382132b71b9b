"""Finding sessions that MongoDB may not have heard of yet."""

from memory_store.storage.stores import Stores


async def unarchived_sessions(stores: Stores, namespace: str, user: str | None) -> list[str]:
    """Keys of the sessions with unarchived appends. The cost follows the backlog, which is usually tiny."""
    found: dict[str, None] = {}
    async for keys in stores.work.waiting("archive"):
        for key, state in zip(keys, await stores.live.states(keys), strict=True):
            if (
                state
                and state["oldest"]
                and state["namespace"] == namespace
                and user in (None, state["owner"])
            ):
                found[key] = None
    return list(found)
