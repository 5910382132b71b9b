"""A script that ends its process group once its parent is gone, however that came about.

Usage: guard.py PARENT_PID CHILD_FD GRACE_SECONDS. Standard input is a pipe that only the parent holds
open, and CHILD_FD one that only the guarded child holds open, so end-of-file on each means a death.

Linux's PR_SET_PDEATHSIG is no substitute: it fires when the *thread* that started the child ends.
"""

import os
import select
import signal
import sys


def guard(parent: int, child_fd: int, grace: float) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # A fork of the parent would keep the pipe open, hence the second check.
    while not select.select([sys.stdin], [], [], 1)[0] and os.getppid() == parent:
        pass
    os.killpg(0, signal.SIGTERM)
    os.killpg(0, signal.SIGCONT)
    child = select.poll()
    child.register(child_fd)
    child.poll(grace * 1000)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    guard(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
