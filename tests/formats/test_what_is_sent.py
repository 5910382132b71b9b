"""Open models' reasoning, audio and the Vercel AI SDK's messages; and `coverage` of what is lost."""

import pytest

from memory_store import InvalidInput
from memory_store.formats import FORMATS, sent_in_part
from tests.formats.rules import assert_accepted
from tests.formats.talk import URL, text, web_search
from tests.support.chat import assistant, call, result, transcript, user, words

AUDIO = {"type": "input_audio", "audio_url": "data:audio/wav;base64,UklGRg=="}
CHAT_AUDIO = {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}}
TRACK = {"type": "tool-track", "toolCallId": "t1", "input": {"order": "A-1"}, "output": "In Leeds"}


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_comes_back_whole_with_tools_whatever_the_pressure(memory, field):
    thought = {field: words(2000)}
    talk = [user("Where?"), call("c") | thought, result("c", words(500)), assistant("Leeds.", **thought)]
    await memory.append("s", talk[:3])
    assert (await memory.context("s", max_tokens=150)).messages[1] == talk[1]
    await memory.append("s", [talk[3], user("When?")])
    assert (await memory.context("s", max_tokens=1500)).messages == [*talk, user("When?")]
    assert "reasoning" not in str((await memory.context("s", format="responses")).messages)


async def test_without_tools_the_reasoning_of_finished_rounds_is_left_out(memory):
    talk = [user("Hi."), assistant("Hello.", reasoning_content=words(2000)), user("Bye.")]
    await memory.append("s", talk)
    context = await memory.context("s", max_tokens=100)
    assert context.messages == [user("Hi."), assistant("Hello."), user("Bye.")]
    assert context.coverage.verbatim == [(1, 3)]
    tools = [{"type": "function", "function": {"name": "track"}}]
    assert (await memory.context("s", tools=tools)).messages == talk


@pytest.mark.parametrize(
    ("stored", "name", "wanted"),
    [
        ([{"type": "input_text", "text": "Hear."}, AUDIO], "responses", AUDIO),
        ([{"type": "input_text", "text": "Hear."}, CHAT_AUDIO], "responses", CHAT_AUDIO),
        ([text("Hear."), CHAT_AUDIO], "responses", AUDIO),
        ([AUDIO], "openai", CHAT_AUDIO),
    ],
)
async def test_audio_reaches_both_of_openais_apis(memory, stored, name, wanted):
    await memory.append("s", [user(stored)])
    context = await memory.context("s", format=name)
    assert context.messages[0]["content"][-1] == wanted
    assert context.coverage.verbatim == [(1, 1)]


@pytest.mark.parametrize(
    ("message", "name"),
    [
        (user([text("Hear."), CHAT_AUDIO]), "anthropic"),
        (user([text("See."), {"type": "input_file", "file_id": "file-1"}]), "gemini"),
        (assistant([*web_search("w"), text("Rain.")]), "openai"),
        (assistant([web_search("w")[1], text("Rain.")]), "anthropic"),
        ({"type": "function_call", "call_id": "", "name": "f", "arguments": "{}"}, "responses"),
    ],
)
async def test_a_message_that_loses_a_part_is_not_verbatim(memory, message, name):
    await memory.append("s", [user("Hi."), message, user("And?")])
    context = await memory.context("s", format=name)
    assert_accepted(name, context.request)
    assert (context.coverage.verbatim, context.coverage.shortened) == ([(1, 1), (3, 3)], [(2, 2)])


def test_a_ui_message_that_an_earlier_release_stored_whole_is_not_verbatim():
    stored = [{"role": "assistant", "content": "In Leeds.", "parts": [TRACK, text("In Leeds.")]}]
    assert all(sent_in_part(stored, each) == stored for each in FORMATS.values())


@pytest.mark.parametrize(
    "tool",
    [
        TRACK,
        {
            "type": "tool-invocation",
            "toolInvocation": {
                "toolCallId": "t1",
                "toolName": "track",
                "args": {"order": "A-1"},
                "result": "In Leeds",
            },
        },
    ],
    ids=["version 5", "version 4"],
)
async def test_a_ui_message_is_stored_as_its_steps(memory, tool):
    image = {"type": "file", "mediaType": "image/png", "url": URL}
    thought, step = {"type": "reasoning", "text": "Hm."}, {"type": "step-start"}
    await memory.append(
        "s",
        [
            {"id": "m1", "role": "user", "parts": [text("Where is this?"), image]},
            {"id": "m2", "role": "assistant", "parts": [step, thought, tool, step, text("It is in Leeds.")]},
        ],
    )
    context = await memory.context("s")
    assert context.messages == [
        user([text("Where is this?"), {"type": "image_url", "image_url": {"url": URL}}]),
        call("t1", name="track", arguments='{"order": "A-1"}') | {"content": ""},
        result("t1", "In Leeds"),
        assistant("It is in Leeds."),
    ]
    assert context.coverage.verbatim == [(1, 4)]
    assert (await transcript(memory, "s"))[1]["unsent_parts"] == [{"id": "m2"}, thought]


async def test_a_faulty_ui_message_is_refused_with_its_place(memory):
    with pytest.raises(InvalidInput, match=r"messages\[0\]\.parts\[1\]\.text: expected a string"):
        await memory.append("s", [{"role": "assistant", "parts": [TRACK, {"type": "text"}]}])
