"""Choosing the conversation, and running the processes around its replay."""

import asyncio
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import SecretStr

from memory_settings.summarizing import Summarizing
from memory_worker.cli.connect import load_settings
from memory_worker.cli.demo import view
from memory_worker.cli.demo.replay import budget_for, replay
from memory_worker.cli.errors import CommandError
from memory_worker.cli.output import print_json, say
from memory_worker.cli.transfer.importing import read_file
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, exit_on_signals

_SAMPLE = Path(__file__).with_name("sample.json")


def run(file: Path | None, max_tokens: int | None, llm: bool, as_json: bool) -> None:
    env = _model_settings() if llm else {}
    conversations = [each.conversation for each in read_file(file or _SAMPLE, "demo", None, None)]
    chosen = max(conversations, key=lambda each: len(each.entries))
    if not chosen.entries:
        raise CommandError(f"{file} holds no messages")
    source = "a sample support chat" if file is None else file.name
    if len(conversations) > 1:
        source += f", {chosen.place} (the longest of {len(conversations):,})"

    say("Starting Redis, MongoDB and two workers, for this run only ...")
    with _temporary_service(env) as urls:
        budget = max_tokens or budget_for(chosen.entries)
        if as_json:
            print_json(asyncio.run(replay(urls, chosen.entries, budget, lambda step: None)))
            return
        view.print_opening(source, len(chosen.entries), budget, env.get("MEMORY_LLM_MODEL"))
        result = asyncio.run(replay(urls, chosen.entries, budget, lambda step: view.print_step(step, budget)))
    view.print_result(result)


def _model_settings() -> dict[str, str]:
    settings = load_settings()
    if not settings.llm_model:
        raise CommandError("--llm needs MEMORY_LLM_MODEL, and MEMORY_LLM_API_KEY or MEMORY_LLM_BASE_URL.")
    given = settings.model_dump(include=set(Summarizing.model_fields), exclude_defaults=True)
    return {f"MEMORY_{name.upper()}": _as_variable(value) for name, value in given.items()}


def _as_variable(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def _temporary_service(env: dict[str, str]) -> Iterator[tuple[str, str]]:
    with exit_on_signals(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memory-store-demo-")))
        redis, mongo = RedisServer(folder / "redis"), MongoServer(folder / "mongo")
        # Isolated, so that a model or an embedder in the user's settings is never called by surprise.
        workers = [WorkerProcess(redis.url, mongo.url, env, folder / f"{n}.log", folder) for n in (1, 2)]
        for service in (mongo, redis, *workers):
            stack.callback(service.kill)  # nothing here is worth a clean shutdown
            service.start(wait=False)
        for service in (mongo, redis, *workers):
            service.wait_until_ready()
        yield redis.url, mongo.url
