"""`arq memory_worker.WorkerSettings`.

The arq worker that this command makes would exit at the first error of Redis. So its `on_startup` runs
the whole of `memory-store worker`, which runs these same jobs in an arq loop that it can restart.
"""

from typing import Any

import click

from memory_worker import logs
from memory_worker.cli.connect import find_urls, load_settings
from memory_worker.cli.errors import reported
from memory_worker.cli.service import work_until_signal
from memory_worker.jobs.runner import Pool, arq_jobs


class _Unconnected(Pool):
    """Without a pool of ours, arq would connect to a Redis on localhost."""

    async def execute_command(self, *args: Any, **options: Any) -> None:
        pass


def worker_settings() -> type:
    command = click.get_current_context(silent=True)
    flags = command.params if command and command.command.name == "arq" else {}
    if flags.get("watch"):
        raise click.UsageError("--watch is not supported by this worker")
    if flags.get("check"):  # arq's own check can't use our URLs, and knows nothing of MongoDB
        from memory_worker.cli.app import app

        app(["status"], prog_name="memory-store")

    async def work(ctx: dict[Any, Any]) -> None:
        with reported():
            settings = load_settings()
            logs.configure(settings)
            await work_until_signal(settings, *find_urls(settings), burst=bool(flags.get("burst")))
        raise SystemExit(0)

    options = {"on_startup": work, "redis_pool": _Unconnected(), "handle_signals": False}
    return type("WorkerSettings", (), arq_jobs() | options)
