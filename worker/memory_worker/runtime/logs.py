"""Structured logs: a stable event name and fields, and never a secret or a message's text."""

import logging
import sys
import traceback
from pathlib import Path

import structlog

from memory_settings import Settings
from memory_store import MemoryStoreError


def configure(settings: Settings) -> None:
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    for_people = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
    renderer = structlog.processors.JSONRenderer() if as_json else for_people
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), renderer],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, settings.log_level.upper())),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.basicConfig(handlers=[_Libraries(logging.WARNING)], force=True)
    logging.captureWarnings(True)


class _Libraries(logging.Handler):
    """Other libraries' warnings, as events. Their debug lines and their exceptions can quote messages."""

    def emit(self, record: logging.LogRecord) -> None:
        fields = {"logger": record.name, "text": record.getMessage().strip().partition("\n")[0]}
        if record.exc_info and record.exc_info[1]:
            fields["cause"] = cause_of(record.exc_info[1])
        log = structlog.get_logger()
        (log.error if record.levelno >= logging.ERROR else log.warning)("library_message", **fields)


def cause_of(error: BaseException) -> str:
    """Why something failed. For another library's error, which may quote a message, only type and place."""
    if isinstance(error, MemoryStoreError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {places}"
