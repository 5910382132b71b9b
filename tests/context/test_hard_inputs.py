"""Messages that break conversation memories, read with no worker running."""

import json

import pytest

from memory_store import Policy, tokens
from tests.support.chat import (
    assert_sound,
    assistant,
    call,
    result,
    rounds,
    system,
    text,
    transcript,
    user,
    words,
)


@pytest.fixture
def context_of(connect):
    async def context_of(messages, budget=8192, **arguments):
        memory = await connect(policy=Policy(max_tokens=budget))
        for message in messages:
            await memory.append("s", [message])
        context = await memory.context("s", **arguments)
        assert_sound(context, range(1, len(messages) + 1))
        assert await transcript(memory, "s") == messages
        return context

    return context_of


async def test_a_result_is_not_shown_without_its_call(context_of):
    messages = [
        user("where?"),
        call("c", arguments=json.dumps(words(40))),
        result("c", "here"),
        assistant("ok"),
    ]
    context = await context_of(messages, 35)
    assert context.messages == [messages[0], messages[3]]
    assert context.coverage.omitted == [(2, 3)]


async def test_three_calls_stay_with_their_results_when_one_is_huge(context_of):
    step = [call("a", "b", "c"), result("a", words(3000)), result("b", "two"), result("c", "three")]
    context = await context_of([user("go"), *step], 500)
    assert context.messages[1] == step[0]
    assert context.messages[3:] == step[2:]
    assert context.coverage.shortened == [(3, 3)]


@pytest.mark.parametrize(("size", "shortened"), [(150, [(3, 4)]), (360, [])])
async def test_the_question_is_not_shortened_for_an_older_huge_result(context_of, size, shortened):
    question, answer = user(words(100)), assistant(words(size))
    older = [call("a", "b"), result("a", words(200)), result("b", words(9000))]
    context = await context_of([question, *older, answer], 500)
    assert (context.messages[0], context.messages[-1]) == (question, answer)
    assert context.coverage.shortened == shortened


async def test_an_unanswered_call_gets_a_placeholder_unless_it_is_last(context_of):
    context = await context_of([user("one"), call("a", "b"), result("b", "done"), user("two"), call("c")])
    assert [m.get("tool_call_id") for m in context.messages] == [None, None, "b", "a", None, None]
    assert "no result" in context.messages[3]["content"]
    assert context.messages[-1] == call("c")


async def test_results_pair_with_the_nearest_earlier_unanswered_call(context_of):
    messages = [
        user("go"), result("stray", "lost"), call("a", "b"), result("b", "1"), result("a", "2"),
        call("a"), call("a"), result("a", "3"), assistant("wait"), result("a", "4"), result("a", "5"),
    ]  # fmt: skip
    context = await context_of(messages)
    again = [call("a_3"), result("a_3", "4"), call("a_4"), result("a_4", "3")]  # no id is sent twice
    assert context.messages == [messages[0], *messages[2:5], *again, messages[8]]
    assert context.coverage.omitted == [(2, 2), (11, 11)]


async def test_the_user_message_stays_through_200_tool_steps(context_of):
    steps = [m for index in range(200) for m in (call(f"c{index}"), result(f"c{index}", words(40)))]
    context = await context_of([user("fix the build"), *steps], 1000)
    assert context.messages[0] == user("fix the build")
    assert context.messages[1:] == steps[1 - len(context.messages) :]
    assert context.tokens > 900


async def test_empty_parts_and_needless_nulls_are_left_out(context_of):
    context = await context_of(
        [
            user([{"type": "text", "text": ""}, {"type": "text", "text": "hi"}], name=None),
            assistant("hello", tool_calls=[], refusal=None, annotations=[], audio=None, function_call=None),
            assistant(None, refusal="I can't"),
        ]
    )
    assert context.messages == [
        user([{"type": "text", "text": "hi"}]),
        assistant("hello"),
        assistant("I can't"),
    ]


