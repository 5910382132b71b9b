"""The commands that run until they are stopped: `worker`, `serve` and `dev`."""

import asyncio
import gc
import signal
from collections.abc import Callable

from memory_settings import Settings
from memory_worker.cli.connect import find_urls, load_settings
from memory_worker.cli.output import print_table, say
from memory_worker.embedding import open_embedder
from memory_worker.local.servers import data_dir, dev_servers, first_free
from memory_worker.runtime import logs
from memory_worker.startup import open_worker


async def work(burst: bool = False) -> None:
    settings = _logged_settings()
    await _work_until_signal(settings, *find_urls(settings), burst)


async def serve(host: str | None, port: int | None) -> None:
    from memory_worker.http.server import open_server  # a worker needn't load FastAPI

    settings, stop = _logged_settings(), asyncio.Event()
    async with open_embedder(settings) as embedder:
        _on_signals(stop.set)
        async with open_server(settings, *find_urls(settings), embedder, host=host, port=port):
            await stop.wait()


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
    from memory_worker.http.server import open_server

    async with (
        open_embedder(settings) as embedder,
        open_server(settings, redis_url, mongo_url, embedder, port=port) as url,
    ):
        rows = [
            ("Redis", redis_url),
            ("MongoDB", mongo_url),
            ("Inspector", f"{url}/"),
            ("HTTP API", f"{url}/v1"),
            ("Summarizer", settings.llm_model or "extractive (set MEMORY_LLM_MODEL to use a model)"),
            ("Data", data_dir()),
        ]
        print_table(rows)
        print("\nReady. Other memory-store commands find these without flags. Ctrl-C stops.", flush=True)
        await _work_until_signal(settings, redis_url, mongo_url)


def _logged_settings() -> Settings:
    settings = load_settings()
    logs.configure(settings)
    return settings


def _on_signals(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)


async def _work_until_signal(settings: Settings, redis_url: str, mongo_url: str, burst: bool = False) -> None:
    async with open_worker(settings, redis_url, mongo_url) as worker:
        _on_signals(worker.stop)
        # Archiving allocates many objects and few cycles. With the default thresholds, the garbage
        # collector would scan every imported module again for each batch.
        gc.freeze()
        gc.set_threshold(50_000)
        await worker.run(burst=burst)
