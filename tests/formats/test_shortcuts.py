"""A window whose flags let it skip pairing and conversion gives exactly what it would give without them."""

import random
from collections import OrderedDict

import pytest
from msgspec.structs import replace

from memory_store import InvalidInput, Policy
from memory_store.context.header import ContextHeader
from memory_store.context.layout import View, lay_out
from memory_store.context.result import Context
from memory_store.context.target import Target
from memory_store.context.thinking import Basis
from memory_store.context.window import Line, Window
from memory_store.formats import FORMATS as PROVIDERS
from memory_store.formats import check_message, cost_of, flags_of, is_simple, kind_of, sendable, thinking_in
from memory_store.formats.parts import clone
from tests.formats.talk import FORMATS, SPEAKS, conversation, tool_round

ENCODING = "o200k_base"
FIELDS = {
    "cache_control": {"type": "ephemeral"},
    "citations": [{"type": "char_location", "cited_text": "so"}],
    "is_error": True,
    "status": "failed",
    "name": "Ann Lee",
    "id": "a.b",
    "error": "no",
    "thought": True,
    "text": " ",
    "content": " ",
    "output": "",
    "arguments": "[1",
    "execution": "server",
    "other": 1,
}


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(item)


def with_one_change(rng, messages):
    messages = clone(messages)
    holder = rng.choice(list(objects_in(messages)))
    if holder and rng.random() < 0.2:
        del holder[rng.choice(list(holder))]
    else:
        holder.update([rng.choice(list(FIELDS.items()))])
    return messages


def window_of(messages):
    sent = [sendable(check_message(message, "message")) for message in messages]
    lines = [Line(seq, cost_of(each, ENCODING), kind_of(each), each) for seq, each in enumerate(sent, 1)]
    return Window.of(lines, 0).encode()


def outcomes(raw, budget, keep_flags):
    for name in FORMATS:
        window = Window.decode(raw, 0)
        basis = Basis("", sum(bool(thinking_in(message)) for message in window.messages))
        window = window if keep_flags else replace(window, flags=0)
        view = View(Policy(), ENCODING, ContextHeader(), window, len(window.seqs), 0, basis)
        context = Context(lay_out(view, budget, None, 0, target=Target(name)), [])
        yield name, context.request, context.tokens, context.coverage, context.to_anthropic()


def assert_same_both_ways(messages, budget=100_000):
    try:
        raw = window_of(messages)
    except InvalidInput:
        return
    quick = list(outcomes(raw, budget, keep_flags=True))
    for one, other in zip(quick, outcomes(raw, budget, keep_flags=False), strict=True):
        assert one == other, messages


def usual_talk(name, thought):
    sdk, calls = SPEAKS[name], [("a", "lookup", {"n": 1}), ("b", "plan", {})]
    return [
        *tool_round(name, thought=thought),
        *sdk.ask("And?"),
        *sdk.reply("One moment.", calls, thought),
        *sdk.results([(call_id, tool, "ok") for call_id, tool, _ in calls]),
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_usual_talk_with_any_one_change(name):
    rng = random.Random(name)
    for _ in range(150):
        assert_same_both_ways(with_one_change(rng, usual_talk(name, rng.choice([0, 40]))))


@pytest.mark.parametrize("names", [*([name] for name in FORMATS), FORMATS], ids="+".join)
def test_random_conversations(names):
    rng = random.Random(str(names))
    for _ in range(40):
        talk = [
            message for messages in conversation(rng, names, rng.randint(1, 8), 40) for message in messages
        ]
        assert_same_both_ways(talk[rng.choice([0, 0, 2]) :], rng.choice([150, 400, 100_000]))


@pytest.mark.parametrize("name", FORMATS)
def test_usual_talk_is_not_read_in_the_format_that_it_was_stored_in(name, monkeypatch):
    window = Window.decode(window_of(usual_talk(name, 40)), 0)
    for provider in PROVIDERS.values():
        monkeypatch.setattr(provider, "read", None)
    view = View(Policy(), ENCODING, ContextHeader(), window, len(window.seqs), 0)
    assert lay_out(view, 8000, None, 0, target=Target(name)).converted.messages == window.messages


@pytest.mark.parametrize("name", [None, "Ann", " Ann Lee ", "", "<|>", "小明\ud800", "a" * 64])
@pytest.mark.parametrize("content", ["Hello", " "])
@pytest.mark.parametrize("role", ["user", "assistant"])
def test_a_simple_message_is_sent_and_counted_as_any_other(role, content, name):
    simple = {"role": role, "content": content} | ({} if name is None else {"name": name})
    assert is_simple(simple)
    sent = sendable(simple)
    assert sent == sendable(simple | {"refusal": None})
    general = OrderedDict(sent)
    assert not is_simple(general)
    assert (cost_of(sent, ENCODING), flags_of(sent)) == (cost_of(general, ENCODING), flags_of(general))
