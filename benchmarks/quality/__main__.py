"""Measure the quality of contexts on public data, on temporary servers. Prints Markdown tables."""

import argparse
import asyncio
import os
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import get_args

from benchmarks.quality import cost, gateway, next_session, notes, retention
from benchmarks.quality.note_data import NoteData, Part
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, exit_on_signals

_FOLDERS = {
    "retention": ["tau-bench"],
    "cost": ["locomo", "tau-bench"],
    "gateway": ["locomo", "kdconv"],
    "recall": ["beam", "locomo", "kdconv"],
    "next-session": ["longmemeval", "prefeval"],
    "notes": ["prefeval", "msc", "beam", "tau-bench", "xpersona", "tasks", "longmemeval"],
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder with a subfolder for each data set")
    add("--measure", nargs="+", choices=_FOLDERS, default=list(_FOLDERS), help="by default, all")
    add("--limit", type=int, help="only so many runs, conversations or users; recall takes all")
    add(
        "--part",
        choices=get_args(Part),
        default="all",
        help="the part of the data that the note measures use",
    )
    add("--sample", type=Path, help="write 150 of the users' notes, drawn at random, to this file")
    add("--embedded", nargs="*", default=["BEAM", "LoCoMo"], help="the sets that recall also embeds")
    add("--model", help="summarize with this LLM; its key is MEMORY_LLM_API_KEY, or else OPENAI_API_KEY")
    add("--base-url", help="the OpenAI-compatible endpoint that has the model")
    given = parser.parse_args()
    if given.base_url and not given.model:
        parser.error("--base-url needs --model")
    if given.limit is not None and given.limit < 1:
        parser.error("--limit must be 1 or more")
    for folder in (given.data / name for measure in given.measure for name in _FOLDERS[measure]):
        if not any(folder.rglob("*.json")):
            parser.error(f"no JSON files in {folder}")
    return given


def main() -> None:
    given = _arguments()
    data, sample = given.data.resolve(), given.sample and given.sample.resolve()
    # Only --model may cause LLM calls: not a setting in the environment, nor in this folder's .env.
    for name in ("MEMORY_LLM_MODEL", "MEMORY_LLM_BASE_URL"):
        os.environ.pop(name, None)
    llm = {"MEMORY_LLM_MODEL": given.model or "", "MEMORY_LLM_BASE_URL": given.base_url or ""}
    print(f"Summarizer: {given.model or 'extractive'}", flush=True)
    with (
        exit_on_signals(),
        tempfile.TemporaryDirectory(prefix="memory-quality-") as folder,
        chdir(folder),
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
    ):
        for number, measure in enumerate(given.measure):
            # Databases of its own, or recall's workers would embed what the other measures have stored.
            urls = f"{redis.url}/{number}", f"{mongo.url}/{measure}"
            if measure == "recall":
                from benchmarks.quality import recall

                table = asyncio.run(recall.run(data, *urls, given.embedded))
            elif measure == "next-session":
                with WorkerProcess(*urls, llm):
                    table = asyncio.run(next_session.run(data, *urls, given.limit))
            elif measure == "notes":
                with WorkerProcess(*urls, llm):
                    table = asyncio.run(notes.run(NoteData(data, given.part, given.limit), *urls, sample))
            elif measure == "gateway":
                with WorkerProcess(*urls, llm):
                    table = asyncio.run(gateway.run(data, *urls, given.limit))
            elif measure == "cost":
                table = asyncio.run(cost.run(data, *urls, given.limit, llm))
            else:
                with WorkerProcess(*urls, llm):
                    table = asyncio.run(retention.run(data, *urls, given.limit))
            print(f"\n{table}", flush=True)


if __name__ == "__main__":
    main()
