"""`memory-store import --dry-run`: what a file would give. The stores are not asked."""

from collections.abc import Iterable
from typing import Any

from memory_worker.cli.output import counted, print_json, print_table
from memory_worker.transfer.incoming import Incoming


def preview(incoming: Iterable[Incoming], as_json: bool) -> None:
    sessions = [_summary(each) for each in incoming if each.session_id is not None]
    total = sum(each["messages"] for each in sessions)
    if as_json:
        print_json({"messages": total, "sessions": sessions})
        return
    rows = [list(each.values()) for each in sessions]
    print_table(rows, ("SESSION", "OWNER", "MESSAGES", "UNDATED", "FIRST", "LAST"))
    print(
        f"The file holds {counted(total, 'message')} in {counted(len(rows), 'session')}. Nothing was stored."
    )


def _summary(incoming: Incoming) -> dict[str, Any]:
    entries = incoming.conversation.entries
    times = [entry.at for entry in entries if entry.at]
    return {
        "session_id": incoming.session_id,
        "user_id": incoming.user_id,
        "messages": len(entries),
        "undated": len(entries) - len(times),
        "first": min(times, default=None),
        "last": max(times, default=None),
    }
