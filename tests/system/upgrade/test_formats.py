"""Messages that the first release took for chat messages are read right."""

import pytest

from memory_store import Policy
from tests.formats.rules import assert_accepted
from tests.formats.talk import tool_round
from tests.support.chat import eventually, transcript, user
from tests.system.upgrade.release import FIRST

pytestmark = pytest.mark.parametrize("release", [FIRST], indirect=True)


async def test_anthropic_tool_turns_stay_together(released, connect, start_worker):
    old = await released.connect(policy=Policy(max_tokens=600))
    talk = [
        each
        for n in range(30)
        for each in tool_round("anthropic", found=f"code KX-{4000 + n}", call_id=f"c{n}")
    ]
    await old.append("s", talk[:8])
    await old.append("s", talk[8:])
    new = await connect()
    for step in ("as the release left it", "folded"):
        for budget in range(60, 300, 17):
            assert_accepted(
                "anthropic", (await new.context("s", format="anthropic", max_tokens=budget)).request
            )
        assert_accepted("openai", (await new.context("s")).request)
        if step != "folded":
            await start_worker()
            await new.flush("s", until="summarized")
    assert "KX-40" in (await new.context("s")).summary
    assert await transcript(new, "s") == talk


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
