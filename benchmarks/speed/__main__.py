"""Run the speed benchmark on servers of its own. The machine should be doing nothing else."""

import argparse
import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.server import cpu
from benchmarks.speed import calls, gateway, report, versus, workers
from benchmarks.speed.report import ms
from benchmarks.speed.rig import Rig, median, open_rig, p99, progress
from memory_worker.local import exit_on_signals


async def requests(rig: Rig, python: Path, out: Path) -> list[str]:
    async with versus.open_peers(rig, python) as peers:
        progress("Calls, beside the floor and the peers ...")
        samples = await calls.measure(rig, peers.take_turn) | peers.samples
        await rig.empty()
        progress("A slow model, long messages and concurrent writers ...")
        conduct = await versus.conduct(rig, peers)
    progress("A busy worker, a large budget and HTTP ...")
    others = [
        await measure(rig)
        for measure in (calls.measure_beside_worker, calls.measure_large, calls.measure_http)
    ]
    report.plot(samples, out / "speed.png")
    return [report.versus(samples, conduct), report.calls(samples, *others)]


async def alone(rig: Rig) -> list[str]:
    """The calls without the peers, whose environment takes minutes to install."""
    samples = await calls.measure(rig, lambda _: asyncio.sleep(0))
    others = [
        await each(rig) for each in (calls.measure_beside_worker, calls.measure_large, calls.measure_http)
    ]
    return [report.calls(samples, *others)]


async def worker_rows(rig: Rig) -> AsyncIterator[tuple[str, str]]:
    delays = await workers.journal_delays(rig)
    yield "Append to journaled, idle system", f"median {ms(median(delays))}, p99 {ms(p99(delays))}"
    restores = await workers.restores(rig)
    yield "Restoring an expired session", ms(median(restores["usual"]))
    yield "The same at 100 times the history", ms(median(restores["long"]))
    for sessions, share in (await workers.idle_shares(rig)).items():
        yield f"An idle worker, {sessions:,} in Redis", f"{share:.1%} of a core"
    for messages, size in (await workers.resident_bytes(rig)).items():
        yield f"A worker's memory after {messages:,} messages", f"{size / 2**20:.0f} MiB"


async def run(options: argparse.Namespace, python: Path | None) -> str:
    async with open_rig(options.quick) as rig:
        tables = await requests(rig, python, options.out) if python else []
        if options.only == "calls":
            tables += await alone(rig)
        if options.only in (None, "cluster"):
            await rig.empty()
            tables.append(report.cluster(await calls.measure_cluster(rig)))
        if options.only in (None, "formats"):
            await rig.empty()
            tables.append(report.formats(await calls.measure_formats(rig)))
        if options.only in (None, "http"):
            progress("The HTTP server's CPU ...")
            await rig.empty()
            tables.append(await cpu.measure(rig))
        if options.only in (None, "gateway"):
            await rig.empty()
            tables.append(await gateway.measure(rig))
        if options.only in (None, "workers", "archiving"):
            progress("Workers ...")
            tables.append(report.archiving({n * 2: await workers.archive_rates(rig, n) for n in (1, 10, 25)}))
        if options.only in (None, "workers"):
            tables.append(report.table(("Measure", "Result"), [row async for row in worker_rows(rig)]))
    return "\n\n".join(tables) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="for speed.md and speed.png")
    parser.add_argument("--peers", type=Path, default=Path("build/peers"), help="the peers' environment")
    parser.add_argument(
        "--only",
        choices=["requests", "calls", "cluster", "formats", "http", "gateway", "workers", "archiving"],
        help="only requests has peers",
    )
    parser.add_argument("--quick", action="store_true", help="a tenth of the samples")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    python = versus.install(options.peers.absolute()) if options.only in (None, "requests") else None
    with exit_on_signals():
        text = asyncio.run(run(options, python))
    (options.out / "speed.md").write_text(text, encoding="utf-8")
    print(text)


main()
