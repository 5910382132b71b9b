"""What a case is given: empty servers, a client, the workers' jobs and the meter."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import astuple, dataclass
from typing import Any

import pymongo
import redis
from pymongo.database import Database

from memory_store.service import ServiceMemory
from memory_worker.jobs.base import Services
from tests.support.costs import Cost, metered, open_services

HEADER = (
    "| What | Size | Redis commands | MongoDB commands | Documents | Index keys | CPU, ms | Time, ms |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|"
)


@dataclass
class Bench:
    urls: tuple[str, str]
    raw_redis: redis.Redis
    raw_mongo: Database[dict[str, Any]]
    quick: bool

    def sizes(self, *full: int) -> list[int]:
        """These sizes, or a tenth of each in a quick run."""
        return [max(size // 10, 1) if self.quick else size for size in full]

    def memory(self, **options: Any) -> ServiceMemory:
        return ServiceMemory(*self.urls, **options)

    def services(self, **settings: Any) -> AbstractAsyncContextManager[Services]:
        """For `tests.support.costs.run_due`, which runs jobs in this process."""
        return open_services(self.urls, **settings)

    @contextmanager
    def row(self, what: str, size: int, repeats: int = 1) -> Iterator[Cost]:
        """Print the cost of the block, for each of its `repeats`."""
        with metered(self.raw_redis, self.raw_mongo, repeats) as cost:
            yield cost
        self.print(what, size, cost)

    def print(self, what: str, size: int, *costs: Cost) -> None:
        """One row, with the mean of these costs."""
        means = [sum(column) / len(costs) for column in zip(*map(astuple, costs), strict=True)]
        cells = (f"{mean:,.0f}" if mean >= 100 else f"{mean:.1f}".removesuffix(".0") for mean in means)
        print(f"| {what} | {size:,} | {' | '.join(cells)} |", flush=True)

    def empty(self) -> None:
        """Remove all data. The indexes stay."""
        self.raw_redis.flushall()
        for name in self.raw_mongo.list_collection_names():
            self.raw_mongo[name].delete_many({})


@asynccontextmanager
async def open_bench(urls: tuple[str, str], quick: bool) -> AsyncIterator[Bench]:
    with redis.Redis.from_url(urls[0]) as raw_redis, pymongo.MongoClient(urls[1]) as client:
        yield Bench(urls, raw_redis, client.get_default_database("memory_store"), quick)
