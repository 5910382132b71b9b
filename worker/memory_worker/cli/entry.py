"""The `memory-store` script, which is installed even where its dependencies are not."""

import sys
from importlib import import_module

_OWN_PACKAGES = ("memory_store", "memory_settings", "memory_worker")


def main() -> None:
    """Run the command line, or say in one line that it needs the `worker` extra."""
    try:
        # The call is covered too: commands import their heavier dependencies when they run.
        import_module("memory_worker.cli.app").app(prog_name="memory-store")
    except KeyboardInterrupt:  # before a command began
        print("memory-store: interrupted", file=sys.stderr)
        sys.exit(130)
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        if not missing or missing in _OWN_PACKAGES:
            raise
        sys.exit(
            f"memory-store: this command needs the [worker] extra ({missing} is missing). "
            "In the project's folder, run: pip install '.[worker]'"
        )
