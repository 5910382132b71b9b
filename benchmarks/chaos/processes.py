"""Writers and workers as child processes. Run as a module, this is their entry point."""

import asyncio
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.chaos.plan import Plan
from benchmarks.chaos.plants import plant
from memory_worker.local.process import Child, Service

_ROOT = Path(__file__).parents[2]


class Process(Service):
    """A "writer" or a "worker", whose settings are `settings` and none of the developer's."""

    def __init__(self, role, number, folder, plan, **settings):
        super().__init__(folder / f"{role}-{number}.log")
        self.name = f"{role} {number}"
        self._arguments = [role, str(number), str(folder), json.dumps(asdict(plan))]
        self._settings = {f"MEMORY_{name.upper()}": str(value) for name, value in settings.items()}

    def _spawn(self, output):
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("MEMORY_", "OPENAI_"))
        }
        path = os.pathsep.join(filter(None, [str(_ROOT), env.get("PYTHONPATH")]))
        env |= {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1", "no_proxy": "*", **self._settings}
        return Child(
            [sys.executable, "-P", "-m", "benchmarks.chaos.processes", *self._arguments],
            stdout=output,
            env=env,
        )

    def _is_ready(self):
        return "_started" in self.output()


def _main(role, number, folder, plan):
    os.chdir(folder)  # away from any .env
    plan = Plan(**json.loads(plan))
    plant(plan.plants, role)
    if role == "writer":
        from benchmarks.chaos.writer import Writer

        print("writer_started")
        urls = os.environ["MEMORY_REDIS_URL"], os.environ["MEMORY_MONGO_URL"]
        asyncio.run(Writer(plan, int(number), Path(folder)).run(*urls))
    else:
        from memory_worker.cli.entry import main

        sys.argv[1:] = ["worker"]
        main()


if __name__ == "__main__":
    _main(*sys.argv[1:])
