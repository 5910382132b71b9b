"""Compactions with a scripted LLM: outages, backlogs, and changes while it runs."""

import asyncio
import re
import threading

import pytest
from typer.testing import CliRunner

from memory_store import Policy, tokens
from memory_worker.cli.app import app
from tests.notes.helpers import asked, lookup, reply, say, shown, texts, with_llm
from tests.support.chat import assert_sound, assistant, eventually, rounds, seqs, text, user
from tests.support.llm import ScriptedLLM, refusal, server_error
from tests.support.stores import everything_stored


def echo(body):
    """Notes the range, and any secret in it."""
    secrets = re.findall(r"secret\w+", asked(body).partition("<messages>")[2])
    letters = str(shown(body)[0]).translate(str.maketrans("0123456789", "abcdefghij"))
    return reply(f"Saw batch {letters} {' '.join(secrets)}")


@pytest.fixture
def llm():
    with ScriptedLLM(echo) as server:
        yield server


@pytest.fixture
async def memory(connect):
    return await connect(policy=Policy(max_tokens=1000, keep_rounds=2))


@pytest.fixture
async def worker(start_worker, llm):
    return await start_worker(**with_llm(llm, llm_window=2048))


@pytest.mark.system
async def test_a_backlog_and_a_huge_message_are_shown_once_in_batches(memory, llm, worker, start_worker):
    await start_worker(**with_llm(llm, llm_window=2048))
    huge = [f"w{number}x" for number in range(1000)]
    await say(memory, [*rounds(40), user(" ".join(huge)), *rounds(40)])
    bodies = [request.body for request in llm.requests]
    seen = [seq for body in bodies for seq in shown(body)]
    through = (await memory.stats("s")).summarized_through
    assert [seq for seq in seen if seq != 81] == [seq for seq in range(1, through + 1) if seq != 81]
    assert re.findall(r"w\d+x", "".join(map(asked, bodies))) == huge
    for body in bodies:
        size = sum(tokens.count(message["content"], "o200k_base") for message in body["messages"])
        assert size + body["max_completion_tokens"] <= 2048
    stats = await memory.stats("s")
    assert stats.llm_calls == len(bodies)
    assert through > 140
    assert stats.llm_input_tokens > stats.llm_output_tokens > 0


@pytest.mark.system
async def test_in_an_outage_nothing_changes_and_redis_stays_bounded(memory, llm, worker, raw_redis):
    await say(memory, [user("My order is A-12345."), *rounds(15)])
    before = await memory.context("s")
    llm.default = server_error()
    failing = len(llm.requests)
    await say(memory, rounds(100, 60), until="archived")
    await eventually(lambda: len(llm.requests) > failing + 3)
    context = await memory.context("s")
    assert (context.summary, context.coverage.summarized) == (before.summary, before.coverage.summarized)
    assert_sound(context, range(1, 232))
    assert "500" in (await memory.stats("s")).last_error
    assert sum(raw_redis.memory_usage(key) or 0 for key in raw_redis.scan_iter()) < 30_000
    llm.default = echo
    await memory.flush("s", until="summarized", timeout=90)
    assert not (await memory.context("s")).coverage.omitted
    assert (await memory.stats("s")).last_error is None
    assert {note.origin for note in await memory.notes(session_id="s")} == {"llm", "code"}


async def test_a_range_that_is_always_refused_goes_to_the_fallback(memory, llm, worker, urls):
    llm.default = lambda body: refusal() if "Ana" in asked(body).partition("<messages>")[2] else echo(body)
    await say(memory, [user("My name is Ana."), *rounds(30)])
    origins = {note.text: note.origin for note in await memory.notes(session_id="s")}
    assert origins["user: My name is Ana"] == "fallback"
    assert "llm" in origins.values()
    assert sum(1 in shown(request.body) for request in llm.requests) == 3
    assert (await memory.stats("s")).fallbacks == 1
    env = {"MEMORY_REDIS_URL": urls[0], "MEMORY_MONGO_URL": urls[1]}
    status = await asyncio.to_thread(CliRunner().invoke, app, ["status"], env=env)
    assert re.search("warning: Fallbacks .*: 1, .*refused to summarize", status.stdout)
    assert not (await memory.context("s")).coverage.omitted


