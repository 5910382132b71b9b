"""What reaches which of a user's sessions: agents, `Policy.user_memory`, and open chats catching up."""

import pytest

from memory_store import Forbidden, Policy
from tests.support.chat import eventually, text, user
from tests.support.stores import everything_stored


async def tell(memory, session_id, words, **ids):
    await memory.append(session_id, [user(words)], user_id="u", **ids)
    await memory.flush(session_id, until="profiled")


async def known(memory, session_id, **ids):
    """What a session gets by its context, its recall and its tools; and what the user's calls give."""
    ids["user_id"] = "u"
    query = "Leeds Tesco penicillin"
    inside = [
        text(await memory.context(session_id, **ids)),
        text(await memory.context(session_id, query=query, recall_from="user", **ids)),
        await memory.tools(session_id, recall_from="user", **ids).run("search_memory", {"query": query}),
    ]
    outside = [str(await memory.notes(**ids)), str(await memory.search(query, **ids))]
    return [
        [{word for word in query.split() if word in each} for each in found] for found in (inside, outside)
    ]


@pytest.fixture
async def told(memory, worker):
    await tell(memory, "shared", "I live in Leeds.")
    await tell(memory, "with doctor", "I'm allergic to penicillin.", agent_id="doctor")
    await tell(memory, "with coach", "I work at Tesco.", agent_id="coach")


async def test_an_agent_knows_what_is_shared_and_what_it_was_told(memory, told, raw_redis):
    for wiped in (False, True):
        for agent, words in (
            ("doctor", {"penicillin"}),
            ("coach", {"Tesco"}),
            ("other", set()),
            (None, set()),
        ):
            inside, outside = await known(memory, f"new {agent}", agent_id=agent)
            assert [*inside, *outside] == [{"Leeds", *words}] * 5, (agent, wiped)
        raw_redis.flushall()
    await memory.context("new doctor", user_id="u", agent_id="doctor")
    await tell(memory, "new doctor", "Hello.")
    raw_redis.flushall()
    assert "penicillin" in text(await memory.context("new doctor"))
    listed = (await memory.sessions(user_id="u", agent_id="coach")).items
    assert [(each.session_id, each.agent_id) for each in listed] == [("with coach", "coach")]


async def test_an_unarchived_session_is_kept_from_other_agents(memory):
    await memory.append("s", [user("I'm allergic to penicillin.")], user_id="u", agent_id="doctor")
    assert not await memory.search("penicillin", user_id="u", agent_id="coach")
    assert await memory.search("penicillin", user_id="u", agent_id="doctor")


async def test_another_agent_is_refused_even_after_the_session_has_expired(memory, told, raw_redis):
    for call in (memory.context, memory.history, memory.flush, memory.delete):
        with pytest.raises(Forbidden, match="another agent"):
            await call("with doctor", agent_id="coach")
    with pytest.raises(Forbidden, match="another agent"):
        await memory.append("with doctor", [user("hello")], agent_id="coach")
    raw_redis.flushall()
    await memory.append("with doctor", [user("hello")], user_id="u", agent_id="coach")
    stats = await memory.stats("with doctor", agent_id="doctor")
    assert (stats.messages, stats.refused, stats.agent_id) == (1, 1, "doctor")


async def test_an_agent_given_late_takes_back_what_was_shared(memory, worker):
    await tell(memory, "s", "I'm allergic to penicillin.")
    await tell(memory, "s", "Thanks.", agent_id="doctor")
    assert await known(memory, "a", agent_id="coach") == [[set()] * 3, [set()] * 2]
    assert "penicillin" in text(await memory.context("b", user_id="u", agent_id="doctor"))


async def test_erasures_reach_an_agents_notes(memory, told, raw_redis, raw_mongo):
    await memory.context("open", user_id="u", agent_id="doctor")
    await memory.delete("with doctor")
    assert b"penicillin" not in everything_stored(raw_redis, raw_mongo)

    for agent in ("coach", "other"):
        await memory.add_note(f"Noted by {agent}.", user_id="u", agent_id=agent)
    await memory.delete_user("u", agent_id="coach")
    stored = everything_stored(raw_redis, raw_mongo)
    assert [word for word in (b"Tesco", b"coach", b"Leeds", b"by other") if word in stored] == [
        b"Leeds",
        b"by other",
    ]
    await memory.delete_user("u")
    stored = everything_stored(raw_redis, raw_mongo)
    assert not [word for word in (b"Leeds", b"other", b"doctor", b'"u"') if word in stored]


@pytest.mark.parametrize(("mode", "sees"), [("read", {"Leeds"}), ("off", set())])
async def test_a_session_can_keep_out_of_the_users_memory(connect, memory, worker, mode, sees):
    private = await connect(policy=Policy(user_memory=mode))
    await tell(memory, "shared", "I live in Leeds.")
    await memory.context("s", user_id="u")  # which Redis then holds with the notes
    assert (await known(private, "s"))[0] == [sees] * 3
    await tell(private, "s", "I work at Tesco.")
    assert [found - {"Tesco"} for found in (await known(memory, "s"))[0]] == [sees] * 3
    assert await known(memory, "next") == [[{"Leeds"}] * 3, [{"Leeds"}] * 2]

    await memory.configure("s", Policy(user_memory="read_write"))
    await tell(memory, "s", "Thanks.")
    assert "Tesco" not in str(await memory.notes(user_id="u"))


async def test_an_added_note_reaches_every_live_session_at_once(memory, raw_mongo):
    names = [f"s{n}" for n in range(25)]
    for name in names:
        await memory.append(name, [user("hello")], user_id="u")
        await memory.context(name)
    await memory.context("agent's", user_id="u", agent_id="a")
    await memory.add_note("Prefers tea.", user_id="u")
    await memory.add_note("Prefers rain.", user_id="u", agent_id="a")
    for name in (*names, "agent's"):
        shown = text(await memory.context(name))
        assert ("tea" in shown, "rain" in shown) == (True, name == "agent's")


@pytest.mark.parametrize("expired", [False, True])
async def test_an_idle_session_takes_up_newer_notes(memory, start_worker, raw_redis, expired):
    await start_worker(idle_after=300 if expired else 0.5)
    await tell(memory, "first", "I live in Boston.")
    await tell(memory, "open", "Hello.")
    assert "Boston" in text(await memory.context("open"))
    await tell(memory, "second", "I live in Denver now.")
    if expired:
        assert "Denver" not in text(await memory.context("open")), "a busy session keeps its prefix"
        raw_redis.flushall()
        assert "Denver" in text(await memory.context("open"))
    else:

        async def caught_up():
            return "Denver" in text(await memory.context("open"))

        await eventually(caught_up)
