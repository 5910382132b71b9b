"""The arguments and the help of the commands that show what is stored. `show` does their work."""

import asyncio
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from memory_worker.cli.options import AnySession, Json, Namespace, SessionId, id_option

_Agent = Annotated[str | None, Option(metavar="ID", help="With --user: also what only this agent knows.")]
_Limit = Annotated[int | None, Option(min=1, metavar="N", help="At most this many. By default, all.")]


def _day(text: str) -> Any:
    return Option(formats=["%Y-%m-%d"], metavar="DAY", help=text)


class _Scope(StrEnum):
    SESSION = "session"
    USER = "user"


def context(
    session_id: SessionId,
    query: Annotated[str | None, Option(metavar="TEXT", help="Recall old messages for this.")] = None,
    recall_tokens: Annotated[int | None, Option(min=0, metavar="N", help="Room for them.")] = None,
    recall_from: Annotated[_Scope, Option(help="This session, or all of its owner's.")] = _Scope.USER,
    max_tokens: Annotated[int | None, Option(min=1, metavar="N", help="Lower the budget.")] = None,
    instructions: Annotated[str | None, Option(metavar="TEXT", help="In place of the stored ones.")] = None,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Show what the model would be sent."""
    from memory_worker.cli import show

    recall = {"query": query, "recall_tokens": recall_tokens, "recall_from": recall_from.value}
    options = {"max_tokens": max_tokens, "instructions": instructions, **recall}
    asyncio.run(show.context(session_id, namespace, as_json, **options))


def search(
    query: Annotated[str, Argument(metavar="QUERY", help="Words, an identifier or a question.")],
    session: Annotated[str | None, id_option("Search this session.")] = None,
    user: Annotated[str | None, id_option("Search all of this user's sessions.")] = None,
    agent: _Agent = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="At most this many.")] = 10,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Find messages in a session, or in all of a user's."""
    _one_of(session, user, "--session")
    from memory_worker.cli import show

    asyncio.run(show.search(query, session, user, agent, limit, namespace, as_json))


def sessions(
    user: Annotated[str | None, id_option("Only this user's.")] = None,
    agent: Annotated[str | None, id_option("Only those that this agent has now.")] = None,
    speaker: Annotated[str | None, id_option("Only the groups that this user has spoken in.")] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="""Only with this metadata, such as status=open or 'id="42"'."""),
    ] = None,
    mentions: Annotated[str | None, id_option("Only with a message that has this exact id.")] = None,
    order: Annotated[Literal["created", "active"], Option(help="By creation or by last append.")] = "created",
    limit: _Limit = None,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """List sessions, the newest first."""
    from memory_worker.cli import show

    filters = {"user_id": user, "agent_id": agent, "speaker_id": speaker, "mentions": mentions}
    asyncio.run(show.sessions(where or [], limit, namespace, as_json, order=order, **filters))


def users(limit: _Limit = None, namespace: Namespace = None, as_json: Json = False) -> None:
    """List the users who have a session or a note."""
    from memory_worker.cli import show

    asyncio.run(show.users(limit, namespace, as_json))


def usage(
    since: Annotated[datetime | None, _day("The first day, such as 2026-03-01.")] = None,
    until: Annotated[datetime | None, _day("The last day.")] = None,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Show messages and LLM tokens by day, in UTC."""
    from memory_worker.cli import show

    first, last = (each.date() if each else None for each in (since, until))
    asyncio.run(show.usage(first, last, namespace, as_json))


def history(
    session_id: SessionId,
    limit: _Limit = None,
    newest_first: Annotated[bool, Option("--newest-first", help="Start at the end.")] = False,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Show a session's messages."""
    from memory_worker.cli import show

    asyncio.run(show.history(session_id, limit, newest_first, namespace, as_json))


def notes(
    session_id: AnySession = None,
    user: Annotated[str | None, id_option("The notes that this user's sessions share.")] = None,
    agent: _Agent = None,
    with_history: Annotated[bool, Option("--history", help="Notes that have ended too.")] = False,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Show the notes of a session or of a user."""
    _one_of(session_id, user)
    from memory_worker.cli import show

    asyncio.run(show.notes(session_id, user, agent, with_history, namespace, as_json))


def stats(session_id: SessionId, namespace: Namespace = None, as_json: Json = False) -> None:
    """Show a session's sizes, costs and last error."""
    from memory_worker.cli import show

    asyncio.run(show.stats(session_id, namespace, as_json))


def _one_of(session_id: str | None, user: str | None, name: str = "a session") -> None:
    if (session_id is None) == (user is None):
        raise BadParameter(f"give either {name} or --user")


ALL = (context, search, sessions, users, usage, history, notes, stats)