@pytest.mark.parametrize("change", ["append", "delete_messages", "rewind", "delete"])
async def test_a_change_while_the_summarizer_runs_stands(memory, llm, worker, raw_redis, raw_mongo, change):
    running, go_on = threading.Event(), threading.Event()

    def slowly(body):
        running.set()
        go_on.wait(60)
        return echo(body)

    llm.replies.append(slowly)
    ids = (await memory.append("s", [*rounds(1), user("It is secret77x."), *rounds(14)])).ids
    await eventually(running.is_set)
    await {
        "append": lambda: memory.append("s", [user("One more.")]),
        "delete_messages": lambda: memory.delete_messages("s", [ids[2]]),
        "rewind": lambda: memory.rewind("s", before=ids[2]),
        "delete": lambda: memory.delete("s"),
    }[change]()
    go_on.set()
    await memory.flush("s", until="summarized", timeout=90)
    context = await memory.context("s")
    assert not context.coverage.omitted
    assert (b"secret77x" in everything_stored(raw_redis, raw_mongo)) == (change == "append")
    assert ("One more." in text(context)) == (change == "append")


@pytest.mark.system
async def test_an_erasure_rebuilds_only_from_the_batch_that_held_it(
    memory, llm, worker, raw_redis, raw_mongo
):
    ids = (await say(memory, [*rounds(30), user("secret11a"), user("secret22b"), *rounds(30)])).ids
    added = await memory.add_note("Added by a person.", session_id="s")
    llm.requests.clear()
    await memory.delete_messages("s", [ids[60]])
    assert b"secret11a" not in everything_stored(raw_redis, raw_mongo)
    await memory.flush("s", until="summarized", timeout=90)
    context = await memory.context("s")
    assert "secret22b" in context.summary
    assert added.text in context.summary
    assert 30 < shown(llm.requests[0].body)[0] <= 60
    assert not context.coverage.omitted


async def test_regenerating_the_last_reply_costs_no_call_even_after_stubs(memory, llm, worker):
    steps = [message for number in range(3) for message in lookup(number, 250)]
    ids = (await say(memory, [*rounds(12), user("Check them."), *steps, assistant("Done.")])).ids
    context = await memory.context("s")
    assert 27 in seqs(context.coverage.shortened)
    assert "ORD-7000" in context.summary
    calls = len(llm.requests)
    await memory.rewind("s", before=ids[25])
    await say(memory, [assistant("Another answer.")])
    assert len(llm.requests) == calls > 0
    assert (await memory.context("s")).coverage.summarized == context.coverage.summarized
    assert "ORD-7000" not in str(await texts(memory, session_id="s", history=True))


@pytest.mark.system
async def test_an_erasure_keeps_the_llms_other_notes_until_it_has_written_them_again(
    memory, llm, worker, raw_redis, raw_mongo
):
    down = threading.Event()

    def answer(body):
        if down.is_set():
            return server_error()
        notes, _, messages = asked(body).partition("<messages>")
        changes = [
            {"op": "add", "text": f"Has {pet}", "first": int(seq), "last": int(seq)}
            for seq, pet in re.findall(r"^\[(\d+)\] user: I keep (\w+)", messages, re.MULTILINE)
        ]
        both = "zebras" in notes and "otters" in messages
        return reply(*changes, *["Has otters and zebras"] * both)

    llm.default = answer
    said = [user("I keep zebras"), assistant("Oh."), user("I keep llamas"), *rounds(30)]
    ids = (await say(memory, said)).ids
    await say(memory, [user("I keep otters"), *rounds(30)])
    assert "Has otters and zebras" in (await memory.context("s")).summary

    down.set()
    await memory.delete_messages("s", [ids[0]])
    summary = (await memory.context("s")).summary
    assert "Has llamas" in summary
    assert "Has otters" in summary
    assert b"zebras" not in everything_stored(raw_redis, raw_mongo)
    await memory.delete_messages("s", [ids[2]])
    assert b"llamas" not in everything_stored(raw_redis, raw_mongo)
    assert "Has otters" in (await memory.context("s")).summary

    down.clear()
    await memory.flush("s", until="summarized", timeout=90)
    notes = await memory.notes(session_id="s", history=True)
    assert [(note.text, note.kind) for note in notes if note.origin == "llm"] == [("Has otters", "note")]
