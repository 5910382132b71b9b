"""What the upstream is sent, and what the session holds afterwards."""

import asyncio
import json

import pytest
from aiohttp import web
from openai import AsyncOpenAI

from memory_store.service import Parties, ServiceMemory, Turn
from tests.support import llm as script
from tests.support.chat import (
    assistant,
    call,
    entries,
    least_tokens,
    result,
    rounds,
    system,
    transcript,
    user,
    words,
)
from tests.worker.gateway.helpers import IDS, answer, ask, sent
from tests.worker.http.helpers import refusal

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
ANN = {"X-User-Id": "ann"}


@pytest.mark.parametrize("stream", [False, True])
async def test_the_openai_sdk_with_a_tool_call(gateway, llm, memory, stream):
    llm.replies += [script.tool_calls(("weather", {"city": "北京 and Porto"})), "It is sunny. 晴天。", "Bye."]
    talk = [system("Be brief."), user("Weather?")]
    async with AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="none", default_headers=IDS) as client:

        async def complete():
            fields = {"model": "m", "messages": talk, "tools": TOOLS}
            if not stream:
                return (await client.chat.completions.create(**fields)).choices[0].message
            async with client.chat.completions.stream(**fields) as events:
                whole = await events.get_final_completion()
            assert whole.usage is None  # it was asked for by the gateway, and not by this caller
            return whole.choices[0].message

        talk.append(await complete())
        talk.append(result(talk[-1].tool_calls[0].id, "sunny"))
        talk += [await complete(), user("Thanks")]
        assert (await complete()).content == "Bye."
    stored = await transcript(memory, "s")
    assert [m["content"] for m in stored] == [
        "Weather?",
        None,
        "sunny",
        "It is sunny. 晴天。",
        "Thanks",
        "Bye.",
    ]
    assert json.loads(stored[1]["tool_calls"][0]["function"]["arguments"]) == {"city": "北京 and Porto"}
    assert sent(llm) == [system("Be brief."), *stored[:-1]]
    assert llm.requests[-1].body["tools"] == TOOLS


async def test_a_long_chat_is_sent_within_the_budget(start_server, llm, memory):
    api = await start_server(upstream_url=llm.url, gateway_policy={"max_tokens": 500})
    talk = [*rounds(100), user("And now?")]
    for _ in range(2):
        headers = (await ask(api, talk)).headers
        used, saved = int(headers["x-memory-tokens-sent"]), int(headers["x-memory-tokens-saved"])
        assert least_tokens(sent(llm)) <= used <= 500
        assert used + saved == pytest.approx(least_tokens(talk), abs=10)
        assert (sent(llm)[-1], headers["x-memory-status"]) == (talk[-1], "ok")
        talk += [assistant(f"Reply number {len(llm.requests)}."), user("And then?")]
    assert await transcript(memory, "s") == talk[:-1]
    too_much = await ask(api, [system("Rules. " * 600), *talk])
    assert refusal(too_much) == (422, "budget_too_small")
    assert "MEMORY_GATEWAY_POLICY" in too_much.text


@pytest.mark.system
async def test_workers_leave_room_for_long_instructions(start_server, llm, memory, worker):
    api = await start_server(upstream_url=llm.url, gateway_policy={"max_tokens": 4000})
    rules = system(words(3000))
    talk = await answer(api, [rules, *rounds(25), user("One")])
    await memory.flush("s", until="summarized")
    coverage = (await memory.context("s", instructions=rules["content"])).coverage
    assert coverage.summarized
    assert not coverage.omitted
    await answer(api, [*talk, user("Two")])
    assert least_tokens(sent(llm)) <= 4000


async def test_the_providers_count_shapes_later_contexts(gateway_to):
    sizes = []

    async def counts_double(request):
        sizes.append(least_tokens((await request.json())["messages"]))
        choice = {"message": assistant(f"Reply {len(sizes)}."), "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": {"prompt_tokens": 2 * sizes[-1]}})

    api = await gateway_to(counts_double, gateway_policy={"max_tokens": 1000})
    talk = await answer(api, [*rounds(40), user("One")])
    await answer(api, [*talk, user("Two")])
    assert 2 * sizes[1] <= 1000 < 2 * sizes[0]


