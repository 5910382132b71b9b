"""SessionChanges to a session's pins and policy. Each goes to MongoDB, then to Redis."""

from collections.abc import Callable

from memory_store.checks import check_id, check_text
from memory_store.codec import dumps, hash_id, loads
from memory_store.context.system_message import STORED, all_pins
from memory_store.context.window import OPENING, Line, Window
from memory_store.errors import InvalidInput
from memory_store.formats import sendable
from memory_store.policy import Policy, named_user_memory, policy_text, with_sticky
from memory_store.session.archive import drain
from memory_store.session.open import open_session, open_transcript
from memory_store.session.private import switched
from memory_store.session.rebuild import show_change
from memory_store.session.reconcile import expiry
from memory_store.session.rules import Caller
from memory_store.storage.mongo.changes import (
    RecordChanges,
    SessionChanges,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores
from memory_store.tokens import load_tokenizer

MAX_PIN_BYTES = 1 << 20


async def edit_session(
    stores: Stores, caller: Caller, decide: Callable[[SessionDoc], SessionChanges | RecordChanges | None]
) -> None:
    ref = caller.ref
    await open_session(stores, caller)

    def named(doc: SessionDoc) -> SessionChanges | None:
        caller.check(doc)
        changes = decide(doc)
        identity: SessionChanges = {"namespace": ref.namespace, "id": ref.id, "created": doc.created or now()}
        return None if changes is None else {**changes, **identity}

    await show_change(stores, await stores.sessions.edit(ref.key, named))


async def pin(stores: Stores, caller: Caller, text: str, name: str | None) -> str:
    check_text(text, "text", MAX_PIN_BYTES)
    name = hash_id(text)[:12] if name is None else check_id(name, "name")

    def decide(doc: SessionDoc) -> SessionChanges | None:
        pins = dumps(loads(doc.pins) | {name: text})
        if len(pins.encode()) > MAX_PIN_BYTES:
            raise InvalidInput("a session's pins may take 1 MiB in all")
        return None if pins == doc.pins else {"pins": pins}

    await edit_session(stores, caller, decide)
    return name


async def unpin(stores: Stores, caller: Caller, name: str) -> bool:
    if check_id(name, "name") not in await pins(stores, caller):
        return False

    def decide(doc: SessionDoc) -> SessionChanges:
        rest = {other: text for other, text in loads(doc.pins).items() if other != name}
        return {"pins": dumps(rest | ({STORED: None} if name == STORED else {}))}

    await edit_session(stores, caller, decide)
    return True


async def pins(stores: Stores, caller: Caller) -> dict[str, str]:
    transcript = await open_transcript(stores, caller)
    opening = Window.of(
        [Line(r.seq, r.tokens, OPENING, sendable(r.message)) for r in await transcript.opening()], 0
    )
    return all_pins(opening.split()[0], loads(transcript.doc.pins))


async def configure(stores: Stores, caller: Caller, policy: Policy) -> None:
    if not isinstance(policy, Policy):
        raise InvalidInput(f"policy must be a Policy, not {type(policy).__name__}")
    await load_tokenizer(policy.encoding)
    seen, state = await open_session(stores, caller)
    if state.last and policy.encoding != state.encoding:
        raise InvalidInput(f"the session has begun with encoding {state.encoding}, which can't change")
    text = with_sticky(policy_text(policy), seen.policy_after())
    if named_user_memory(text):
        await drain(stores, caller.ref.key)  # the appends so far keep the setting under which they came
    started = await stores.live.stamp(caller.ref.key)

    def decide(doc: SessionDoc) -> SessionChanges:
        fixed = with_sticky(policy_text(policy), doc.fixed_policy or text)
        expires = expiry(fixed, max(doc.active, int(state.last_append)) or started)
        changes: SessionChanges = {"fixed_policy": fixed, "encoding": policy.encoding, "expires": expires}
        if "user_memory" in policy.model_fields_set:
            return {
                **changes,
                "private": switched(doc.user_memory.private, doc.last_seq + 1, policy.user_memory),
            }
        return changes

    await edit_session(stores, caller, decide)
