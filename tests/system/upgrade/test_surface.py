"""Nothing that either release offered to programs is gone."""

import asyncio
import json
import re
from typing import Literal

import pytest

from memory_store import Policy
from tests.system.upgrade import surface
from tests.system.upgrade.release import CURRENT, SECOND
from tests.system.upgrade.surface import Surface

# One line of each kind, which shows that the script still finds that kind.
_SAMPLES = {
    "from memory_store import SyncMemory",
    "from memory_store.langchain import MemoryMiddleware",
    "Memory(mongo) at position 1",
    "Memory.append(if_version) by keyword",
    "Memory.flush(until) may be 'profiled'",
    "SyncMemory.history(limit) defaults to 100",
    "MemoryMiddleware(tools) defaults to False",
    "Context.coverage",
    "Stats.lag",
    "Policy.max_tokens defaults to 8192",
    "FlushTimeout derives from TimeoutError",
    "Settings.lease defaults to 15",
    "Settings.llm_api_key from $OPENAI_API_KEY",
    "$MEMORY_DATA_DIR",
    "tool expand_memory .offset",
    "memory-store delete -y",
    "memory-store export argument 0 repeats",
    "memory-store context --recall-from user",
    "memory-store search --limit defaults to 10",
    "POST /v1/append request .policy.keep_rounds",
    "POST /v1/history 200 .items[].seq",
    "POST /v1/append 409 .error.code may be 'conflict'",
    "HEAD /ready gives 200",
    "metric memory_workers gauge",
}
_IN_CHANGELOG = re.compile(
    r"recall[_-]from\)? defaults to '?session|MemoryMiddleware\(recall\) defaults to False"
)
"""Defaults that were changed on purpose. CHANGELOG.md has the upgrade step for each."""
_ENCODING = re.compile(r"\.encoding may be '(\w+)'")
"""The field is no longer a closed choice, so its old values are tried."""


async def surface_of(source, urls):
    found = json.loads(await source.python(urls, surface.__file__, source.entry_point))
    source.assert_imported(found.pop("paths"))
    return Surface(**found)


async def test_the_current_code_offers_all_that_the_release_did(release, urls):
    released, current = await asyncio.gather(surface_of(release, urls), surface_of(CURRENT, urls))
    assert _SAMPLES - released.offers == set()
    assert ("MemorySession.pop_item" in released.offers) == (release.commit == SECOND)
    differences = current.breaks(released)
    breaks = [line for line in differences if not (_IN_CHANGELOG.search(line) or _ENCODING.search(line))]
    assert not breaks, "\n".join(breaks)
    for encoding in _ENCODING.findall(" ".join(differences)):
        assert Policy(encoding=encoding).encoding == encoding
    for line in _SAMPLES:
        found = Surface(current.offers - {line}, current.requires).breaks(released)
        assert set(found) - set(differences) == {f"gone: {line}"}


def described(method, *arguments):
    found = Surface()
    method(found, *arguments)
    return found


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda a, b=1, *, c=2, d=3: 0, []),
        (lambda a=0, b=1, c=2: 0, []),
        (lambda a, b=1: 0, ["gone: f(c) by keyword", "gone: f(c) defaults to 2"]),
        (lambda a, b=5, *, c=2: 0, ["gone: f(b) defaults to 1"]),
        (lambda a, *, b=1, c=2: 0, ["gone: f(b) at position 1"]),
        (lambda a, /, b=1, *, c=2: 0, ["gone: f(a) by keyword"]),
        (lambda a, new=0, b=1, *, c=2: 0, ["gone: f(b) at position 1"]),
        (lambda a, b=1, *, c=2, d: 0, ["now required: f d"]),
    ],
)
def test_a_changed_signature_is_told_from_an_extended_one(changed, expected):
    before = described(Surface.add_function, "f", lambda a, b=1, *, c=2: 0)
    assert described(Surface.add_function, "f", changed).breaks(before) == expected


def test_a_lost_base_class_method_or_choice_is_noticed():
    class Before(ValueError):
        def close(self): ...
        def wait(self, until: Literal["a", "b"]): ...

    class After(Exception):
        def wait(self, until: Literal["a", "c"]): ...

    assert described(Surface.add_class, "C", After).breaks(described(Surface.add_class, "C", Before)) == [
        "gone: C derives from ValueError",
        "gone: C.close",
        "gone: C.close is not async",
        "gone: C.wait(until) may be 'b'",
    ]


def test_a_lost_or_newly_required_field_of_a_request_is_noticed():
    def request(*fields, required=()):
        named = {"Body": {"properties": dict.fromkeys(fields, True), "required": required}}
        return described(Surface.add_schema, "body", {"$ref": "#/components/schemas/Body"}, named, True)

    assert request("a", "b", "c").breaks(request("a", "b")) == []
    assert request("a", required=["a"]).breaks(request("a", "b")) == ["gone: body.b", "now required: body a"]
