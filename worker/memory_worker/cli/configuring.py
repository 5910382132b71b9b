"""`memory-store namespace`: show a namespace's settings, or change them."""

import asyncio
import json
import re
import sys
from datetime import timedelta
from typing import Any

import typer
from pydantic import ByteSize, TypeAdapter

from memory_store import NamespaceSettings
from memory_worker.cli.connect import open_memory
from memory_worker.cli.errors import CommandError
from memory_worker.cli.output import print_json, print_table

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def _age(text: str) -> int:
    """In seconds. The unit is required: "30" for days would erase all that is half a minute old."""
    if not (found := re.fullmatch(r"([0-9]{1,10}) ?([dhms])", text)):
        raise ValueError
    return int(found[1]) * _SECONDS[found[2]]


def _size(text: str) -> int:
    return int(TypeAdapter(ByteSize).validate_python(text))


_OPTIONS: dict[str, tuple[Any, str]] = {
    "max_age": (_age, "a whole number with d, h, m or s, such as 90d"),
    "max_bytes": (_size, "a size such as 500MB or 1GiB"),
    "profile_keys": (json.loads, """JSON such as '{"plan": "The plan that they pay for"}'"""),
}


def run(given: dict[str, str | None], yes: bool, namespace: str | None, as_json: bool) -> None:
    """`given` has the text of each setting's option, by the setting's name."""
    changes = {name: _parsed(name, text) for name, text in given.items() if text is not None}
    if changes.get("max_age") and not yes:
        name, before = asyncio.run(_configure(namespace, {}))
        if before.max_age is None or changes["max_age"] < before.max_age.total_seconds():
            _confirm(f"Erase all that is older than {given['max_age']} in the namespace {name!r}?")
    _, settings = asyncio.run(_configure(namespace, changes))
    if as_json:
        seconds = settings.max_age and settings.max_age.total_seconds()
        print_json(
            {"max_age": seconds, "max_bytes": settings.max_bytes, "profile_keys": settings.profile_keys}
        )
        return
    keys: list[tuple[str, object]] = [
        ("profile key", f"{key}: {text}") for key, text in settings.profile_keys.items()
    ]
    limits = [("max_age", settings.max_age and _spelled(settings.max_age)), ("max_bytes", settings.max_bytes)]
    print_table([*limits, *(keys or [("profile keys", None)])])


def _parsed(name: str, text: str) -> Any:
    parse, expected = _OPTIONS[name]
    try:
        return None if text.lower() == "none" else parse(text)
    except (ValueError, RecursionError):
        raise CommandError(f"--{name.replace('_', '-')} takes {expected}, or none") from None


def _confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise CommandError("--max-age erases, and there is no terminal to confirm on; pass --yes.")
    if not typer.confirm(f"{question} This can't be undone.", err=True):
        raise CommandError("nothing was changed")


def _spelled(age: timedelta) -> str:
    seconds = age.total_seconds()
    unit = next((unit for unit, length in _SECONDS.items() if seconds % length == 0), "s")
    return f"{seconds / _SECONDS[unit]:.16g}{unit}"


async def _configure(namespace: str | None, changes: dict[str, Any]) -> tuple[str, NamespaceSettings]:
    async with open_memory(namespace) as memory:
        return memory.namespace, await memory.configure_namespace(**changes)
