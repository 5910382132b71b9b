"""The command as a process of its own."""

import subprocess
import sys
from contextlib import contextmanager

# The test runner may have been started with SIGINT ignored, which children inherit.
_MAIN = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from memory_worker.cli.entry import main
main()
"""


@contextmanager
def running(*arguments):
    command = [sys.executable, "-c", _MAIN, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(stream, text):
    seen = ""
    for line in stream:
        seen += line
        if text in line:
            return seen
    raise AssertionError(f"{text!r} never came, after: {seen}")
