"""`Context.to_anthropic`, on contexts from real sessions."""

import copy
import random
from base64 import b64encode

import anthropic
import pytest
from pydantic import ValidationError

from memory_store import Policy
from tests.integrations.anthropic_rules import assert_accepted, cached_form
from tests.support.chat import assistant, call, result, rounds, system, user, words
from tests.support.seeds import seeds

MARK = {"cache_control": {"type": "ephemeral"}}
LONG_MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
THOUGHT = {"type": "thinking", "thinking": "Hm. ", "signature": "c2ln"}
PDF = b64encode(b"%PDF-1.7").decode()


def text(value, **fields):
    return {"type": "text", "text": value, **fields}


def image(url):
    return {"type": "image_url", "image_url": {"url": url, "detail": "low"}}


def file(**fields):
    return {"type": "file", "file": fields}


def use(name, **arguments):
    return {"type": "tool_use", "id": name, "name": "lookup", "input": arguments}


def answer(name, value):
    return {"type": "tool_result", "tool_use_id": name, "content": [text(value)]}


def source(kind, media_type, data, form="base64", **fields):
    return {"type": kind, "source": {"type": form, "media_type": media_type, "data": data}, **fields}


@pytest.fixture
def turns(memory):
    async def turns(*messages):
        await memory.append("s", messages)
        request = (await memory.context("s")).to_anthropic()
        assert_accepted(request)
        return [message["content"] for message in request["messages"]]

    return turns


@pytest.mark.parametrize("block", [image("https://example.com/a.png"), text("hi", extra=1), {"type": "text"}])
def test_the_check_against_the_sdk_can_fail(block):
    with pytest.raises((ValidationError, AssertionError)):
        assert_accepted({"messages": [user([block])]})


async def test_instructions_and_pins_are_the_system_prompt(memory):
    assert (await memory.context("s")).to_anthropic() == {"messages": []}
    await memory.append("s", [system("Be brief."), user("你好")])
    await memory.pin("s", "Order A-1.")
    assert (await memory.context("s")).to_anthropic() == {
        "system": [text("Be brief.\n\nOrder A-1.")],
        "messages": [user([text("你好")])],
    }


async def test_a_greeting_gets_a_user_turn_before_it(turns):
    assert await turns(assistant("Welcome!"), user("Hi")) == [
        [text("[start of conversation]")],
        [text("Welcome!")],
        [text("Hi")],
    ]


async def test_later_system_messages_and_speakers_are_labelled_in_place(turns):
    assert await turns(user("Hi", name="ann"), system("Ann left."), user("Hey")) == [
        [text("[ann]"), text("Hi"), text("[system]"), text("Ann left."), text("Hey")]
    ]


async def test_empty_text_is_never_sent_and_never_makes_a_prefill(turns):
    assert await turns(
        user("a"), assistant(" "), user("b"), call("c"), result("c", ""), assistant("d \n"), user("")
    ) == [
        [text("a"), text("b")],
        [use("c")],
        [{"type": "tool_result", "tool_use_id": "c"}],
        [text("d")],
        [text("[empty]")],
    ]


async def test_results_open_the_next_turn_and_a_last_call_stays_pending(turns):
    found = await turns(user("go"), call("a", "b"), user("well?"), result("b", "B"), call("c"))
    assert found[1:] == [
        [use("a"), use("b")],
        [answer("b", "B"), answer("a", "[no result was recorded for this call]"), text("well?")],
        [use("c")],
    ]