async def test_another_chat_of_the_user_is_recalled(gateway, llm, memory, worker):
    said = "The spare key to the boathouse is under the blue flowerpot."
    await answer(gateway, [user(said)], {**ANN, "X-Session-Id": "first"})
    await memory.flush("first", until="summarized")
    question = [user("Where is the spare key to the boathouse?")]
    await answer(gateway, question)
    assert "blue flowerpot" in str(sent(llm))
    await answer(gateway, question, {"X-User-Id": "bob", "X-Session-Id": "other"})
    assert sent(llm) == question
    assert refusal(await ask(gateway, question, {**IDS, "X-User-Id": "bob"})) == (403, "forbidden")


async def test_images_and_unknown_fields_pass_through(gateway, llm):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    talk = [user([{"type": "text", "text": "What is this?"}, image], mood="curious")]
    await answer(gateway, talk, top_k=3, provider={"order": ["a"]})
    assert llm.requests[0].body == {"model": "m", "messages": talk, "top_k": 3, "provider": {"order": ["a"]}}


@pytest.mark.system
async def test_a_photo_that_is_too_large_to_store_is_shown_once_and_the_chat_goes_on(gateway, llm, memory):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 9_000_000}}
    talk = await answer(gateway, [*rounds(2), user([{"type": "text", "text": "What is this?"}, image])])
    assert sent(llm)[-1]["content"][1]["image_url"]["url"] == image["image_url"]["url"]
    talk = await answer(gateway, [*talk, user("Thanks")])
    stored = await transcript(memory, "s")
    assert sent(llm) == stored[:-1]
    assert "What is this?" in str(stored.pop(4))
    assert stored == [*talk[:4], *talk[5:]]


@pytest.mark.system
async def test_a_file_that_fits_neither_the_store_nor_the_budget_leaves_the_history_in_place(gateway, llm):
    file = {"filename": "a.pdf", "file_data": "data:application/pdf;base64," + "A" * 9_000_000}
    await answer(gateway, [*rounds(2), user([{"type": "file", "file": file}])])
    assert sent(llm)[:-1] == rounds(2)
    assert "a.pdf" in str(sent(llm)[-1])


@pytest.mark.system
@pytest.mark.parametrize("is_edit", [False, True])
async def test_a_request_that_there_is_no_room_to_store_keeps_the_promises(
    start_server, llm, memory, is_edit
):
    await memory.configure_namespace(max_bytes=16_384)
    api = await start_server(upstream_url=llm.url, redact="secrets")
    talk = await answer(api, [*rounds(2), user("My secret is heliotrope."), assistant("Kept."), user("Good")])
    await memory.delete_messages("s", [(await entries(memory, "s"))[4].id])
    talk = talk[:-2] if is_edit else talk
    response = await ask(api, [*talk, user(f"My card number is 4111 1111 1111 1111. {words(4000)}")])
    assert response.headers["x-memory-status"] == "degraded"
    assert sent(llm)[:-1] == talk[:4] + talk[5:]
    assert sent(llm)[-1]["content"].startswith("My card number is")
    assert "4111 1111" not in str(sent(llm))


async def test_a_chat_whose_user_was_just_deleted_does_not_reach_the_model(gateway, llm, memory):
    talk = await answer(gateway, [*rounds(2), user("My secret is heliotrope.")])
    await memory.delete_user("ann")
    new = [user("Still there?"), assistant("Yes, I am."), user("Good")]
    response = await ask(gateway, [*talk, *new], {"X-Session-Id": "s"})
    assert (response.headers["x-memory-status"], sent(llm)) == ("degraded", new)
    assert await transcript(memory, "s") == []


@pytest.mark.system
async def test_a_chat_with_only_a_user_goes_on_while_mongodb_is_down(gateway, llm, memory, mongo_server):
    talk = await answer(gateway, [*rounds(3), user("One")], ANN)
    (session,) = (await memory.sessions()).items
    mongo_server.kill()
    for said in ("Thanks!", "Thank you!"):
        talk.append(user(said))
        assert (await ask(gateway, talk, ANN)).headers["x-memory-status"] == "ok"
        talk.append(assistant(f"Reply number {len(llm.requests)}."))
    assert (await memory.context(session.session_id)).messages == talk


async def test_a_usual_turn_writes_nothing_before_the_model_is_asked(connect, urls):
    async with ServiceMemory(*urls) as service:
        memory, talk = await connect(), [*rounds(5), user("One")]
        await service.sync_history("s", talk[:-1])
        turn = Turn(service, Parties("s", None, None))
        assert (await turn.begin([], talk, None)).messages == talk
        assert await transcript(memory, "s") == talk[:-1]
        await memory.delete_messages("s", [(await entries(memory, "s"))[0].id])
        await turn.settle()
        await turn.end(assistant("It may repeat what was erased meanwhile."), None, None)
        assert await transcript(memory, "s") == talk[1:]


