"""`python -m benchmarks.chaos`: exits with 1 if any rule is broken, and then keeps the logs."""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.chaos.checker import check
from benchmarks.chaos.plan import SHORT, Plan
from benchmarks.chaos.plants import PLANTS
from benchmarks.chaos.report import report
from benchmarks.chaos.run import run
from memory_worker.local import exit_on_signals


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.chaos", description="See docs/internals/chaos.md."
    )
    parser.add_argument("--seed", type=int, default=1, help="fixes the messages and the schedule of faults")
    parser.add_argument("--short", action="store_true", help="a run of about a minute")
    parser.add_argument("--cluster", action="store_true", help="on a Redis Cluster")
    parser.add_argument("--plant", action="append", default=[], choices=PLANTS, help="a bug for it to find")
    options = parser.parse_args()
    size = SHORT if options.short else Plan()
    plan = replace(size, seed=options.seed, cluster=options.cluster, plants=tuple(options.plant))

    folder, started = Path(tempfile.mkdtemp(prefix="memory-chaos-")), time.monotonic()
    print(f"Running in {folder}, which is removed if the run passes.", file=sys.stderr)
    try:
        with exit_on_signals():
            evidence = run(plan, folder)
        violations = check(evidence)
    except KeyboardInterrupt:
        return 130
    print(report(plan, evidence, violations, time.monotonic() - started))
    if not violations:
        shutil.rmtree(folder)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
