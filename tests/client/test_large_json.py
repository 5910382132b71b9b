"""JSON of millions of values is refused at once if it is too large, and otherwise handled in steps."""

import json
import random
import threading

import pytest

from memory_store import InvalidInput, checks, large_json
from tests.support.chat import transcript, user


def random_value(rng, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice([1, -2.5e-7, 10**30, None, True, "", 'a,"]},[', "\ud800,", "x," * 30])
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(7))]
    return items if rng.random() < 0.5 else {f'k,"{rng.randrange(9)}': item for item in items}


def outcome(parse, text):
    try:
        return repr(parse(text))
    except ValueError:
        return "refused"


def test_parsing_in_steps_agrees_with_json_on_sound_and_broken_text(monkeypatch):
    monkeypatch.setattr(large_json, "_LEAST_SLICE", 4)
    rng = random.Random(1)
    for _ in range(1500):
        monkeypatch.setattr(large_json, "AT_ONCE", rng.choice([4, 30, 200]))
        value = random_value(rng, 4)
        text = json.dumps(value, indent=rng.choice([None, 1]))
        assert large_json.write(value, sort_keys=True) == json.dumps(value, sort_keys=True)
        at = rng.randrange(len(text) + 1)
        for each in (text, text[:at], text[:at] + rng.choice(',:[]{}" ') + text[at + rng.randrange(2) :]):
            assert outcome(large_json.parse, each) == outcome(json.loads, each), each


@pytest.mark.parametrize("value", [[1] * 400_000, [[1] * 1000] * 400, {"a": [{"b": "c,"}] * 50_000}])
def test_a_step_reads_a_bounded_slice_and_the_text_is_read_a_few_times_at_most(monkeypatch, value):
    steps, decode, text = [], large_json._decode, json.dumps(value)

    def counting(piece, at=0):
        try:
            found, end = decode(piece, at)
        except ValueError:
            steps.append(len(piece))
            raise
        steps.append(end - at)
        return found, end

    monkeypatch.setattr(large_json, "_decode", counting)
    assert large_json.parse(text) == value
    assert max(steps) <= large_json.AT_ONCE + 2
    assert sum(steps) < 3 * len(text)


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
