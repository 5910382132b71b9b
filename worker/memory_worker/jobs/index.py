"""The indexing job, and the sweep that has stored messages embedded after a change of model."""

from memory_store.flows.index import index
from memory_store.redis_store.work import Outcome
from memory_worker.jobs.base import AGAIN, DONE, Services

_SEGMENTS_A_SWEEP = 200


async def index_session(services: Services, key: str) -> Outcome:
    return AGAIN if await index(services.stores, key, services.embedder) else DONE


async def wake_unembedded(services: Services) -> None:
    """A few sessions at a time, so that those with new messages never wait long behind them."""
    if services.embedder:
        stores = services.stores
        await stores.work.wake(
            "index", await stores.segments.without_model(services.embedder.name, _SEGMENTS_A_SWEEP)
        )
