"""JSON of millions of values is refused at once if it is too large, and otherwise stored as given."""

import json
import random
import threading

import pytest

from memory_store import InvalidInput, checks, json_size
from tests.support.chat import transcript, user


def random_value(rng, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice([1, -2.5e-7, 10**30, None, True, "", 'a,"]},[', "\ud800,", "x:{" * 9, "\\", '\\"['])
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(7))]
    return items if rng.random() < 0.5 else {f'k,"{rng.randrange(9)}': item for item in items}


def test_the_structure_of_a_text_is_that_of_its_value():
    rng = random.Random(1)
    for _ in range(500):
        value = [random_value(rng, 4)]
        text = json.dumps(value, indent=rng.choice([None, 1])).encode()
        structure = json_size.measure(value).structure
        assert not json_size.has_more_structure(text, structure), text
        assert json_size.has_more_structure(text, structure - 1), text
        assert json_size.has_more_structure(text, structure // 10), text


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (lambda: {"messages": [user("hi", unknown=[1] * 8_000_000)]}, "8 MiB"),
        (lambda: {"messages": [user("hi", unknown=[[1] * 1000] * 8000)]}, "8 MiB"),
        (lambda: {"messages": [{"role": "user", "parts": [{"text": "hi", "x": [1] * 8_000_000}]}]}, "8 MiB"),
        (lambda: {"messages": [user("hi", unknown=[[]] * 300_000)] * 2}, "500,000 lists"),
        (lambda: {"messages": [user("hi")], "metadata": {"unknown": [1] * 8_000_000}}, "64 KiB"),
    ],
)
async def test_what_is_too_large_is_refused_before_it_is_copied(memory, monkeypatch, arguments, limit):
    monkeypatch.delattr(checks, "_plain")
    with pytest.raises(InvalidInput, match=limit):
        await memory.append("s", **arguments())


@pytest.mark.system
async def test_a_large_append_is_checked_in_a_thread_and_stored_as_given(connect):
    threads = set()
    memory = await connect(redact=lambda text: threads.add(threading.current_thread()) or text)
    message = user("\ud800", unknown=[10**30, *[1] * 150_000])
    first = await memory.append("s", [message], idempotency_key="k")
    await memory.pin("s", "x" * 20_000)
    assert threads
    assert threading.current_thread() not in threads
    assert (await memory.append("s", [message], idempotency_key="k")).ids == first.ids
    assert await transcript(memory, "s") == [message]
