"""Messages that the release took for chat messages are read right, and it refuses what it can't hold."""

import pytest

from memory_store import Policy
from tests.formats.rules import assert_accepted
from tests.formats.talk import tool_round
from tests.support.chat import eventually, rounds, transcript, user


async def test_anthropic_tool_turns_stay_together(released, connect, start_worker):
    old = await released.connect(policy=Policy(max_tokens=600))
    talk = [
        each
        for n in range(30)
        for each in tool_round("anthropic", found=f"code KX-{4000 + n}", call_id=f"c{n}")
    ]
    await old.append("s", talk[:8])
    new = await connect()
    for step in ("as the release left it", "folded"):
        for budget in range(60, 300, 17):
            assert_accepted(
                "anthropic", (await new.context("s", format="anthropic", max_tokens=budget)).request
            )
        assert_accepted("openai", (await new.context("s")).request)
        if step != "folded":
            await old.append("s", talk[8:])
            await start_worker()
            await new.flush("s", until="summarized")
    assert "KX-40" in (await new.context("s")).summary
    assert await transcript(new, "s") == talk
    assert (await old.context("s")).messages


async def test_input_text_parts_reach_search_and_notes(released, connect, start_worker):
    old = await released.connect()
    await old.append(
        "s", [user([{"type": "input_text", "text": "I'm allergic to penicillin."}])], user_id="u"
    )
    await released.start_worker()
    await old.flush("s", until="profiled")
    await released.stop_worker()
    assert not await old.search("penicillin", session_id="s")

    new = await connect()
    await start_worker()

    async def found():
        return await (await connect()).search("penicillin", session_id="s")

    await eventually(found)
    await new.flush("s", until="profiled")
    assert "penicillin" in str(await new.notes(user_id="u"))


async def test_the_release_refuses_only_the_sessions_that_it_cannot_hold(released, memory, worker):
    old = await released.connect()
    await old.append("its own", rounds(1))
    await memory.append("gemini", tool_round("gemini"))
    await memory.append("agent's", rounds(1), user_id="u", agent_id="a")
    for name in ("gemini", "agent's"):
        await memory.flush(name)
        with pytest.raises(RuntimeError, match="upgrade"):
            await old.history(name)
    await old.append("its own", rounds(1))
    assert len((await old.context("its own")).messages) == 4
