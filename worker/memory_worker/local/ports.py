"""Finding loopback ports to listen on."""

import random
import socket
from collections.abc import Iterable

from memory_worker.local.errors import LocalError

HOST = "127.0.0.1"

# Below the range that kernels give to outgoing connections, one of which could otherwise
# take a server's port while it is being restarted.
_QUIET_PORTS = range(10_000, 27_000)


def free_port() -> int:
    """Any port that is free right now."""
    # Not the module's generator: test processes that seed it would all pick the same port.
    return first_free(random.SystemRandom().sample(_QUIET_PORTS, 200))


def first_free(ports: Iterable[int]) -> int:
    for port in ports:
        if is_free(port):
            return port
    raise LocalError(f"Found no free port on {HOST}.")


def is_free(port: int) -> bool:
    # BSD kernels let a loopback bind shadow a server on all addresses, so both are tried. Nothing listens.
    for host in (HOST, ""):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
            except OSError:
                return False
    return True
