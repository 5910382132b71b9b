"""The commands that run until they are stopped: `worker`, `serve` and `dev`."""

import asyncio

from memory_settings import Settings
from memory_worker import logs
from memory_worker.cli.connect import find_urls, load_settings
from memory_worker.cli.output import print_table, say
from memory_worker.embedding import open_embedder
from memory_worker.local import data_dir, dev_servers
from memory_worker.local.ports import first_free


def worker() -> None:
    from memory_worker.cli.service import work_until_signal

    settings = _logged_settings()
    asyncio.run(work_until_signal(settings, *find_urls(settings)))


def serve(host: str | None, port: int | None) -> None:
    from memory_worker import http

    async def run(settings: Settings) -> None:
        async with open_embedder(settings) as embedder:
            await http.serve(settings, *find_urls(settings), embedder, host=host, port=port)

    asyncio.run(run(_logged_settings()))


def dev(redis_port: int | None, mongo_port: int | None, port: int | None) -> None:
    settings = _logged_settings()
    if port is None and "http_port" not in settings.model_fields_set:
        port = first_free(range(settings.http_port, settings.http_port + 100))
    if settings.redis_url or settings.mongo_url:
        say("Note: other commands use MEMORY_REDIS_URL and MEMORY_MONGO_URL while they are set, not `dev`.")
    with dev_servers(redis_port=redis_port, mongo_port=mongo_port) as (redis, mongo):
        asyncio.run(_work_and_serve(settings, redis.url, mongo.url, port))
    say(f"Stopped. The data stays in {data_dir()}.")


async def _work_and_serve(settings: Settings, redis_url: str, mongo_url: str, port: int | None) -> None:
    from memory_worker.cli.service import work_until_signal
    from memory_worker.http import open_server

    async with (
        open_embedder(settings) as embedder,
        open_server(settings, redis_url, mongo_url, embedder, port=port) as url,
    ):
        print_table(
            [
                ("Redis", redis_url),
                ("MongoDB", mongo_url),
                ("Inspector", f"{url}/"),
                ("HTTP API", f"{url}/v1"),
                ("Summarizer", settings.llm_model or "extractive (set MEMORY_LLM_MODEL to use a model)"),
                ("Data", data_dir()),
            ]
        )
        print("\nReady. Other memory-store commands find these without flags. Ctrl-C stops.", flush=True)
        await work_until_signal(settings, redis_url, mongo_url)


def _logged_settings() -> Settings:
    settings = load_settings()
    logs.configure(settings)
    return settings
