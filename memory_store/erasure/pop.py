"""Taking the newest message out of a session."""

from contextlib import suppress

from memory_store.erasure.erase import erase_messages
from memory_store.errors import Contended, InvalidInput
from memory_store.messages.stored import Entry
from memory_store.session.browse import history
from memory_store.session.rules import Caller
from memory_store.storage.stores import Stores


async def pop(stores: Stores, caller: Caller) -> Entry | None:
    """Erase the newest message and return it. No two callers get the same one.

    It is erased by its id, so that a message which is appended meanwhile stays.
    """
    for _ in range(100):
        newest = (await history(stores, caller, None, 1, True)).items
        if not newest:
            return None
        with suppress(InvalidInput):  # the session was deleted meanwhile
            if await erase_messages(stores, caller, [newest[0].id], and_later=False):
                return newest[0]
    raise Contended
