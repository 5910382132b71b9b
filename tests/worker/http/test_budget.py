"""Other tokenizers than OpenAI's, over HTTP."""

import random

from tests.support.chat import assistant, user
from tests.support.providers_count import providers_count, text_of_kind
from tests.worker.http.helpers import refusal


async def test_a_reply_brings_the_providers_count(api):
    question = user(text_of_kind(random.Random(0), "hindi", 1000))
    await api.call("append", session_id="s", messages=[question], policy={"max_tokens": 2000})
    counted = providers_count((await api.call("context", session_id="s"))["messages"])
    await api.call("append", session_id="s", messages=[assistant("ठीक है")], prompt_tokens=counted)
    assert providers_count((await api.call("context", session_id="s"))["messages"]) <= 2000 < counted


async def test_a_caller_may_name_only_the_tokenizers_that_the_server_lists(start_server, tmp_path, raw_redis):
    api = await start_server(http_tokenizers=f"hf:{tmp_path}/first, {tmp_path}/second")
    for call, arguments in (("append", {"messages": [user("Hello")]}), ("configure", {})):
        for name, cause in (
            ("first", "could not be loaded"),
            ("second", "could not"),
            ("third", "be listed"),
        ):
            policy = {"encoding": f"hf:{tmp_path}/{name}"}
            response = await api.attempt(call, session_id="s", policy=policy, **arguments)
            assert refusal(response)[1] == "invalid_input"
            assert cause in response.text
    assert not raw_redis.dbsize()
