"""Erasing what one speaker has said in groups, which go on without it."""

from contextlib import suppress

from memory_store.erasure.erase import erase_messages
from memory_store.erasure.purge import finish_erasure
from memory_store.errors import InvalidInput, Unreadable
from memory_store.names import UserRef
from memory_store.session.groups import archive_groups
from memory_store.session.rules import Caller
from memory_store.storage.races import a_few_at_once
from memory_store.storage.stores import Stores


async def erase_speaker(stores: Stores, user: UserRef) -> dict[str, Unreadable | None]:
    """Erase their messages in every group, or with an agent in that agent's.

    Returns the keys of the groups, each with the error that kept it from being erased, if any.
    """

    async def erase_in(key: str) -> Unreadable | None:
        try:
            await _erase_in(stores, key, user)
        except Unreadable as error:
            return error
        return None

    reached: dict[str, Unreadable | None] = {}
    for key in await archive_groups(stores, user.namespace):
        state = (await stores.live.states([key], skip_newer=True))[0]
        reached[key] = Unreadable(f"the unarchived messages of {state.id if state else key} can't be read")
    # A group may be forked meanwhile, with a copy of the messages.
    while keys := [key for key in await stores.messages.groups_of(user.shared.key) if key not in reached]:
        reached |= await a_few_at_once(keys, erase_in)
    await stores.note_sources.remove_user(user)
    return reached


async def _erase_in(stores: Stores, key: str, user: UserRef) -> None:
    doc = await stores.sessions.get(key)
    if doc.id and user.agent not in ("", doc.agent):
        return
    if doc.id and (ids := list(await stores.messages.of_speaker(doc, user.shared.key))):
        with suppress(InvalidInput):  # the group was deleted meanwhile
            await erase_messages(stores, Caller(doc.ref), ids, and_later=False)
            return
    await finish_erasure(stores, key)
