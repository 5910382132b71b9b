"""The service: workers, the HTTP server and the command line."""


def __getattr__(name: str) -> object:
    """`WorkerSettings` is loaded on first use, so that importing this package is quick and needs no arq."""
    if name != "WorkerSettings":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from memory_worker.arq_command import worker_settings

    return worker_settings()
