"""What the tools that keep notes do and answer. They reach a user's record, never a session's."""

from datetime import UTC, datetime

from memory_store.codec import dumps
from memory_store.errors import InvalidInput
from memory_store.names import UserRef
from memory_store.notes.record import Note
from memory_store.policy import Policy
from memory_store.search.note_lines import note_line
from memory_store.search.notes import NoteSearch
from memory_store.search.passages import CLOSE, OPEN
from memory_store.session.open import open_session, view_as
from memory_store.session.rules import Caller
from memory_store.session.user_notes import visible_record
from memory_store.tokens import count, load_tokenizer
from memory_store.tools.scope import LIST_TOOL, ToolScope
from memory_store.user_memory import edit
from memory_store.user_memory.remove import remove_note


async def remember(scope: ToolScope, text: str) -> str:
    user, _ = await _user(scope, writing=True)
    note, is_new = await edit.remember(scope.searcher.stores, user, scope.redact(text), datetime.now(UTC))
    remark = "" if note.text == text.strip() or not is_new else " Secrets or private details were left out."
    return f"Remembered, as note {note.id}.{remark}" if is_new else f"Already known, as note {note.id}."


async def forget(scope: ToolScope, note_id: str) -> str:
    (user, _), stores = await _user(scope, writing=True), scope.searcher.stores
    record = await visible_record(stores, user, history=True)
    if note_id in record.hidden_ids:
        raise InvalidInput(f"there is no such note: copy its id from {LIST_TOOL}")
    if (note := record.get(note_id)) and note.origin == "person":
        raise InvalidInput("a person added this note, and only a person can remove it")
    if not await remove_note(stores, user, note_id, every_agent=False):
        raise InvalidInput(f"there is no such note: copy its id from {LIST_TOOL}")
    return f"Forgot note {note_id}."


async def list_notes(scope: ToolScope, query: str, offset: int) -> str:
    """The newest or the best match first, and if they don't all fit, the call that continues."""
    user, policy = await _user(scope, writing=False)
    await load_tokenizer(policy.encoding)
    stores = scope.searcher.stores
    if query:
        notes = await (await NoteSearch.open(stores, user)).answering(query, offset + scope.max_tokens // 8)
    else:
        notes = sorted((await visible_record(stores, user, history=True)).notes, key=Note.order, reverse=True)

    def onward(start: int) -> str:
        arguments = {"offset": start} | ({"query": query} if query else {})
        return f"\nFor more, call {LIST_TOOL} with {dumps(arguments)}"

    left = scope.max_tokens - count(OPEN + CLOSE + onward(len(notes)), policy.encoding)
    if left < scope.max_tokens // 2:
        raise InvalidInput("the query is too long: give a few keywords")
    lines: list[str] = []
    for note in notes[offset:]:
        label = f"note {note.id}" + ", by a person" * (note.origin == "person")
        line = note_line(note, label, None if lines else left, policy.encoding)
        left -= count(line, policy.encoding)
        if lines and left < 0:
            return "".join([OPEN, *lines, CLOSE, onward(offset + len(lines))])
        lines.append(line)
    return (
        "".join([OPEN, *lines, CLOSE]) if lines else f"There are no {'such ' * bool(query or offset)}notes."
    )


async def _user(scope: ToolScope, *, writing: bool) -> tuple[UserRef, Policy]:
    """Whose notes the tools reach, if the session's policy allows it, or with no session the client's."""
    if isinstance(scope.target, Caller):
        doc, _ = await open_session(scope.searcher.stores, scope.target, claim=writing)
        view_as(doc, scope.target)
        user, policy = doc.owner_ref, doc.current_policy
    else:
        user, policy = scope.target, scope.policy
    if user is None:
        raise InvalidInput("this conversation has no user to keep notes on")
    if policy.user_memory == "off" or (writing and policy.user_memory == "read"):
        raise InvalidInput(f"notes on the user can't be {'changed' if writing else 'read'} here")
    return user, policy
