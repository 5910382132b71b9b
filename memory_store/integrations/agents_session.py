"""The OpenAI Agents SDK's `Session`, and the filter that keeps each call of a run within the budget."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Literal, NoReturn, TypeVar, cast

from agents import RunContextWrapper, SessionSettings, TResponseInputItem
from agents.memory.session_settings import coerce_session_settings, resolve_session_limit
from agents.run_config import CallModelData, ModelInputData
from msgspec.structs import replace

from memory_store.checks import check_number, plain
from memory_store.client import Memory
from memory_store.context.header import ContextHeader
from memory_store.context.layout import View, converted
from memory_store.context.result import Context, lines_of
from memory_store.context.target import check_target
from memory_store.context.window import Window
from memory_store.erasure.pop import pop
from memory_store.errors import InvalidInput
from memory_store.formats import (
    ASSISTANT,
    CALL,
    FORMATS,
    SYSTEM,
    USER,
    Message,
    check_message,
    kind_of,
    text_of,
)
from memory_store.integrations.agents_input import LineMaker, definitions, end_of
from memory_store.integrations.common import (
    check_either_client,
    check_recall,
    uninterrupted,
    warn_if_degraded,
)
from memory_store.search.searcher import check_query
from memory_store.session.browse import MAX_PAGE
from memory_store.session.read import fill
from memory_store.session.rules import budget_for
from memory_store.sync import SyncMemory

_BEFORE_COMPACTION = 2**31 - 1
"""The limit with which the SDK's compaction reads a session that it is about to clear. Unlike its hooks, that
read also reaches a session that is inside another wrapper."""
_Run = RunContextWrapper[Any] | None
"""The runner passes its run, which has the usage, only to a session whose methods all take it."""
_Method = TypeVar("_Method", bound=Callable[..., Coroutine[Any, Any, Any]])


def _on_clients_loop(method: _Method) -> _Method:
    """A `SyncMemory` has an event loop of its own, so with one the session can be used from any other."""

    @wraps(method)
    async def call(self: "MemorySession", *args: Any, **kwargs: Any) -> Any:
        async def with_client(memory: Memory) -> Any:
            self._memory = memory
            return await method(self, *args, **kwargs)

        if isinstance(self._client, Memory):
            return await with_client(self._client)
        return await uninterrupted(asyncio.to_thread(self._client._call, with_client))

    return cast("_Method", call)


class MemorySession:
    """A session of the store, to pass to the runner as `session`. It serves one run at a time.

    The runner reads a session once a run. To hold every model call to the budget, also pass
    `RunConfig(call_model_input_filter=session.input_filter)`. With `recall`, the filter uses the newest user
    message as the context's query, which draws on `recall_from`.
    """

    session_settings: SessionSettings | None = None

    def __init__(
        self,
        memory: Memory | SyncMemory,
        session_id: str,
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        recall: bool = True,
        recall_from: Literal["session", "user"] = "user",
    ) -> None:
        check_recall(recall, recall_from)
        self._recall, self._whole_user = recall, recall_from == "user"
        self.session_id = session_id
        self.session_settings = coerce_session_settings(session_settings or {})
        self._client = check_either_client(memory)
        self._memory = memory if isinstance(memory, Memory) else memory._idle
        self._caller = self._memory._caller(session_id, user_id, agent_id)
        self._parties: dict[str, Any] = {"user_id": user_id, "agent_id": agent_id}
        self._lines = LineMaker()
        self._known: list[Message] | None = None
        """What the runner has read and stored in this run, unless the run began elsewhere."""
        self._is_answer_due = False
        """The next reply answers a context. Without the filter, only a run's first reply does."""

    @_on_clients_loop
    async def get_items(self, limit: int | None = None, *, wrapper: _Run = None) -> list[TResponseInputItem]:
        """The session's context, or with `limit` its newest items exactly as they are stored."""
        if limit == _BEFORE_COMPACTION:
            await self._refuse_compaction()
        if (limit := resolve_session_limit(limit, self.session_settings)) is not None:
            is_negative = isinstance(limit, int) and limit < 0  # the SDK asks for no items then
            return [] if is_negative else _items(await self._tail(check_number(limit, "limit", 0)))
        context = await self._memory.context(self.session_id, **self._parties, format="responses")
        items = _unrepaired(warn_if_degraded(context))
        self._is_answer_due = True
        self._known = plain(items, "items")
        return _items(items)

    @_on_clients_loop
    async def add_items(self, items: list[TResponseInputItem], *, wrapper: _Run = None) -> None:
        """Store the items, together and in order."""
        if not items:
            return
        checked = _checked(items)
        counted = None
        if self._is_answer_due and any(kind_of(item) in (ASSISTANT, CALL) for item in checked):
            self._is_answer_due, requests = False, wrapper.usage.request_usage_entries if wrapper else []
            counted = requests[-1].input_tokens if requests else None
        try:
            await uninterrupted(
                self._memory.append(self.session_id, checked, **self._parties, prompt_tokens=counted)
            )
        except BaseException:
            self._known = None  # they may have been stored all the same
            raise
        if self._known is not None:
            self._known += checked

    @_on_clients_loop
    async def pop_item(self, *, wrapper: _Run = None) -> TResponseInputItem | None:
        """Erase the newest item and return it. Concurrent pops get different items."""
        self._known = None
        entry = await uninterrupted(pop(self._memory._stores, self._caller))
        self._memory._searcher.cache.forget(self._caller.ref.key)
        return None if entry is None else _items([entry.message])[0]

    @_on_clients_loop
    async def clear_session(self, *, wrapper: _Run = None) -> None:
        """Erase the session, as `Memory.delete` does."""
        self._known = None
        await self._memory.delete(self.session_id, **self._parties)

    async def _refuse_compaction(self, *_: object) -> NoReturn:
        raise InvalidInput(
            "OpenAIResponsesCompactionSession can't wrap a MemorySession: it would replace the transcript. "
            "Nothing was erased. Pass the MemorySession itself as `session`, since workers compact it."
        )

    # The SDK's compaction calls these hooks before it falls back on `clear_session` and `add_items`.
    _get_compaction_snapshot = _atomic_replace_items = _refuse_compaction

    async def input_filter(self, data: CallModelData[Any]) -> ModelInputData:
        """A `call_model_input_filter`: the input, within what instructions and tools leave of the budget.

        It is the session's present context. But an input that something has changed, such as a handoff's
        filter, is only cut down, so that nothing which was taken out of it comes back.
        """
        given = _checked(data.model_data.input)
        counted = await definitions(data)  # on the runner's loop, where the agent's MCP servers are
        return ModelInputData(await self._fitted(given, counted), data.model_data.instructions)

    @_on_clients_loop
    async def _fitted(self, given: list[Message], counted: list[Message]) -> list[TResponseInputItem]:
        reader = self._memory._reader
        view, degraded = await reader.view(self._caller)
        stored = None if degraded else await self._count_stored(given, view)
        last = view.last or max(view.window.seqs, default=0)
        ahead: list[Message] = []
        if stored is None:
            while given and kind_of(given[0]) == SYSTEM:  # pins and memory, as the run read them
                ahead.append(given.pop(0))
            lines = self._lines.of(given, max(last - len(given), 0) + 1, view.encoding)
            view = replace(view, header=ContextHeader(), window=Window.of(lines, 0))
        elif stored < len(given):  # a streamed run stores its input only after this filter
            lines = self._lines.of(given[stored:], last + 1, view.encoding)
            window = Window.of([*view.window.lines(), *lines], view.window.cut)
            view = replace(view, window=window, last=last + len(lines))
        target = check_target("responses", [*counted, *ahead], self._caller.ref.key, reader.requests, True)
        lay_out = partial(fill, view, budget_for(view.policy, self._caller, None), None, target)
        said = next((text_of(item) for item in reversed(given) if kind_of(item) == USER), "")
        if self._recall and stored is not None and (query := check_query(said)):
            await self._memory._searcher.ready()
            from memory_store.search.recall import Ask, recall

            ask = Ask(query, None, self._whole_user)
            context = await recall(self._memory._searcher, self._caller, ask, lay_out, degraded)
        else:
            context = Context(await lay_out(), degraded)
        context = warn_if_degraded(self._memory._calibrator.handed_out(context))
        self._is_answer_due = True
        return _items([*ahead, *context.messages])

    async def _count_stored(self, given: list[Message], view: View) -> int | None:
        """How many of the first items the session stands for, or None if they aren't the session's."""
        if self._known is not None:
            return end_of(self._known, given)
        # A run that is resumed: its input must hold all that the window does.
        tail = await self._tail(len(view.window.seqs))
        end = end_of(tail, given, anywhere=True)
        self._known = tail if end is None else given[:end]
        return end

    async def _tail(self, count: int) -> list[Message]:
        newest: list[Message] = []
        cursor = None
        while len(newest) < count:
            limit = min(count - len(newest), MAX_PAGE)
            page = await self._memory.history(
                self.session_id, **self._parties, cursor=cursor, limit=limit, newest_first=True
            )
            newest += [entry.message for entry in page.items]
            if (cursor := page.next) is None:
                break
        return newest[::-1]


def _unrepaired(context: Context) -> list[Message]:
    """The context's items; but if it has the whole conversation, those as they were added.

    The runner expects to read back what it wrote, and itself drops the calls that got no output.
    """
    layout, _ = lines_of(context)
    view, provider = layout.view, FORMATS[context.format]
    talk = view.window.split()[1]
    is_untouched = layout.is_whole and not (view.version or talk.cut or layout.window.shortened)
    if layout.is_ready or not (is_untouched and set(talk.seqs) <= set(layout.window.seqs)):
        return context.messages
    if not all(map(provider.takes, talk.messages)):
        return context.messages
    return converted(replace(layout, window=talk), provider, is_ready=True).messages


def _checked(items: list[TResponseInputItem]) -> list[Message]:
    return [check_message(item, f"items[{index}]") for index, item in enumerate(items)]


def _items(messages: list[Message]) -> list[TResponseInputItem]:
    return cast("list[TResponseInputItem]", messages)
