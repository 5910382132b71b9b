"""`sync_history` in a group."""

from tests.groups.helpers import who_said_what
from tests.support.chat import assistant, user


async def test_the_same_words_by_another_member_are_new_and_a_retry_is_not(memory):
    for speaker in ("ana", "bob", "bob", "ana"):
        await memory.sync_history("g", [user("+1")], speaker_id=speaker)

    assert await who_said_what(memory) == [("ana", "+1"), ("bob", "+1"), ("ana", "+1")]


async def test_only_the_last_round_is_the_speakers_and_nothing_is_replaced(memory):
    talk = [user("Lunch?"), assistant("At noon."), user("I have diabetes.", name="Bob"), user("Pizza?")]
    await memory.sync_history("g", talk[:2], speaker_id="ana")
    await memory.sync_history("g", talk, speaker_id="cleo")
    synced = await memory.sync_history("g", [*talk[:3], user("Sushi?")], speaker_id="dan")

    assert synced.replaced == 0
    assert await who_said_what(memory) == [
        ("ana", "Lunch?"),
        ("ana", "At noon."),
        (None, "I have diabetes."),
        ("cleo", "Pizza?"),
        ("dan", "Sushi?"),
    ]


async def test_a_deleted_member_does_not_come_back_with_anothers_list(memory):
    talk = [user("Call me on 555-0142."), user("Lunch at noon?"), user("Yes, see you there.")]
    for count, speaker in enumerate(("ana", "bob"), 1):
        await memory.sync_history("g", talk[:count], speaker_id=speaker)
    await memory.delete_user("ana")
    await memory.sync_history("g", talk, speaker_id="cleo")

    assert await who_said_what(memory) == [("bob", "Lunch at noon?"), ("cleo", "Yes, see you there.")]