async def test_call_ids_become_valid_and_unique(turns):
    steps = [call("f.x:0"), result("f.x:0", "1"), call("f.x:0", ""), result("", "3"), result("f.x:0", "2")]
    assert (await turns(user("go"), *steps))[1:] == [
        [use("f_x_0")],
        [answer("f_x_0", "1")],
        [use("f_x_0_2"), use("call")],
        [answer("call", "3"), answer("f_x_0_2", "2")],
    ]


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", "null", '{"a": NaN}', '{"a": "\\ud800"}', "[" * 2000])
async def test_arguments_that_are_no_json_object_are_kept_as_text(turns, arguments):
    assert (await turns(user("go"), call("a", arguments=arguments)))[1] == [
        use("a", invalid_arguments=arguments)
    ]


async def test_media_is_converted_or_named(turns):
    notes = "data:text/csv;charset=utf-8;base64," + b64encode("名,1".encode()).decode()
    pairs = [
        (image("data:image/jpg;base64,AAAA"), source("image", "image/jpeg", "AAAA")),
        (
            image("https://example.com/a"),
            {"type": "image", "source": {"type": "url", "url": "https://example.com/a"}},
        ),
        (image("data:image/tiff;base64,AAAA"), text("[image]")),
        (file(file_data=PDF, filename="a.pdf"), source("document", "application/pdf", PDF, title="a.pdf")),
        (file(file_data=notes), source("document", "text/plain", "名,1", "text")),
        (file(file_id="file-1"), text("[file]")),
        ({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}, text("[audio]")),
        (source("image", "image/png", "AAAA"), source("image", "image/png", "AAAA")),
    ]
    assert await turns(user([given for given, _ in pairs])) == [[sent for _, sent in pairs]]


async def test_signed_thinking_comes_back_unchanged_and_first(turns):
    unsigned = {"type": "thinking", "thinking": "Hm."}
    found = await turns(
        user("go"),
        assistant([unsigned, text("One moment.")], reasoning_content="Hm."),
        {**call("a"), "thinking_blocks": [THOUGHT]},
        result("a", "A"),
        assistant([THOUGHT, text("Done.")]),
    )
    assert found[1::2] == [[text("One moment.")], [THOUGHT, use("a")], [THOUGHT, text("Done.")]]


async def test_the_sdks_own_blocks_can_be_appended(turns):
    blocks = [
        anthropic.types.ThinkingBlock(**THOUGHT),
        anthropic.types.TextBlock(**text("Looking.", citations=None)),
        anthropic.types.ToolUseBlock(**use("a", order=7)),
    ]
    found = await turns(user("go"), assistant(blocks), user([answer("a", "A"), answer("z", "Z")]))
    assert found[1] == [THOUGHT, text("Looking."), use("a", order=7)]
    assert found[2] == [answer("a", "A"), text("[tool result] Z")]


async def test_the_system_prompts_cache_mark_and_the_newest_are_kept(memory):
    talk = [user("1", **MARK), user([text("2", **MARK)]), call("a"), result("a", [text("A", **LONG_MARK)])]
    await memory.append("s", [system([text("Rules.", **LONG_MARK)]), *talk, user("3", **MARK)])
    request = (await memory.context("s")).to_anthropic()
    assert request["system"] == [text("Rules.", **LONG_MARK)]
    assert [message["content"] for message in request["messages"]] == [
        [text("1"), text("2", **MARK)],
        [use("a")],
        [answer("a", "A") | MARK, text("3", **MARK)],
    ]


@pytest.mark.parametrize("role", ["system", "user"])
async def test_memory_and_recalled_messages_keep_their_places(connect, worker, role):
    memory = await connect(policy=Policy(max_tokens=1500, memory_role=role))
    await memory.append("s", [user("The locker code is zebra."), assistant("Noted."), *rounds(40)])
    await memory.append("s", [user("Which locker code?")])
    await memory.flush("s", until="summarized")
    context = await memory.context("s", query="locker code")
    request = context.to_anthropic()
    assert_accepted(request)
    blocks = cached_form(request)
    assert blocks[0] == (role, text(context.summary))
    assert context.coverage.recalled
    assert "zebra" in blocks[-2][1]["text"]
    assert blocks[-1] == ("user", text("Which locker code?"))


def any_message(chance):
    def content(*more):
        texts = ["", " \n", "好 ", "\ud83d", words(chance.randrange(120))]
        parts = [
            *map(text, texts),
            text("x", **MARK),
            image("data:image/png;base64,AAAA"),
            {"type": "odd"},
            *more,
        ]
        return chance.choice([chance.choice(texts), chance.choices(parts, k=chance.randrange(3))])

    ids = ["a", "a_2", "a.2", "调用", "", "x" * 80]
    arguments = chance.choice(["", "{}", "{", '{"n": 1}', "7"])
    custom = {"id": "a", "type": "custom", "custom": {"name": "run.sql", "input": "select 1"}}
    message = chance.choice(
        [
            user(content(answer("n", "N"), THOUGHT)),
            user(content(), name="ann"),
            assistant(content(use("n"))),
            assistant([THOUGHT, *chance.choice([[], [text("So. ")]])]),
            assistant(None, tool_calls=[custom]),
            {"role": chance.choice(["system", "developer"]), "content": content()},
            *[call(*chance.choices(ids, k=chance.randint(1, 3)), arguments=arguments)] * 2,
            *[result(chance.choice(ids), content())] * 4,
        ]
    )
    return message | chance.choice([{}, {}, {}, MARK, LONG_MARK, {"unknown": 1}])


@pytest.mark.parametrize("seed", seeds(10, quick=3))
async def test_any_context_is_accepted_and_grows_as_the_context_does(connect, seed):
    chance = random.Random(seed)
    memory = await connect(policy=Policy(max_tokens=chance.choice([600, 8000])))
    compared = 0
    for session in "abcd":
        before, blocks = [], []
        for _ in range(30):
            await memory.append(session, [any_message(chance)])
            context = await memory.context(session)
            messages = copy.deepcopy(context.messages)
            request = context.to_anthropic()
            assert context.messages == messages
            assert_accepted(request)
            if messages[: len(before)] == before:
                assert cached_form(request)[: len(blocks)] == blocks
                compared += 1
            before, blocks = messages, cached_form(request)
    assert compared > 20
