import asyncio

import pytest

from memory_store import Conflict, Forbidden, InvalidInput, Policy, redact_secrets
from tests.support.chat import assistant, call, entries, result, rounds, system, transcript, user

TALK = rounds(3, size=5)
U1, A1, U2, A2, U3, A3 = TALK
NEW, OTHER = user("What about Porto?"), assistant("Something else entirely.")
STEPS = [call("c1"), result("c1", "sunny")]


def wrapped(message):
    return user(f"### Task:\nUse this.\n<context>A page.</context>\n{message['content']}")


def picture(name):
    return user(
        [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": name}}]
    )


GO, OK = user("go on"), assistant("ok")
MORE = assistant("And there is more.")
LONGER = assistant(f"{A3['content']} {MORE['content']}")
THOUGHT = assistant("<think>Hm.</think>\n" + A1["content"], reasoning_content="Hm.")
CAT, DOG = picture("https://example.com/cat.png"), picture("https://example.com/dog.png")
EDITED = user(U3["content"] + " for four")

# What is stored, what the app sends, and what is stored then.
CASES = {
    "the same again": (TALK, TALK, TALK),
    "a new turn": (TALK, [*TALK, NEW], [*TALK, NEW]),
    "several new turns": (TALK[:1], TALK, TALK),
    "the last few": (TALK, [A2, U3, A3, NEW], [*TALK, NEW]),
    "only the last": (TALK, [NEW], [*TALK, NEW]),
    "only the last, said before": (TALK, [U3], [*TALK, U3]),
    "only the last round, asked before": (TALK, [U2, OTHER], [*TALK, U2, OTHER]),
    "the first and the last few": (TALK, [U1, U3, A3, NEW], [*TALK, NEW]),
    "a summary and the last few": (TALK, [user("So far: rain."), U3, A3, NEW], [*TALK, NEW]),
    "a chat that repeats itself": ([GO, OK, GO], [GO, OK, GO, OK, GO], [GO, OK, GO, OK, GO]),
    "its last few": ([GO, OK, GO, OK], [GO, OK, GO], [GO, OK, GO, OK, GO]),
    "a round again, and a new question": (
        [U1, A1, GO, OK, U3, A3],
        [GO, OK, NEW],
        [U1, A1, GO, OK, U3, A3, GO, OK, NEW],
    ),
    "the same reply, and a longer ok": (
        [U1, OK, GO],
        [OK, user("go on then")],
        [U1, OK, GO, user("go on then")],
    ),
    "an edit among the last few": (TALK, [A1, U2, A2, NEW], [*TALK[:4], NEW]),
    "a regeneration among the last few": (TALK, [A2, U3], TALK[:5]),
    "a second ok": ([system("Hi"), GO], [system("Hi"), GO, GO], [system("Hi"), GO, GO]),
    "new turns that end as it began": ([GO], [GO, OK, U1, A1, GO], [GO, OK, U1, A1, GO]),
    "only the last round, had before": (TALK, [U2, A2], [*TALK, U2, A2]),
    "a continuation that the app keeps apart": ([U1, LONGER], [U1, A3, MORE, NEW], [U1, A3, MORE, NEW]),
    "a regeneration": (TALK, TALK[:5], TALK[:5]),
    "a regeneration of the first reply": (TALK[:2], [U1], [U1]),
    "a regeneration of a reply with steps": ([U1, A1, U2, *STEPS, A2], [U1, A1, U2], [U1, A1, U2]),
    "another reply": (TALK, [*TALK[:3], OTHER], [*TALK[:3], OTHER]),
    "a late retry": (TALK, TALK[:3], TALK),
    "an edit": (TALK, [U1, A1, NEW], [U1, A1, NEW]),
    "an edit that only adds words": (TALK, [*TALK[:4], EDITED], [*TALK[:4], EDITED]),
    "that edit with its reply": (TALK, [*TALK[:4], EDITED, OTHER], [*TALK[:4], EDITED, OTHER]),
    "an edit of the picture": ([U1, A1, CAT, A2], [U1, A1, DOG], [U1, A1, DOG]),
    "an edit of the first message": (TALK, [NEW], [*TALK, NEW]),
    "an edit in place": (
        [U1, A1, U2, *STEPS, A2],
        [U1, OTHER, U2, A2, NEW],
        [U1, OTHER, U2, *STEPS, A2, NEW],
    ),
    "a continuation": (TALK, [*TALK[:5], LONGER, NEW], [*TALK[:5], LONGER, NEW]),
    "a reply that the app never got": (TALK, [*TALK[:5], NEW], [*TALK, NEW]),
    "no steps": ([U1, *STEPS, A1], [U1, A1, NEW], [U1, *STEPS, A1, NEW]),
    "no reasoning": ([U1, THOUGHT], [U1, A1, NEW], [U1, THOUGHT, NEW]),
    "trimmed text": (
        TALK,
        [*TALK[:3], assistant("answer 1 [...] green"), U3, assistant("answer 2…"), NEW],
        [*TALK, NEW],
    ),
    "a template for one turn": ([U1, A1, wrapped(U2), A2], [*TALK[:4], NEW], [U1, A1, wrapped(U2), A2, NEW]),
    "a changed system prompt": (
        [system("Monday"), U1, A1],
        [system("Tuesday"), U1, A1, NEW, system("Be brief.")],
        [system("Monday"), U1, A1, NEW],
    ),
    "another conversation": (TALK, [NEW, OTHER, GO], [*TALK, NEW, OTHER, GO]),
}


@pytest.mark.parametrize("case", CASES)
async def test_what_an_app_sends_again(memory, case):
    stored, sent, expected = CASES[case]
    await memory.sync_history("s", stored)
    await memory.sync_history("s", sent)
    assert await transcript(memory, "s") == expected
    assert (await memory.sync_history("s", sent)).ids == []
    assert await transcript(memory, "s") == expected


async def test_the_result_says_what_happened(memory):
    first = await memory.sync_history("s", TALK)
    assert first.ids == [entry.id for entry in await entries(memory, "s")]
    assert not (await memory.sync_history("s", TALK[:3])).is_current
    edit = await memory.sync_history("s", [U1, A1, NEW])
    assert (len(edit.ids), edit.replaced, edit.is_current) == (1, 4, True)


async def test_an_app_can_go_back_to_an_earlier_version(memory):
    for sent in (TALK, [U1, A1, NEW, OTHER], [*TALK, GO]):
        await memory.sync_history("s", sent)
    assert await transcript(memory, "s") == [*TALK, GO]


async def test_concurrent_calls_store_each_message_once(connect):
    clients = [await connect() for _ in range(3)]
    for sent in (TALK[:1], TALK, TALK[:5], [U1, A1, NEW]):
        await asyncio.gather(*(client.sync_history("s", sent) for client in clients * 2))
        assert await transcript(clients[0], "s") == sent


ERASURES = {
    "the last message": (lambda m, ids: m.delete_messages("s", ids[-1:]), TALK[:5]),
    "one in the middle": (lambda m, ids: m.delete_messages("s", ids[2:3]), [U1, A1, A2, U3, A3]),
    "a rewind": (lambda m, ids: m.rewind("s", before=ids[2]), [U1, A1]),
    "the session": (lambda m, ids: m.delete("s"), []),
    "the user": (lambda m, ids: m.delete_user("ann"), []),
}


@pytest.mark.parametrize("erasure", ERASURES)
async def test_erased_messages_stay_erased(memory, raw_redis, raw_mongo, erasure):
    erase, left = ERASURES[erasure]
    ids = (await memory.sync_history("s", TALK[:5], user_id="ann")).ids
    await erase(memory, ids + (await memory.append("s", [A3], user_id="ann")).ids)
    assert "question" not in str(list(raw_mongo.synced.find()))
    await memory.sync_history("s", TALK, user_id="ann")
    assert await transcript(memory, "s") == left
    raw_redis.flushall()
    for sent in ([NEW], [NEW, OTHER], [NEW, OTHER, U2]):  # said again later, it is a new message
        await memory.sync_history("s", [*TALK, *sent], user_id="ann")
        assert await transcript(memory, "s") == [*left, *sent]


@pytest.mark.parametrize("count", [1, 2])
async def test_an_erased_question_stays_erased_without_its_template(memory, count):
    ids = (await memory.sync_history("s", [wrapped(U1), A1])).ids
    await memory.delete_messages("s", ids[:count])
    await memory.sync_history("s", [U1, A1, NEW])
    assert await transcript(memory, "s") == [U1, A1, NEW][count:]


@pytest.mark.parametrize("again", [[GO], [GO, OK]])
async def test_a_deleted_chat_that_repeats_its_opening_stays_deleted(memory, again):
    deleted = [GO, OK, U1, A1]
    await memory.sync_history("s", deleted)
    await memory.delete("s")
    for sent in (again, again, [GO, OK, NEW]):
        await memory.sync_history("s", [*deleted, *sent])
        assert await transcript(memory, "s") == sent


async def test_erased_messages_stay_erased_in_another_form(memory):
    long = "The spare key to the boathouse is under the blue flowerpot, next to the old well."
    ids = (await memory.sync_history("s", [U1, assistant(long), wrapped(U2)])).ids
    await memory.delete_messages("s", ids[1:])
    await memory.sync_history("s", [U1, assistant(long[:15]), U2, NEW])
    assert await transcript(memory, "s") == [U1, NEW]


@pytest.mark.system
@pytest.mark.parametrize(
    "large", [picture("data:image/png;base64," + "A" * 9_000_000), user("好 " * 2_200_000)]
)
async def test_a_message_that_is_too_large_is_refused_only_once(memory, large):
    with pytest.raises(InvalidInput, match=r"messages\[2\].*8 MiB"):
        await memory.sync_history("s", [U1, A1, large])
    assert len((await memory.sync_history("s", [U1, A1, large, A2, U3])).ids) == 5
    again = await memory.sync_history("s", [U1, A1, large, A2, U3, A3])
    assert (len(again.ids), again.replaced) == (1, 0)
    stored = await transcript(memory, "s")
    assert "bytes shortened" in str(stored.pop(2))
    assert stored == [U1, A1, A2, U3, A3]


@pytest.mark.system
async def test_a_list_may_be_larger_than_one_append(memory):
    photos = [picture("data:image/png;base64," + letter * 7_000_000) for letter in "ABCDE"]
    assert len((await memory.sync_history("s", photos)).ids) == 5


async def test_an_erased_place_takes_another_message(memory):
    ids = (await memory.sync_history("s", TALK)).ids
    await memory.delete_messages("s", ids[4:])
    await memory.sync_history("s", [*TALK[:4], NEW])
    assert await transcript(memory, "s") == [*TALK[:4], NEW]
    await memory.delete("s")
    await memory.sync_history("s", [GO, OK, user("Hello")])
    assert await transcript(memory, "s") == [GO, OK, user("Hello")]


async def test_a_session_that_was_never_synced_leaves_no_fingerprints(memory, raw_mongo):
    await memory.delete_messages("s", (await memory.append("s", TALK)).ids[:1])
    await memory.delete("s")
    assert list(raw_mongo.synced.find()) == []


async def test_a_usual_turn_is_two_round_trips_to_redis(connect, monkeypatch):
    memory = await connect(policy=Policy(max_tokens=1000))
    talk = rounds(600, size=2)
    await memory.sync_history("s", talk)
    shard, sent = type(memory._stores.redis.home), []
    send = shard.send
    monkeypatch.setattr(
        shard, "send", lambda self, command, *rest: sent.append(command[0]) or send(self, command, *rest)
    )
    monkeypatch.setattr(memory._stores, "sessions", None)
    assert len((await memory.sync_history("s", [*talk, NEW])).ids) == 1
    assert sent == ["MGET", "EVALSHA"]
    monkeypatch.undo()
    await memory.sync_history("s", [*talk[:4], GO])
    assert await transcript(memory, "s") == [*talk[:4], GO]


async def test_redacted_messages_are_known_again(connect):
    memory = await connect(redact=redact_secrets)
    sent = [U1, A1, user("My card number is 4111 1111 1111 1111, keep it."), A2]
    await memory.sync_history("s", sent)
    again = await memory.sync_history("s", [*sent, NEW])
    assert (len(again.ids), again.replaced) == (1, 0)
    assert "4111 1111" not in str(await transcript(memory, "s"))


async def test_a_refused_list_changes_nothing(memory):
    await memory.sync_history("s", TALK, user_id="ann")
    with pytest.raises(Forbidden):
        await memory.sync_history("s", [U1, A1, NEW], user_id="bob")
    with pytest.raises(InvalidInput, match=r"messages\[3\]"):
        await memory.sync_history("s", [U1, A1, NEW, {"role": "wizard", "content": "Hi"}])
    with pytest.raises(InvalidInput, match="at least one"):
        await memory.sync_history("s", [])
    assert await transcript(memory, "s") == TALK


async def test_a_late_reply_is_refused_at_once(memory):
    await memory.sync_history("s", TALK[:3], user_id="ann")
    await memory.delete_user("ann")
    with pytest.raises(Conflict, match="was deleted"):
        await asyncio.wait_for(memory.sync_history("s", TALK[:4]), 10)
    assert await transcript(memory, "s") == []


async def test_an_edit_in_place_leaves_private_messages_private(connect):
    private, memory = await connect(policy=Policy(user_memory="off")), await connect()
    secret = user("My diagnosis is zebracode.")
    await private.sync_history("s", [U1, A1, secret, A2], user_id="ann")
    await memory.configure("s", Policy(user_memory="read_write"))
    await memory.sync_history("s", [U1, OTHER, secret, A2, NEW], user_id="ann")
    assert await memory.search("zebracode", user_id="ann") == []
    assert await transcript(memory, "s") == [U1, A1, secret, A2, NEW]
