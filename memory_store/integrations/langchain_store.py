"""Storing a LangChain agent's messages, each once.

A tool step is stored as it runs. Other middleware may rewrite it after that, to redact a result for
example, and the new version then takes the place of the stored one.
"""

import json
import uuid
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.types import Command

from memory_store.client import Memory
from memory_store.codec import hash_id
from memory_store.formats import Message, check_message, content_of
from memory_store.integrations.common import Session
from memory_store.integrations.langchain_call import by_name
from memory_store.integrations.langchain_messages import from_langchain

_STEP = "langchain_step"
"""In the metadata of a call or a result: its name, which all of its versions share."""
_LONGEST_STEP = 200


def runs_in_thread(tool: BaseTool | None) -> bool:
    if isinstance(tool, StructuredTool | Tool):
        return tool.coroutine is None
    return tool is not None and type(tool)._arun is BaseTool._arun


async def store_step(memory: Memory, session: Session, step: tuple[ToolCallRequest, object]) -> None:
    """Store the reply that a tool is about to run for, or with the tool's outcome its result."""
    request, outcome = step
    reply = next((m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage)), None)
    if reply is None or reply.id in request.state.get("memory_stored", ()):
        return
    if outcome is None:
        message = check_message(from_langchain(reply), "reply")
        await _append(memory, session, str(reply.id), reply, message, is_newest=True)
        return
    update = outcome.update if isinstance(outcome, Command) else {"messages": [outcome]}
    messages = update.get("messages") if isinstance(update, dict) else None
    for result in messages if isinstance(messages, list) else [messages]:
        if isinstance(result, ToolMessage) and result.tool_call_id == request.tool_call["id"]:
            result.id = result.id or str(uuid.uuid4())  # as LangGraph would, but only later
            name = list(by_name([reply, result]))[-1]
            await store(memory, session, {name: result}, request.state)


async def store(
    memory: Memory, session: Session, messages: dict[str, AnyMessage], state: Mapping[str, Any]
) -> None:
    """One append for each message, since a retry may group them otherwise."""
    stored = set(state.get("memory_stored", ()))
    # All are checked first, so that a bad one leaves no part of its turn behind.
    new = [
        (name, given, check_message(from_langchain(given), f"messages[{index}]"))
        for index, (name, given) in enumerate(messages.items())
        if name not in stored
    ]
    moved_to = ""  # the id of a rewritten reply, which its results must follow
    for name, given, message in new:
        is_result = isinstance(given, ToolMessage)
        after, is_newest = moved_to if is_result else "", given is new[-1][1]
        kept = await _append(memory, session, name, given, message, after, is_newest=is_newest)
        may_repeat = bool(is_result and moved_to) or await _is_repeated(memory, session, message)
        is_rewritten = may_repeat and await _erase_other_versions(memory, session, name, kept)
        if not is_result:
            moved_to = kept if is_rewritten else ""


async def _append(
    memory: Memory,
    session: Session,
    name: str,
    given: AnyMessage,
    message: Message,
    after: str = "",
    *,
    is_newest: bool,
) -> str:
    """Only the newest reply answers a context of the session, so only its usage is passed on."""
    usage = given.usage_metadata if is_newest and isinstance(given, AIMessage) else None
    appended = await memory.append(
        session.id,
        [message],
        **session.parties,
        idempotency_key=hash_id(name + after, json.dumps(message, sort_keys=True)),
        metadata={"langchain_id": given.id} | ({_STEP: name} if _step_ids(message) else {}),
        prompt_tokens=usage["input_tokens"] if usage else None,
    )
    return appended.ids[0]


def _step_ids(message: Message) -> set[tuple[str, str]]:
    """The calls that a message makes or answers."""
    content = content_of(message)
    return {(content.role, each) for each in (*content.result_ids, *(call.id for call in content.calls))}


async def _is_repeated(memory: Memory, session: Session, message: Message) -> bool:
    """Whether the window has this call or result twice. Unlike the history, it needs only Redis."""
    if not (ids := _step_ids(message)):
        return False
    view, _ = await memory._reader.view(session.caller(memory))
    steps = takewhile(bool, (each and _step_ids(each) for each in reversed(view.window.messages)))
    return sum(not ids.isdisjoint(step) for step in steps) > 1


async def _erase_other_versions(memory: Memory, session: Session, name: str, kept: str) -> bool:
    page = await memory.history(session.id, **session.parties, limit=_LONGEST_STEP, newest_first=True)
    steps = takewhile(lambda entry: _step_ids(entry.message), page.items)
    versions = {entry.id for entry in steps if (entry.metadata or {}).get(_STEP) == name}
    if kept not in versions or len(versions) == 1:
        return False
    await memory.delete_messages(session.id, [*versions - {kept}], **session.parties)
    return True
