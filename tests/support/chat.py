"""Messages for tests, and checks on contexts that share no code with the product's own rules."""

import asyncio
import json
import time

from memory_store import tokens


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def assistant(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def system(text, **fields):
    return {"role": "system", "content": text, **fields}


def call(*ids, name="lookup", arguments="{}"):
    calls = [{"id": i, "type": "function", "function": {"name": name, "arguments": arguments}} for i in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def words(count):
    """Text of about this many tokens."""
    return " ".join(("rain", "stone", "river", "light", "green")[index % 5] for index in range(count))


def rounds(count, size=20, start=0):
    return [
        message
        for index in range(start, start + count)
        for message in (user(f"question {index} {words(size)}"), assistant(f"answer {index} {words(size)}"))
    ]


def seqs(ranges):
    return [seq for first, last in ranges for seq in range(first, last + 1)]


def text(context):
    return json.dumps(context.messages, ensure_ascii=False)


async def entries(memory, session_id, **options):
    found, cursor = [], None
    while True:
        page = await memory.history(session_id, cursor=cursor, limit=1000, **options)
        found += page.items
        if (cursor := page.next) is None:
            return found


async def transcript(memory, session_id, **options):
    return [entry.message for entry in await entries(memory, session_id, **options)]


async def eventually(condition, timeout=30):
    """Wait until the function, which may be async, returns something true; and return that."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if asyncio.iscoroutine(value) else value:
            return value
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.02)


def least_tokens(messages, encoding="o200k_base"):
    """What a provider bills at the least: text, names, calls, and 4 tokens a message."""
    total = 0
    for message in messages:
        content = message.get("content") or ""
        texts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
        texts.append(message.get("name", ""))
        for tool_call in message.get("tool_calls", ()):
            texts += tool_call["function"].values()
        total += 4 + sum(len(tokens.load(encoding).encode_ordinary(piece)) for piece in texts)
    return total


def assert_sendable(messages):
    json.dumps(messages, ensure_ascii=False).encode()
    unanswered = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in unanswered, "a result without its call"
            unanswered.remove(message["tool_call_id"])
            continue
        assert not unanswered, "a call without its result"
        assert message.get("tool_calls") != []
        assert message.get("content") is not None or message.get("tool_calls")
        assert message.get("content") != []
        unanswered = [tool_call["id"] for tool_call in message.get("tool_calls", ())]


def assert_sound(context, all_seqs=None, encoding="o200k_base"):
    """Promises 3 and 4, and that coverage accounts for each of the session's seqs once."""
    assert least_tokens(context.messages, encoding) <= context.tokens <= context.budget
    assert_sendable(context.messages)
    if all_seqs is not None:
        coverage = context.coverage
        parts = (coverage.verbatim, coverage.shortened, coverage.summarized, coverage.omitted)
        assert sorted(seq for part in parts for seq in seqs(part)) == list(all_seqs)
