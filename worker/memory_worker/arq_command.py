"""`arq memory_worker.WorkerSettings`, which is another way to start `memory-store worker`."""

from typing import Any

import click

from memory_worker.cli.app import app
from memory_worker.cli.errors import reported
from memory_worker.cli.long_running import work
from memory_worker.jobs.registry import PERIODIC_JOBS
from memory_worker.runtime.arq_bridge import command_settings


def worker_settings() -> type:
    """The class that arq's command looks for.

    The arq worker that this command makes would exit at the first error of Redis. So its `on_startup` runs
    the whole of `memory-store worker`, which runs these same jobs in an arq loop that it can restart.
    """
    command = click.get_current_context(silent=True)
    flags = command.params if command and command.command.name == "arq" else {}
    if flags.get("watch"):
        raise click.UsageError("--watch is not supported by this worker")
    if flags.get("check"):  # arq's own check can't use our URLs, and knows nothing of MongoDB
        app(["status"], prog_name="memory-store")

    async def on_startup(ctx: dict[Any, Any]) -> None:
        with reported():
            await work(burst=bool(flags.get("burst")))
        raise SystemExit(0)

    return command_settings(PERIODIC_JOBS, on_startup)
