"""`memory-store delete`: it says what it would erase, and asks."""

import asyncio
import sys
from functools import partial

import typer

from memory_worker.cli.connect import open_memory
from memory_worker.cli.errors import CommandError
from memory_worker.cli.output import counted, print_json
from memory_worker.lookup import every


def run(session_id: str | None, user: str | None, yes: bool, namespace: str | None, as_json: bool) -> None:
    """With neither a session nor a user, it erases the namespace."""
    if not (yes or sys.stdin.isatty()):
        raise CommandError("there is no terminal to confirm on; pass --yes to erase without asking.")
    what, size = asyncio.run(_describe(session_id, user, namespace))
    # Asked between two event loops: inside one, Ctrl-C would not interrupt the prompt.
    if not (yes or typer.confirm(f"Erase {what}? This can't be undone.", err=True)):
        raise CommandError("nothing was erased")
    asyncio.run(_erase(session_id, user, namespace))
    if as_json:
        print_json({"session_id": session_id, "user_id": user, **size})
    else:
        print(f"Erased {what}.")


async def _describe(
    session_id: str | None, user: str | None, namespace: str | None
) -> tuple[str, dict[str, int]]:
    async with open_memory(namespace) as memory:
        if session_id is None:
            counts = [info.messages async for info in every(partial(memory.sessions, user_id=user))]
            whose = f"the user {user!r}, with their notes"
            if user is None:
                whose = (
                    f"everything, with {counted(len([each async for each in every(memory.users)]), 'user')}"
                )
            what = f"{whose}, {counted(len(counts), 'session')} and"
        elif cause := await memory.why_missing(session_id):
            raise CommandError(cause)
        else:
            counts = [(await memory.stats(session_id)).messages]
            what = f"the session {session_id!r}, with"
        what += f" {counted(sum(counts), 'message')}, from the namespace {memory.namespace!r}"
        return what, {"sessions": len(counts), "messages": sum(counts)}


async def _erase(session_id: str | None, user: str | None, namespace: str | None) -> None:
    async with open_memory(namespace) as memory:
        if session_id is not None:
            await memory.delete(session_id)
        elif user is not None:
            await memory.delete_user(user)
        else:
            await memory.delete_namespace()
