"""The `memory-store` command."""

import asyncio

import typer

from memory_settings import Settings
from memory_worker import logs
from memory_worker.local import find_dev

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Conversation memory for LLM backends."""


@app.command()
def worker() -> None:
    """Archive, summarize and index. Run as many as you like."""
    from memory_worker.cli.service import work_until_signal

    settings = Settings()
    urls = (
        (settings.redis_url, settings.mongo_url) if settings.redis_url and settings.mongo_url else find_dev()
    )
    if urls is None:
        raise SystemExit("Set MEMORY_REDIS_URL and MEMORY_MONGO_URL, or start `memory-store dev`.")
    logs.configure(settings)
    asyncio.run(work_until_signal(settings, *urls))
