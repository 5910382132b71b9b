"""Notes with a key."""

from datetime import timedelta

import pytest

from memory_store import InvalidInput
from tests.notes.helpers import DAY, reply, say, with_llm
from tests.support.chat import user
from tests.support.llm import ScriptedLLM

ANA = {"user_id": "ana"}


async def test_a_key_has_one_note_and_a_past(memory):
    await memory.context("open", **ANA)
    pro = await memory.add_note("Pro", key="plan", **ANA)
    assert await memory.add_note("Pro", key="plan", **ANA) == pro
    basic = await memory.add_note("Basic", key="plan", **ANA)
    await memory.add_note("Basic", key="套餐.$x", **ANA)
    await memory.add_note("Likes tea.", **ANA)
    assert await memory.profile(**ANA) == {"plan": "Basic", "套餐.$x": "Basic"}
    (ended,) = [note for note in await memory.notes(**ANA, history=True) if note.status != "current"]
    assert (ended.id, ended.until, ended.replaced_by) == (pro.id, basic.at, basic.id)
    summary = (await memory.context("open")).summary
    assert "- plan: Basic\n" in summary
    assert "Pro" not in summary


@pytest.mark.parametrize(
    "given", [{"key": ""}, {"key": 7}, {"key": "k" * 65}, {"key": "k", "session_id": "s"}]
)
async def test_a_bad_key_is_refused(memory, given):
    with pytest.raises(InvalidInput, match="key"):
        await memory.add_note("Pro", **ANA, **given)


@pytest.mark.system
async def test_the_model_sets_keys_and_overrules_no_person(memory, start_worker):
    async def tell(session_id, key, value, day, **options):
        llm.default = reply({"op": "add", "key": key, "text": f"Their {key} is {value}."})
        said, at = [user(f"My {key} is {value} now.")], DAY + timedelta(days=day)
        await say(memory, said, session_id, "profiled", at=at, **ANA, **options)

    await memory.add_note("Pro", key="plan", **ANA)
    with ScriptedLLM() as llm:
        await start_worker(**with_llm(llm))
        await tell("a", "home", "Lisbon", 1)
        await tell("b", "home", "Porto", 2)
        await tell("imported late", "home", "Faro", 0)
        await tell("c", "plan", "Gold", 3, agent_id="coach")
        await tell("d", "team", "Benfica", 3, agent_id="coach")
    assert await memory.profile(**ANA) == {"home": "Their home is Porto.", "plan": "Pro"}
    await memory.add_note("Braga", key="team", **ANA)
    assert await memory.profile(**ANA, agent_id="coach") == {
        "home": "Their home is Porto.",
        "plan": "Pro",
        "team": "Braga",
    }
    assert not [n for n in await memory.notes(**ANA, agent_id="coach") if "Benfica" in n.text]
