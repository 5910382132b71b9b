"""One session, through each provider's own SDK in turn, against a server that checks what arrives."""

import json
from base64 import urlsafe_b64decode

import anthropic
import openai
import pytest
from google import genai

from memory_store import Policy
from tests.formats import rules
from tests.formats.talk import FORMATS, SPEAKS, secret, secret_start
from tests.integrations.providers import THINKING, Providers, function_call, tool_use
from tests.support.chat import system, words
from tests.support.llm import Raw

SIGNATURE = "+/+/" + secret("gemini", 300)


class AllProviders(Providers):
    def _choose(self, request):
        if request.path.endswith(":generateContent"):
            rules.assert_accepted("gemini", {"contents": request.body["contents"]})
            reply = self.replies.popleft()
            parts = [{"text": reply}] if isinstance(reply, str) else reply
            return Raw(200, {"candidates": [{"content": {"role": "model", "parts": parts}}]})
        if request.path.endswith("/chat/completions"):
            rules.assert_accepted("openai", {"messages": request.body["messages"]})
            reply = self.replies.popleft()
            (message,) = SPEAKS["openai"].reply(*((reply,) if isinstance(reply, str) else ("", reply)))
            choice = {"index": 0, "message": message | {"refusal": None, "annotations": []}}
            return Raw(200, {"id": "c", "object": "chat.completion", "model": "m", "choices": [choice]})
        return super()._choose(request)


def callers(url):
    """For each format, a function from a context's request to the messages to append."""
    base = url.removesuffix("/v1")
    gpt = openai.OpenAI(base_url=url, api_key="k", max_retries=0)
    claude = anthropic.Anthropic(base_url=base, api_key="k", max_retries=0)
    gemini = genai.Client(api_key="k", http_options={"base_url": base})
    return {
        "openai": lambda request: [gpt.chat.completions.create(model="m", **request).choices[0].message],
        "responses": lambda request: gpt.responses.create(model="m", **request).output,
        "anthropic": lambda request: [claude.messages.create(model="m", max_tokens=99, **request)],
        "gemini": lambda request: [
            gemini.models.generate_content(model="m", **request).candidates[0].content
        ],
    }


def calling(name, number):
    return {
        "openai": [(f"call_{number}", "lookup", {"n": number})],
        "responses": function_call("lookup", number, n=number),
        "anthropic": [THINKING, tool_use("lookup", f"call_{number}", n=number)],
        "gemini": [
            {"functionCall": {"name": "lookup", "args": {"n": number}}, "thoughtSignature": SIGNATURE}
        ],
    }[name]


@pytest.mark.system
@pytest.mark.parametrize("instructions", [None, "Be brief."])
async def test_a_session_changes_provider_at_every_round(connect, worker, instructions):
    memory = await connect(policy=Policy(max_tokens=1200))
    with AllProviders() as server:
        call = callers(server.url)
        await memory.append("s", [system("Be kind.")])
        for number, name in enumerate(FORMATS * 3):
            server.replies.extend([calling(name, number), words(40)])
            answer = SPEAKS[name].results([(f"call_{number}", "lookup", words(60))])
            await memory.flush("s", until="summarized")
            await memory.append("s", SPEAKS[name].ask(words(40)))
            for after in (answer, [system("From now on, answer in French.")] * (number == 0)):
                await memory.flush("s", until="summarized")
                context = await memory.context("s", format=name, instructions=instructions)
                await memory.append("s", [*call[name](context.request), *after])
            sent = json.dumps(server.bodies[-1])
            assert (instructions or "Be kind.") in sent
            assert number == 0 or "answer in French" in sent
            assert ("encrypted_content" in sent) == (name == "responses")
            assert '"thinking"' not in sent or name == "anthropic"
            if name == "gemini":
                signature = server.bodies[-1]["contents"][-2]["parts"][0]["thoughtSignature"]
                assert urlsafe_b64decode(signature) == urlsafe_b64decode(SIGNATURE)
            else:
                assert secret_start("gemini") not in sent
            if name == "anthropic" and number < len(FORMATS):
                assert server.block_types()[-2:] == ["thinking", "tool_use"]
    assert context.summary
    assert context.coverage.summarized