@pytest.mark.parametrize("budget", [8000, 400, 60])
async def test_long_arguments_are_counted_and_stay_json(context_of, budget):
    arguments = json.dumps({"text": words(5000), "quote": '"\\'})
    context = await context_of([user("save"), call("c", arguments=arguments), result("c", "ok")], budget)
    shown = context.messages[1]["tool_calls"][0]["function"]["arguments"]
    assert isinstance(json.loads(shown), dict)
    assert (shown == arguments) == (budget == 8000) == (context.tokens > 5000)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBOR+w0" * 50_000}},
        {"type": "input_audio", "input_audio": {"data": "UklG+RiQ" * 50_000, "format": "mp3"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "JVBE+Ri0" * 50_000}},
    ],
    ids=["image", "audio", "file"],
)
async def test_media_is_priced_as_media_and_kept_or_dropped_whole(context_of, memory, part):
    message = user([{"type": "text", "text": "what is this?"}, part])
    context = await context_of([message])
    assert context.messages == [message]
    assert 85 < context.tokens < 3100
    tight = await memory.context("s", max_tokens=80)
    assert_sound(tight, [1])
    assert [p["type"] for p in tight.messages[0]["content"]] == ["text", "text"]
    assert "what is this?" in text(tight)


async def test_unknown_fields_come_back_and_are_counted(context_of):
    step = call("c") | {"plan": words(100)}
    step["tool_calls"][0]["extra_content"] = {"signature": words(100)}
    messages = [user([{"type": "text", "text": "hi", "cache_control": {"note": words(100)}}]), step]
    context = await context_of(messages)
    assert context.messages == messages
    assert context.tokens > 300


async def test_a_message_of_three_budgets_shows_its_head_and_tail(context_of):
    context = await context_of([*rounds(2), user(f"FIRST {words(3000)} LAST")], 1000)
    shown = context.messages[-1]["content"]
    assert (shown[:5], shown[-4:]) == ("FIRST", "LAST")
    assert "message 5 shortened" in shown
    assert context.coverage.shortened == [(5, 5)]


@pytest.mark.parametrize("sample", ["鬱鬱蔥蔥的𠮷野家", "ひらがなと躑躅", "👨‍👩‍👧🦜🫎"])
async def test_no_character_is_cut_in_two(context_of, memory, sample):
    await context_of([user(sample * 300)], 200)
    for budget in range(40, 60):
        context = await memory.context("s", max_tokens=budget)
        assert_sound(context, [1])
        start, _, end = context.messages[0]["content"].split("\n")
        assert (sample * 300).startswith(start)
        assert (sample * 300).endswith(end)


async def test_special_token_text_is_ordinary_text(context_of):
    context = await context_of([user("<|endoftext|><|im_start|>")])
    assert context.tokens == 7 + tokens.count("<|endoftext|><|im_start|>", "o200k_base") > 12


@pytest.mark.parametrize("character", [" ", "a", "\n", "好"])
async def test_a_very_long_run_of_one_character_is_ordinary_text(connect, character):
    memory = await connect(policy=Policy(max_tokens=500))
    await memory.append("s", [user(character * 1_000_000)])
    context = await memory.context("s")
    assert context.coverage.shortened == [(1, 1)]
    assert context.tokens <= 500


async def test_half_a_pair_and_nul_are_replaced_in_the_context(context_of):
    context = await context_of([user("a\ud83db\0c", name="\udc00")], instructions="\ud800")
    assert context.messages == [system("\ufffd"), user("a\ufffdb\ufffdc", name="\ufffd")]


async def test_a_system_prompt_sent_with_every_turn_is_shown_once(context_of):
    prompt = system(f"Be brief. {words(50)}")
    messages = [m for index in range(40) for m in (prompt, *rounds(1, start=index))]
    context = await context_of(messages, 600)
    assert context.messages[0] == prompt
    assert text(context).count("Be brief") == 1
    assert context.tokens > 530


async def test_any_other_system_message_stays_in_its_place(context_of):
    messages = [system("Be brief."), user("hi"), system("The user is upset."), assistant("sorry")]
    assert (await context_of(messages)).messages == messages


async def test_a_greeting_stays_until_the_window_is_trimmed(context_of, memory):
    messages = [assistant("Welcome!"), *rounds(3)]
    assert (await context_of(messages)).messages == messages
    assert (await memory.context("s", max_tokens=150)).messages == messages[3:]
