"""A middleware that gives a LangChain agent its memory. Needs the `langchain` extra."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NotRequired, TypeVar

try:
    from langchain.agents.middleware.types import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        PrivateStateAttr,
        ToolCallRequest,
    )
except ImportError as error:
    raise ImportError(
        'memory_store.langchain needs LangChain: install the extra, as in pip install ".[langchain]"',
        name=error.name,
    ) from error

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config
from langgraph.types import Command

from memory_store import Context, InvalidInput, Memory, MemoryTools
from memory_store.checks import check_number
from memory_store.integrations.common import (
    Session,
    check_either_client,
    check_recall,
    uninterrupted,
    warn_if_degraded,
)
from memory_store.integrations.langchain_call import Call, by_name
from memory_store.integrations.langchain_store import runs_in_thread, store, store_step
from memory_store.sync import SyncMemory

__all__ = ["MemoryMiddleware"]

_A = TypeVar("_A")
_T = TypeVar("_T")
_Outcome = ToolMessage | Command[Any]


class _State(AgentState[Any]):
    memory_stored: NotRequired[Annotated[list[str], PrivateStateAttr]]
    """The state's messages that are in the session. A checkpointer hands them back with every run, and
    they must not be appended again, least of all after they were erased.
    """


def _session() -> Session:
    given = get_config().get("configurable", {})
    session_id = given.get("session_id", given.get("thread_id"))
    if session_id is None:
        raise InvalidInput('name the session in the run\'s config: {"configurable": {"thread_id": ...}}')
    # LangGraph takes numbers and UUIDs as well.
    return Session(
        str(session_id),
        {name: str(given[name]) for name in ("user_id", "agent_id") if given.get(name) is not None},
    )


class MemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Stores an agent's messages, and sends the model a context within the budget in their place.

    Put it last, so that it counts what other middleware adds. The session is the run's `session_id`, or
    else its `thread_id`, in `config["configurable"]`; `user_id` and `agent_id` go there too. `invoke` needs a
    `SyncMemory`, and `ainvoke` takes either client.

    `max_tokens` can lower the session's budget. With `recall`, the newest user message is the context's
    query. With `tools`, the model can search and expand old messages. Both draw on `recall_from`.
    """

    state_schema = _State

    def __init__(
        self,
        memory: Memory | SyncMemory,
        *,
        max_tokens: int | None = None,
        recall: bool = True,
        tools: bool = False,
        recall_from: Literal["session", "user"] = "user",
    ) -> None:
        if not isinstance(tools, bool):
            raise InvalidInput("tools must be True or False; an agent's own tools go to create_agent")
        check_recall(recall, recall_from)
        self._memory = check_either_client(memory)
        self._max_tokens = None if max_tokens is None else check_number(max_tokens, "max_tokens", 1)
        self._recall = recall
        self._recall_from = recall_from
        self.tools = [self._tool(**each["function"]) for each in MemoryTools.definitions] if tools else []

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        call = Call(request)
        context = self._block(self._prepare, call)
        return ExtendedModelResponse(handler(call.sending(context)), _stored(call))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        call = Call(request)
        context = await self._wait(self._prepare, call)
        return ExtendedModelResponse(await handler(call.sending(context)), _stored(call))

    # The run may never reach another hook, so a call is stored as its tool starts, and a result as it ends.
    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Outcome]
    ) -> _Outcome:
        self._block(store_step, (request, None))
        outcome = handler(request)
        self._block(store_step, (request, outcome))
        return outcome

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Outcome]]
    ) -> _Outcome:
        async def run() -> _Outcome:
            outcome = await handler(request)
            await uninterrupted(self._wait(store_step, (request, outcome)))
            return outcome

        await self._wait(store_step, (request, None))
        # Cancelling doesn't stop a thread: the tool would take effect, and its result be lost.
        return await (uninterrupted(run()) if runs_in_thread(request.tool) else run())

    # A reply is stored when its tools start, before the next model call or here, never as it arrives:
    # until then a retry may discard it, and a guardrail or a person may edit it.
    def after_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        return self._block(_finish, state)

    async def aafter_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        return await self._wait(_finish, state)

    async def _prepare(self, memory: Memory, session: Session, call: Call) -> Context:
        await store(memory, session, call.messages, call.request.state)
        context = await memory.context(
            session.id,
            **session.parties,
            instructions=call.instructions,
            tools=call.counted,
            max_tokens=self._max_tokens,
            query=call.query if self._recall else None,
            recall_from=self._recall_from,
        )
        return warn_if_degraded(context)

    def _tool(self, name: str, description: str, parameters: dict[str, Any]) -> BaseTool:
        async def run(memory: Memory, session: Session, arguments: dict[str, Any]) -> str:
            tools = memory.tools(session.id, **session.parties, recall_from=self._recall_from)
            return await tools.run(name, arguments)

        async def coroutine(**arguments: Any) -> str:
            return await self._wait(run, arguments)

        return StructuredTool(
            name=name,
            description=description,
            args_schema=parameters,
            func=lambda **arguments: self._block(run, arguments),
            coroutine=coroutine,
        )

    def _block(self, step: Callable[[Memory, Session, _A], Awaitable[_T]], argument: _A) -> _T:
        if isinstance(self._memory, Memory):
            raise InvalidInput("invoke and stream need a SyncMemory; with a Memory, use ainvoke or astream")
        session = _session()
        return self._memory._call(lambda memory: step(memory, session, argument))

    async def _wait(self, step: Callable[[Memory, Session, _A], Awaitable[_T]], argument: _A) -> _T:
        if isinstance(self._memory, Memory):
            return await step(self._memory, _session(), argument)
        return await asyncio.to_thread(self._block, step, argument)


def _stored(call: Call) -> Command[Any]:
    return Command(update={"memory_stored": list(call.messages)})


async def _finish(memory: Memory, session: Session, state: _State) -> dict[str, Any]:
    messages = by_name(state["messages"])
    await store(memory, session, messages, state)
    return {"memory_stored": list(messages)}
