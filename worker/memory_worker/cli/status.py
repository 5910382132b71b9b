"""`memory-store status`: the stores, the workers and the backlog."""

import asyncio
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memory_worker.cli.options import Json
from memory_worker.cli.output import counted, one_line, print_json, print_table

if TYPE_CHECKING:
    from memory_worker.runtime.fleet import QueueLoad

_MaxWait = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long work may wait, or go on failing.")
]


def status(max_wait: _MaxWait = 60, as_json: Json = False) -> None:
    """Show the stores, the workers and the backlog. Exits with 1 if there is a problem."""
    report = asyncio.run(_report(max_wait))
    (print_json if as_json else _print)(report)
    raise typer.Exit(0 if report["ok"] else 1)


async def _report(max_wait: float) -> dict[str, Any]:
    from memory_store.storage.stores import Stores
    from memory_worker.cli.connect import find_urls, load_settings
    from memory_worker.runtime.fallbacks import recent_fallbacks
    from memory_worker.runtime.health import check, redis_problems, redis_risks

    urls = find_urls(load_settings())
    stores = Stores(*urls)
    try:
        health = await check(stores)
        risks = await redis_risks(stores) if health.queue_stats else {}
        of_redis = await redis_problems(stores) if health.queue_stats else []
        fallbacks = await recent_fallbacks(stores) if health.queue_stats else None
    finally:
        await stores.close()
    problems, queue_stats = of_redis + health.problems(max_wait), health.queue_stats
    warnings = [risk for risk in risks.values() if risk not in problems]
    return {
        "ok": not problems,
        "problems": problems,
        "warnings": [*warnings, *([fallbacks.warning] if fallbacks else [])],
        "fallbacks": fallbacks and fallbacks._asdict(),
        "stores": {
            name: {"address": _address(url), "up": error is None}
            for (name, error), url in zip(health.errors.items(), urls, strict=True)
        },
        "workers": queue_stats and queue_stats.workers,
        "backlog": queue_stats
        and {"messages": queue_stats.backlog_messages, "bytes": queue_stats.backlog_bytes},
        "queues": queue_stats and {queue: _queue(load) for queue, load in queue_stats.queues.items()},
    }


def _address(url: str) -> str:
    """The URL without its login, and without its options, which can hold passwords too."""
    return re.sub(r"://[^?]*@", "://", url).partition("?")[0]


def _queue(load: "QueueLoad") -> dict[str, object]:
    return {
        "due": load.due,
        "oldest_due_seconds": load.oldest_due,
        "running": load.running,
        "failing": load.failing,
        "error": load.longest_failure and load.longest_failure.cause,
    }


def _print(report: dict[str, Any]) -> None:
    rows = [
        (name, f"{'up' if store['up'] else 'DOWN'}, {store['address']}")
        for name, store in report["stores"].items()
    ]
    if backlog := report["backlog"]:
        rows.append(("workers", ", ".join(report["workers"]) or "none"))
        rows.append(
            ("backlog", f"{counted(backlog['messages'], 'message')}, {counted(backlog['bytes'], 'byte')}")
        )
    print_table(rows)
    if queues := report["queues"]:
        print()
        print_table(
            (
                (name, q["due"], f"{q['oldest_due_seconds']:,.1f} s", q["running"], q["failing"], q["error"])
                for name, q in queues.items()
            ),
            ("queue", "due", "oldest", "running", "failing", "error"),
        )
    print()
    for kind in ("warning", "problem"):
        for text in report[f"{kind}s"]:
            print(f"{kind}: {one_line(text)}")
    if report["ok"]:
        print("ok")