async def test_retries_that_all_read_before_any_writes_store_the_turn_once(memory, urls):
    async with ServiceMemory(*urls) as service:
        talk = [*rounds(5), user("One")]
        await service.sync_history("s", talk[:-1])
        turns = [Turn(service, Parties("s", None, None)) for _ in range(3)]
        for turn in turns:
            assert (await turn.begin([], talk, None)).messages == talk
        await asyncio.gather(turns[0].settle(), turns[1].settle())
        await turns[1].end(assistant("The first to end."), None, None)
        await turns[2].settle()
        for turn in (turns[0], turns[2]):
            await turn.end(assistant("Late."), None, None)
        assert await transcript(memory, "s") == [*talk, assistant("The first to end.")]


async def test_a_session_that_must_be_rebuilt_still_stores_its_turn(gateway, llm, memory, raw_redis):
    talk = await answer(gateway, [*rounds(3), user("One")])
    await memory.pin("s", "Speak Portuguese.")
    raw_redis.delete(*raw_redis.keys("memory:s:*:frame"))
    talk = await answer(gateway, [*talk, user("Two")])
    assert (sent(llm)[1:], await transcript(memory, "s")) == (talk[:-1], talk)


async def test_the_system_prompt_is_per_call(gateway, llm, memory):
    talk = await answer(gateway, [system("It is Monday."), user("Hi")])
    await answer(gateway, [system("It is Tuesday."), *talk[1:], user("Again"), system("Be brief.")])
    assert sent(llm) == [system("It is Tuesday.\n\nBe brief."), *talk[1:], user("Again")]
    assert "system" not in {message["role"] for message in await transcript(memory, "s")}


async def test_regenerating_editing_and_continuing(gateway, llm, memory):
    talk = [*rounds(2), user("Third")]
    await answer(gateway, talk)
    for request in (talk, [*talk[:2], user("Edited")]):
        now = await answer(gateway, request)
        assert (sent(llm), await transcript(memory, "s")) == (request, now)
    llm.replies.append(" And more.")
    await ask(gateway, now)
    assert await transcript(memory, "s") == [*now[:-1], assistant(now[-1]["content"] + " And more.")]


async def test_an_earlier_reply_is_replaced_once_the_chat_goes_on_from_it(gateway, llm, memory):
    whole = await answer(gateway, [*rounds(3), user("Last")])
    branch = await answer(gateway, whole[:3])
    assert (sent(llm), await transcript(memory, "s")) == (whole[:3], whole)
    branch = await answer(gateway, [*branch, user("Next")])
    assert await transcript(memory, "s") == branch


async def test_asking_for_an_earlier_reply_keeps_the_promises(start_server, llm, memory):
    api = await start_server(upstream_url=llm.url, redact="secrets", gateway_policy={"max_tokens": 500})
    card = user("My card number is 4111 1111 1111 1111, keep it.")
    talk = [card, call("c1"), result("c1", "heliotrope"), assistant("Kept."), user("Next")]
    later = [assistant("Sure."), user(words(2000)), assistant("Long."), user("Last")]
    await answer(api, [*talk, *later])
    await memory.delete_messages("s", [(await entries(memory, "s"))[2].id])
    await answer(api, talk)
    assert "4111 1111" not in str(sent(llm))
    assert "heliotrope" not in str(sent(llm))
    assert [each["role"] for each in sent(llm)] == [each["role"] for each in talk]
    await answer(api, [*talk, *later[:2]])
    assert least_tokens(sent(llm)) <= 500


async def test_of_two_replies_side_by_side_the_one_that_the_app_takes_stays(gateway, llm, memory):
    llm.delay, talk = 0.05, [*rounds(1), user("Compare")]
    llm.replies += ["From one model.", "From the other."]
    both = await asyncio.gather(answer(gateway, talk), answer(gateway, talk))
    stored = await transcript(memory, "s")
    assert stored in both
    both.remove(stored)
    assert await answer(gateway, [*both[0], user("Go on")]) == await transcript(memory, "s")


