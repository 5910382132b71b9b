"""Measure calls and jobs at two sizes, by commands, documents and CPU time. Prints Markdown."""

import argparse
import asyncio
import pkgutil
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from benchmarks.costs import cases
from benchmarks.costs.bench import HEADER, open_bench
from memory_worker.local import MongoServer, RedisServer, exit_on_signals


async def run(urls: tuple[str, str], names: list[str], quick: bool) -> None:
    print(HEADER, flush=True)
    async with open_bench(urls, quick) as bench:
        for name in names:
            await import_module(f"{cases.__name__}.{name}").run(bench)
            bench.empty()


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.costs", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="run only these cases")
    parser.add_argument("--quick", action="store_true", help="a tenth of each size")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    with (
        exit_on_signals(),
        TemporaryDirectory(prefix="memory-costs-") as folder,
        chdir(folder),
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
    ):
        asyncio.run(run((redis.url, mongo.url), options.only, options.quick))


if __name__ == "__main__":
    main()
