"""What the integrations share."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import Any, NamedTuple, TypeVar

from anyio import CancelScope

from memory_store.client import Memory
from memory_store.context.result import Context
from memory_store.errors import InvalidInput
from memory_store.search.searcher import check_scope
from memory_store.session.rules import Caller
from memory_store.sync import SyncMemory

_log = logging.getLogger(__name__)
_T = TypeVar("_T")


class Session(NamedTuple):
    id: str
    parties: dict[str, Any]
    """Its `user_id` and `agent_id`, where they are given."""

    def caller(self, memory: Memory) -> Caller:
        return memory._caller(self.id, self.parties.get("user_id"), self.parties.get("agent_id"))


def check_memory(memory: object) -> Memory:
    if not isinstance(memory, Memory):
        raise InvalidInput(f"memory must be a Memory, not {type(memory).__name__}")
    return memory


def check_either_client(memory: object) -> Memory | SyncMemory:
    if not isinstance(memory, Memory | SyncMemory):
        raise InvalidInput(f"memory must be a Memory or a SyncMemory, not {type(memory).__name__}")
    return memory


def check_recall(recall: object, recall_from: object) -> None:
    if not isinstance(recall, bool):
        raise InvalidInput(f"recall must be True or False, not {type(recall).__name__}")
    check_scope(recall_from)


def warn_if_degraded(context: Context) -> Context:
    """An agent's caller never sees the context, so the log is the only place to say it."""
    if context.degraded:
        _log.warning("the agent's context may be incomplete: %s", ", ".join(context.degraded))
    return context


async def uninterrupted(work: Awaitable[_T]) -> _T:
    """Await the work to its end. A cancellation that comes meanwhile is raised after that."""
    task = asyncio.ensure_future(work)
    cancelled = None
    with CancelScope(shield=True):  # or anyio, as under Starlette, would cancel every wait anew
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancelled = error
    if cancelled:
        raise cancelled from (None if task.cancelled() else task.exception())
    return task.result()