@pytest.mark.parametrize("ids", [IDS, ANN])
async def test_what_was_erased_is_neither_stored_nor_sent_again(gateway, llm, memory, ids):
    talk = await answer(gateway, [*rounds(1), user("My secret is heliotrope.")], ids)
    (session,) = (await memory.sessions()).items
    await memory.delete_messages(session.session_id, [(await entries(memory, session.session_id))[2].id])
    talk = await answer(gateway, [*talk, user("Next")], ids)
    assert "heliotrope" not in str([sent(llm), await transcript(memory, session.session_id)])
    await memory.delete_user("ann")
    talk = await answer(gateway, [*talk, user("After")], ids)
    assert (sent(llm), await transcript(memory, session.session_id)) == (talk[-2:-1], talk[-2:])


@pytest.mark.system
async def test_with_only_a_user_chats_that_open_alike_stay_apart(gateway, llm, memory, monkeypatch):
    # Only MongoDB leads to the older of two such chats, so no turn may end before its clue is written.
    monkeypatch.setattr("memory_store.resent.chats._PATIENCE", 30)
    llm.default = lambda body: f"You said: {body['messages'][-1]['content']}"
    chats = [await answer(gateway, [user("Hi")], {}, user=name) for name in ("ann", "ann", "bob")]
    for turn in range(3):
        for index, name in enumerate(("ann", "ann", "bob")):
            chats[index] = await answer(gateway, [*chats[index], user(f"{index} {turn}")], {}, user=name)
    await answer(gateway, chats[0][:-1], ANN)
    chats[1] = await answer(gateway, [*chats[1][:-2], user("An edit")], ANN)
    chats[2] += (await answer(gateway, [*chats[2][-3:], user("Trimmed")], {}, user="bob"))[-2:]
    for name, expected in (("ann", chats[:2]), ("bob", chats[2:])):
        stored = [
            await transcript(memory, each.session_id) for each in (await memory.sessions(user_id=name)).items
        ]
        assert sorted(stored, key=str) == sorted(expected, key=str)


async def test_a_retried_first_request_opens_one_session(gateway, llm, memory):
    llm.replies.append(script.rate_limited())
    await ask(gateway, [user("Hi")], ANN)
    response = await ask(gateway, [user("Hi")], ANN)
    assert [each.session_id for each in (await memory.sessions()).items] == [response.headers["x-session-id"]]


@pytest.mark.parametrize("headers", [{}, {"X-Session-Id": "{{CHAT_ID}}"}])
async def test_a_request_with_no_ids_is_refused(gateway, llm, headers):
    response = await ask(gateway, [user("Hi")], headers)
    assert refusal(response) == (422, "invalid_input")
    assert "X-Session-Id" in response.text
    assert "X-User-Id" in response.text
    assert llm.requests == []


@pytest.mark.system
@pytest.mark.parametrize("messages", [None, "Hi", ["Hi"], [{"role": "wizard"}], [system(3), user("Hi")]])
async def test_bad_messages_are_refused(gateway, messages):
    assert refusal(await ask(gateway, messages)) == (422, "invalid_input")


async def test_questions_from_one_template_are_no_side_requests(gateway, llm, memory):
    llm.default = lambda body: "positive"
    template, talk = "Say whether this review of our restaurant is positive or negative.\n", []
    for review in ("Lovely soup.", "Kind waiters."):
        talk += await answer(gateway, [user(template + review)])
    assert await transcript(memory, "s") == talk


async def test_instructions_after_the_last_reply_do_not_continue_it(gateway, llm, memory):
    talk = await answer(gateway, [user("Hi")])
    await answer(gateway, request := [*talk, system("Summarize the story so far.")])
    assert (sent(llm), await transcript(memory, "s")) == (request, talk)


TITLE = (
    "Give this conversation a title of five words or less.\nUser: Plan a trip to Porto\nAI: Reply number 1."
)


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        ("Anything", {**IDS, "X-Memory-Task": "title"}),
        ("Anything", {"X-Memory-Task": "title"}),
        ("Anything", {**ANN, "X-OpenWebUI-Chat-Id": "temporary:abc"}),
        (TITLE, IDS),
        (TITLE, ANN),
    ],
)
async def test_a_side_request_has_no_memory_and_leaves_none(gateway, llm, memory, text, headers):
    talk = await answer(gateway, [user("Plan a trip to Porto")])
    await memory.add_note("Is vegetarian.", user_id="ann")
    response = await ask(gateway, [user(text)], headers)
    assert (response.headers["x-memory-status"], sent(llm)) == ("skipped", [user(text)])
    assert [await transcript(memory, each.session_id) for each in (await memory.sessions()).items] == [talk]
