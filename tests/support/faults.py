"""Breaking the servers that a test has started, and reading logs and metrics."""

import json
import os
import signal
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from memory_store import Unavailable
from memory_store.names import session_ref
from tests.support.chat import eventually, user


def key_of(session_id):
    return session_ref("default", session_id).key


def events(process, name):
    """The worker's log lines of one event. Every line must be JSON."""
    lines = process.output().split("\n")[:-1]
    return [event for event in map(json.loads, lines) if event["event"] == name]


def samples(body):
    """Values by name, followed by the values of their labels."""
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(body.decode())
        for sample in family.samples
    }


@contextmanager
def frozen(process):
    """It keeps its connections open, and answers nothing."""
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


@contextmanager
def writes_blocked(raw_mongo):
    raw_mongo.client.admin.command("fsync", lock=True)
    try:
        yield
    finally:
        raw_mongo.client.admin.command("fsyncUnlock")


async def persistently(call):
    """Try again until the stores are back, as a backend would."""

    async def attempt():
        try:
            return [await call()]
        except Unavailable as error:
            print(error)  # shown if the test fails
            return None

    return (await eventually(attempt, timeout=60))[0]


async def say(memory, text, session_id="s"):
    await persistently(lambda: memory.append(session_id, [user(text)], idempotency_key=text))
