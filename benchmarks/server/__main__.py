"""Measure the HTTP server's memory under load, on stores of its own."""

import argparse
import asyncio

from benchmarks.server import memory
from benchmarks.speed.rig import open_rig
from memory_worker.local import exit_on_signals


async def run(options: argparse.Namespace) -> str:
    async with open_rig(quick=False) as rig:
        return await memory.measure(rig, options.minutes, options.connections)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.server", description=__doc__)
    parser.add_argument("--connections", type=int, default=8)
    parser.add_argument("--minutes", type=float, default=10, help="of load")
    options = parser.parse_args()
    if options.minutes <= 0 or not 0 < options.connections <= 1000:
        parser.error("--minutes must be above 0, and --connections from 1 to 1000")
    with exit_on_signals():
        print(asyncio.run(run(options)))


main()
