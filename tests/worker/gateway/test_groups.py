"""A group through the gateway, with X-Speaker-Id."""

from aiohttp import web

from tests.groups.helpers import speak, who_said_what
from tests.support.chat import user
from tests.worker.gateway.helpers import answer, ask, sent


def ids(speaker):
    return {"X-Session-Id": "g", "X-Speaker-Id": speaker}


async def test_each_message_and_its_reply_are_the_speakers(gateway, llm, memory):
    await answer(gateway, [user("Call me on 555-0142.")], ids("ana"), user="a tracking id")
    await answer(gateway, [user("Call me on 555-0142.")], ids("bob"))

    assert [message.get("name") for message in sent(llm)] == ["ana", None, "bob"]
    await memory.delete_user("ana")
    assert await who_said_what(memory) == [("bob", "Call me on 555-0142."), ("bob", "Reply number 2.")]
    for headers in ({"X-Speaker-Id": "ana"}, ids("ana") | {"X-User-Id": "ana"}):
        response = await ask(gateway, [user("Hi")], headers)
        assert (response.is_client_error, "X-Speaker-Id needs" in response.text) == (True, True)


async def test_a_reply_is_stored_though_others_have_spoken_meanwhile(gateway_to, memory):
    async def upstream(request):
        await speak(memory, "bob", "Meanwhile.")
        message = {"role": "assistant", "content": "Noon."}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

    await answer(await gateway_to(upstream), [user("When?")], ids("ana"))

    assert await who_said_what(memory) == [("ana", "When?"), ("bob", "Meanwhile."), ("ana", "Noon.")]


async def test_the_http_calls_take_and_give_a_speaker(gateway):
    await gateway.call("append", session_id="g", speaker_id="ana", messages=[user("Hello.")])

    context = await gateway.call("context", session_id="g", speaker_id="bob")
    (entry,) = (await gateway.call("history", session_id="g"))["items"]
    assert (context["messages"], entry["speaker_id"]) == ([user("Hello.", name="ana")], "ana")
