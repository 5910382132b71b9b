"""`memory-store export`: the records, as JSON Lines or as one array."""

import sys

from memory_worker.cli.connect import open_memory
from memory_worker.cli.output import json_line, say


async def run(session_ids: list[str], user: str | None, namespace: str | None, as_array: bool) -> None:
    out, count = sys.stdout.buffer, 0
    async with open_memory(namespace) as memory:
        async for record in memory.export(session_ids=session_ids or None, user_id=user):
            if as_array:
                out.write(b"," if count else b"[")
            out.write(json_line(record))
            count += 1
    if as_array:
        out.write(b"]\n" if count else b"[]\n")
    if not count:
        whose = "" if user is None else f" about the user {user!r}"
        say(f"The namespace {memory.namespace!r} holds nothing{whose}.")
