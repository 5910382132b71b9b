"""The client's calls, each as a POST of its arguments.

Ids travel in the body, because no path carries every id: clients and proxies resolve ".", ".." and "%2F"
before the server sees them, which would turn a call on one session into a call on another.
"""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from memory_store import Appended, InvalidInput, MemoryTools, Note, Policy
from memory_worker.http import arguments, replies
from memory_worker.http.errors import documented
from memory_worker.http.service import ServedMemory, service_of, tenant
from memory_worker.http.wire import read_json, reply, validated

Tenant = Annotated[ServedMemory, Depends(tenant)]

_KEY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Sent again within 24 hours, the append stores nothing and returns the first ids.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 256},
}


class _Call(APIRoute):
    """FastAPI describes the call. Its own handler would read the body before the key is checked, and
    can't write every message back."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, model = self.endpoint, self.endpoint.__annotations__["call"]

        async def handle(request: Request) -> Response:
            memory = tenant(request)
            call = validated(model, await read_json(request, service_of(request).max_body))
            if isinstance(call, arguments.Append):
                _take_key_header(call, request)
            return reply(await endpoint(memory, call))

        return handle


def _take_key_header(call: arguments.Append, request: Request) -> None:
    if (header := request.headers.get("idempotency-key")) is not None:
        key = header.encode("latin-1").decode(errors="surrogateescape")
        if call.idempotency_key not in (None, key):
            raise InvalidInput("the Idempotency-Key header and idempotency_key differ")
        call.idempotency_key = key


router = APIRouter(
    prefix="/v1",
    route_class=_Call,
    generate_unique_id_function=lambda route: route.name,
    responses=documented(
        *("malformed", "unauthorized", "forbidden", "cross_site", "body_timeout", "body_too_large"),
        *("unsupported_media_type", "invalid_input", "backlog_full", "internal", "unavailable"),
    ),
)


@router.post("/append", responses=documented("conflict"), openapi_extra={"parameters": [_KEY_HEADER]})
async def append(memory: Tenant, call: arguments.Append) -> Appended:
    """Store messages, together and in order. Only Redis is asked."""
    given = vars(call)
    if (policy := given.pop("policy")) is not None:
        memory = memory.with_policy(Policy(**vars(policy)))
    return await memory.append(**given)


@router.post("/context", responses=documented("invalid_input", "budget_too_small"))
async def context(memory: Tenant, call: arguments.ContextQuery) -> replies.Context:
    """The messages to send to the model, within the budget. An unknown session is an empty one."""
    found = await memory.context(**vars(call))
    return replies.Context(
        found.messages,  # type: ignore[arg-type]
        found.tokens,
        found.budget,
        found.tokens_by_part,
        found.summary,
        found.coverage,
        found.version,
        found.degraded,
    )


@router.post("/flush", responses=documented("flush_timeout"))
async def flush(memory: Tenant, call: arguments.Flush) -> replies.Done:
    """Wait until earlier appends are in MongoDB, are summarized, or are in the owner's notes."""
    await memory.flush(**vars(call))
    return replies.Done()


@router.post("/history")
async def history(memory: Tenant, call: arguments.History) -> replies.EntryPage:
    """A page of the session's messages, each as it was appended."""
    page = await memory.history(**vars(call))
    return replies.EntryPage(page.items, page.next)


@router.post("/expand")
async def expand(memory: Tenant, call: arguments.Expand) -> replies.Entries:
    """The whole messages of an inclusive seq range."""
    return replies.Entries(await memory.expand(**vars(call)))


@router.post("/sessions")
async def sessions(memory: Tenant, call: arguments.Sessions) -> replies.SessionPage:
    """A page of the namespace's sessions, or of one user's, the newest first."""
    page = await memory.sessions(**vars(call))
    return replies.SessionPage(page.items, page.next)


@router.post("/stats", response_model=replies.Stats)
async def stats(memory: Tenant, call: arguments.OnSession) -> object:
    """The session's sizes, what its summaries have cost, and how its workers are doing."""
    return await memory.stats(**vars(call))


@router.post("/search")
async def search(memory: Tenant, call: arguments.Search) -> replies.Hits:
    """The messages that match best, of a session or of all of a user's sessions."""
    return replies.Hits(await memory.search(**vars(call)))


@router.post("/tools")
async def tools(memory: Tenant, call: arguments.Arguments) -> replies.Tools:
    """Definitions of the tools with which a model searches and reads its memory."""
    return replies.Tools(MemoryTools.definitions)


@router.post("/run_tool")
async def run_tool(memory: Tenant, call: arguments.RunTool) -> replies.ToolResult:
    """The result of a model's call to one of those tools. A mistake gives text that tells it what to send."""
    bound = memory.tools(
        call.session_id, user_id=call.user_id, recall_from=call.recall_from, max_tokens=call.max_tokens
    )
    return replies.ToolResult(await bound.run(call.name, call.arguments))


@router.post("/pin")
async def pin(memory: Tenant, call: arguments.Pin) -> replies.Pinned:
    """Have every context carry this text word for word. The same name replaces."""
    return replies.Pinned(await memory.pin(**vars(call)))


@router.post("/unpin")
async def unpin(memory: Tenant, call: arguments.Unpin) -> replies.Removed:
    """Remove a pin, and say whether there was one."""
    return replies.Removed(await memory.unpin(**vars(call)))


@router.post("/pins")
async def pins(memory: Tenant, call: arguments.OnSession) -> replies.Pins:
    """The session's pins. The system messages that opened it have the name "system"."""
    return replies.Pins(await memory.pins(**vars(call)))


@router.post("/configure")
async def configure(memory: Tenant, call: arguments.Configure) -> replies.Done:
    """Fix the session's policy, whatever policy later appends bring."""
    await memory.configure(call.session_id, Policy(**vars(call.policy)), user_id=call.user_id)
    return replies.Done()


@router.post("/notes")
async def notes(memory: Tenant, call: arguments.Notes) -> replies.NoteList:
    """The notes of a session, or of a user."""
    return replies.NoteList(await memory.notes(**vars(call)))


@router.post("/add_note")
async def add_note(memory: Tenant, call: arguments.AddNote) -> Note:
    """Add a note to a session's record, or to a user's. It is never condensed."""
    return await memory.add_note(**vars(call))


@router.post("/remove_note")
async def remove_note(memory: Tenant, call: arguments.RemoveNote) -> replies.Removed:
    """Remove a note and any copies of it, and say whether there was one."""
    return replies.Removed(await memory.remove_note(**vars(call)))


@router.post("/rewind")
async def rewind(memory: Tenant, call: arguments.Rewind) -> replies.Done:
    """Erase a message and all after it."""
    await memory.rewind(**vars(call))
    return replies.Done()


@router.post("/delete_messages")
async def delete_messages(memory: Tenant, call: arguments.DeleteMessages) -> replies.Done:
    """Erase single messages, with the notes that they may have gone into."""
    await memory.delete_messages(**vars(call))
    return replies.Done()


@router.post("/delete")
async def delete(memory: Tenant, call: arguments.OnSession) -> replies.Done:
    """Erase a session, and what its owner's notes drew from it."""
    await memory.delete(**vars(call))
    return replies.Done()


@router.post("/delete_user")
async def delete_user(memory: Tenant, call: arguments.DeleteUser) -> replies.Done:
    """Erase a user's notes and all of their sessions."""
    await memory.delete_user(**vars(call))
    return replies.Done()
