"""The client that a backend holds.

Each public coroutine of `Memory` is also a call of the HTTP API, which `memory_worker.calls` derives from
its signature and docstring. A new one needs only a line in `SyncMemory`.
"""

import asyncio
import copy
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field

from memory_store.checks import check_flag, check_id, check_number, check_redact
from memory_store.codec import dumps
from memory_store.context.result import Context
from memory_store.context.target import Target, check_instructions, check_target
from memory_store.erasure import erase, offboard
from memory_store.errors import BudgetTooSmall, InvalidInput
from memory_store.export import Records, export
from memory_store.flush import flush
from memory_store.fork import fork
from memory_store.formats import FormatName
from memory_store.json_size import SMALL
from memory_store.messages.stored import Entry
from memory_store.names import UserRef, user_ref
from memory_store.notes.record import Note
from memory_store.policy import Policy, policy_text, stored_policy
from memory_store.resent.given import Given
from memory_store.resent.sync import Synced, sync_history
from memory_store.search.embedders.protocol import Embedder
from memory_store.search.ration import Ration
from memory_store.search.searcher import Hits, Searcher, check_query, check_scope
from memory_store.search.speaker_notes import with_speaker_notes
from memory_store.session import append, browse, edit, tenant
from memory_store.session.append import Appended, Checked
from memory_store.session.browse import Page, SessionInfo, Stats
from memory_store.session.calibrate import Calibrator
from memory_store.session.metadata import check_metadata
from memory_store.session.namespace import UNCHANGED, NamespaceSettings, configure_namespace, settings_of
from memory_store.session.open import open_session, open_transcript
from memory_store.session.read import Reader, fill
from memory_store.session.rules import Caller, budget_for, caller_of, stored_id
from memory_store.session.tenant import Usage, UserInfo
from memory_store.session.update import update_session
from memory_store.session.user_notes import visible_record
from memory_store.signatures import (
    Agent,
    Conversation,
    Cursor,
    Id,
    Ids,
    MaxBytes,
    Messages,
    NoteKey,
    NoteText,
    Owner,
    PageSize,
    PinText,
    Positive,
    ProfileKeys,
    Removed,
    ReplyField,
    Scope,
    Speaker,
    Subject,
    UserOrOwner,
)
from memory_store.storage.stores import Stores
from memory_store.tokens import load_tokenizer
from memory_store.tools.memory_tools import MemoryTools
from memory_store.tools.scope import ToolScope
from memory_store.user_memory import edit as note_edits
from memory_store.user_memory import forget as forgetting
from memory_store.user_memory.forget import Forgotten
from memory_store.user_memory.remove import remove_note

if TYPE_CHECKING:
    from redis.asyncio import Redis, RedisCluster

    from memory_store.storage.mongo.connection import Client


class Memory:
    """Conversation memory on Redis and MongoDB, for one event loop.

    Give URLs or ready clients; only connections made from URLs are closed with it. `policy` applies to
    the sessions that this client appends to. An append raises `BacklogFull` once its session has
    `max_backlog` unarchived messages, or all sessions together have `max_backlog_bytes`.

    With an `embedder`, the same as the workers', search also goes by meaning. This process keeps up to
    `search_cache_bytes` of search indexes.

    Every call on a session takes a `user_id`. The first one given owns the session, and any other
    raises `Forbidden`. So it is with `agent_id`: what a user says to one agent reaches no other. Calls that
    only browse, such as `history`, check both and claim nothing.

    A session that is given a `speaker_id` instead is a group. It has no owner, and refuses any `user_id`.

    `redact` is applied to all text before it is stored: see `redact_secrets`.
    """

    def __init__(
        self,
        redis: "str | Redis | RedisCluster",
        mongo: "str | Client",
        *,
        namespace: str = "default",
        policy: Policy | None = None,
        embedder: Embedder | None = None,
        search_cache_bytes: int = 256 << 20,
        max_backlog: int = 100_000,
        max_backlog_bytes: int = 1 << 30,
        redact: Callable[[str], str] | None = None,
    ) -> None:
        if policy is not None and not isinstance(policy, Policy):
            raise InvalidInput(f"policy must be a Policy, not {type(policy).__name__}")
        self._namespace = check_id(namespace, "namespace")
        self._redact = None if redact is None else check_redact(redact)
        self._policy = policy
        self._policy_text = policy_text(policy) if policy else ""
        self._limits = append.Limits(
            check_number(max_backlog, "max_backlog", 1),
            check_number(max_backlog_bytes, "max_backlog_bytes", 1),
        )
        self._stores = Stores(redis, mongo)
        self._reader = Reader(self._stores)
        self._calibrator = Calibrator(self._stores)
        cache_bytes = check_number(search_cache_bytes, "search_cache_bytes", 0)
        self._searcher = Searcher(self._stores, embedder, cache_bytes)
        self._ration: Ration | None = None
        self._shares_stores = False
        self._may_raise_limit = True

    async def __aenter__(self) -> Self:
        await load_tokenizer((self._policy or stored_policy(None)).encoding)
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections, unless they are shared from another client."""
        if not self._shares_stores:
            self._searcher.cache.clear()
            await self._reader.close()
            await self._stores.close()

    @property
    def namespace(self) -> str:
        return self._namespace

    def with_namespace(self, name: str) -> Self:
        """A client for another tenant, on the same connections."""
        other = copy.copy(self)
        other._namespace, other._shares_stores = check_id(name, "namespace"), True
        return other

    async def append(
        self,
        session_id: Id,
        messages: Messages,
        *,
        user_id: Owner = None,
        agent_id: Agent = None,
        speaker_id: Speaker = None,
        idempotency_key: Id | None = None,
        at: datetime | None = None,
        importance: Annotated[float, Field(ge=0)] = 1.0,
        metadata: Mapping[str, Any] | None = None,
        if_version: Annotated[int, Field(ge=0, le=2**53)] | None = None,
        prompt_tokens: Annotated[int, Field(ge=0, le=2**53)] | None = None,
    ) -> Appended:
        """Store messages, together and in order. Only Redis is asked.

        Args:
            messages: OpenAI chat messages, Responses items, Anthropic messages or Gemini contents. In
                Python, dicts or SDK objects.
            idempotency_key: Sent again with the same key, the messages are not stored twice. Over HTTP,
                the same as the Idempotency-Key header, for keys that a header can't hold.
            at: When the messages were said.
            importance: Above 1, the messages are quoted in memory once they leave the window.
            if_version: A context's `version`. The append is refused if anything was erased since.
            prompt_tokens: What the provider counted for the request that this reply answers, cached tokens
                included. The session's later contexts then fit the budget by that provider's count too.

        Raises:
            Conflict: The key came with other messages, `if_version` is out of date, or this is a reply
                with no `user_id` to a session that was just deleted.
        """
        caller = self._caller(session_id, user_id, agent_id, speaker_id)
        if idempotency_key is not None:
            check_id(idempotency_key, "idempotency_key")
        if if_version is not None:
            check_number(if_version, "if_version", 0, 2**53)
        if prompt_tokens is not None:
            check_number(prompt_tokens, "prompt_tokens", 0, 2**53)
        check = partial(append.check_append, messages, at, importance, metadata, self._redact)
        given = check() if append.is_small(messages, metadata) else await asyncio.to_thread(check)
        return await self._append(caller, given, if_version, None, prompt_tokens, idempotency_key)

    async def _append(
        self,
        caller: Caller,
        given: Checked,
        version: int | None,
        last: int | None,
        prompt_tokens: int | None = None,
        key: str | None = None,
    ) -> Appended:
        basis = self._reader.requests.basis(caller.ref.key, given.messages, bool(self._redact))
        learned = await self._calibrator.learn(caller, given.messages, prompt_tokens) if prompt_tokens else ""
        policy = self._policy_text
        return await append.append(
            self._stores, caller, policy, self._limits, given, key, version, basis, learned, last
        )

    async def sync_history(
        self,
        session_id: Id,
        messages: Conversation,
        *,
        user_id: Owner = None,
        agent_id: Agent = None,
        speaker_id: Speaker = None,
    ) -> Synced:
        """Store what is new in a conversation that is sent again with every turn.

        It follows an edit, a regeneration and a continuation. In doubt, it keeps both versions. What was
        erased from the session stays erased.

        Args:
            messages: The whole conversation, or its last few messages. System messages are stored only
                when they open a new session.
            speaker_id: In a group, the user who said the last user message. Nothing is replaced there.
        """
        caller = self._caller(session_id, user_id, agent_id, speaker_id)
        given = Given(messages, self._redact)
        return (await sync_history(self._stores, caller, given, self._append)).synced

    async def context(
        self,
        session_id: Id,
        *,
        user_id: Owner = None,
        agent_id: Agent = None,
        speaker_id: Speaker = None,
        instructions: str | Sequence[Mapping[str, Any]] | None = None,
        tools: Sequence[Any] | None = None,
        max_tokens: Positive | None = None,
        query: str | None = None,
        recall_tokens: Annotated[int, Field(ge=0)] | None = None,
        recall_from: Scope = "user",
        format: FormatName = "openai",  # noqa: A002
    ) -> Context:
        """The messages to send to the model, within the budget. An unknown session is an empty one.

        Args:
            speaker_id: In a group, the user who is being answered. What they have said of themselves in this
                group is added, if the context no longer shows it.
            instructions: These take the place of the stored ones. They are counted, never stored. As a
                list of text parts, they can carry `cache_control`.
            tools: The tool definitions that go to the model. They are counted, never stored.
            max_tokens: Lowers the session's budget.
            query: Recalls old messages that match it.
            recall_tokens: The most that recalled messages take. By default the free room, but at least a
                tenth of the budget and at most a quarter.
            recall_from: "user" searches all of the owner's sessions, if there is an owner and the policy
                allows it. Otherwise, and with "session", only this one is searched.
            format: The API that the messages are for, whichever they came from.

        Raises:
            BudgetTooSmall: Instructions, tools and pins leave no room.
        """
        given = check_instructions(instructions)
        if max_tokens is not None:
            check_number(max_tokens, "max_tokens", 1)
        if recall_tokens is not None:
            check_number(recall_tokens, "recall_tokens", 0)
        whole_user = recall_from == "user" or check_scope(recall_from)
        if query is not None and (query := check_query(query)):
            await self._searcher.ready()
        caller = self._caller(session_id, user_id, agent_id, speaker_id)
        varies = not (instructions is None and query is None and max_tokens is None and speaker_id is None)
        target = check_target(format, tools, caller.ref.key, self._reader.requests, varies)
        view, degraded = await self._reader.view(caller)
        budget = budget_for(view.policy, caller, max_tokens)
        if query:
            from memory_store.search.recall import Ask, recall

            lay_out = partial(fill, view, budget, given, target)
            ask = Ask(query, recall_tokens, whole_user, self._ration)
            context = await recall(self._searcher, caller, ask, lay_out, degraded)
        else:
            context = Context(await fill(view, budget, given, target), degraded)
        if caller.speaker:
            context = await with_speaker_notes(self._searcher, caller, context)
        return self._calibrator.handed_out(context)

    async def search(
        self,
        query: str,
        *,
        session_id: Id | None = None,
        user_id: UserOrOwner = None,
        agent_id: Agent = None,
        limit: Annotated[int, Field(ge=1, le=1000)] = 10,
    ) -> Hits:
        """The messages that match, the best first, of a session or of all of a user's sessions."""
        query, target = check_query(query), self._record(session_id, user_id, agent_id)
        check_number(limit, "limit", 1, 1000)
        await self._searcher.ready()
        from memory_store.search.query import search

        return await search(self._searcher, target, query, limit)

    def tools(
        self,
        session_id: Id | None = None,
        *,
        user_id: UserOrOwner = None,
        agent_id: Agent = None,
        recall_from: Scope = "user",
        max_tokens: Annotated[int, Field(ge=200)] = 1000,
        write: bool = False,
    ) -> MemoryTools:
        """Tools with which a model searches and reads a session, or with only `user_id` all of a user's.

        Args:
            max_tokens: The most that a result takes.
            write: Adds `remember`, `forget` and `list_notes`, with which the model keeps notes on the user.
        """
        check_flag(write, "write")
        target, whole_user = self._record(session_id, user_id, agent_id), check_scope(recall_from)
        room, policy = check_number(max_tokens, "max_tokens", 200), self._policy or stored_policy(None)
        return MemoryTools(ToolScope(self._searcher, target, whole_user, room, policy, self._redacted), write)

    async def flush(
        self,
        session_id: Id,
        *,
        user_id: Owner = None,
        agent_id: Agent = None,
        until: Literal["archived", "summarized", "profiled"] = "archived",
        timeout: float = 30,
    ) -> None:
        """Wait until earlier appends are in MongoDB, are summarized, or are in the owner's notes.

        Args:
            until: "archived" waits for MongoDB, "summarized" also until no folding or indexing is due, and
                "profiled" then has the owner's notes brought up to date.
            timeout: In seconds.

        Raises:
            FlushTimeout: The workers did not finish in time.
            Conflict: Redis lost an append of this client before it was archived.
        """
        await flush(self._stores, self._caller(session_id, user_id, agent_id), until, timeout)

    async def history(
        self,
        session_id: Id,
        *,
        user_id: Owner = None,
        agent_id: Agent = None,
        cursor: Cursor = None,
        limit: PageSize = 100,
        newest_first: bool = False,
    ) -> Page[Entry]:
        """A page of the session's messages, each as it was appended. It ends early at 32 MiB."""
        return await browse.history(
            self._stores, self._caller(session_id, user_id, agent_id), cursor, limit, newest_first
        )

    async def expand(
        self,
        session_id: Id,
        first: Positive,
        last: Positive,
        *,
        user_id: Owner = None,
        agent_id: Agent = None,
    ) -> list[Entry]:
        """The whole messages of an inclusive seq range."""
        return await browse.expand(self._stores, self._caller(session_id, user_id, agent_id), first, last)

    async def sessions(
        self,
        *,
        user_id: Id | None = None,
        agent_id: Id | None = None,
        speaker_id: Id | None = None,
        where: Mapping[str, Any] | None = None,
        mentions: Id | None = None,
        cursor: Cursor = None,
        limit: PageSize = 100,
        order: Literal["created", "active"] = "created",
    ) -> Page[SessionInfo]:
        """A page of the namespace's sessions, the newest first. Each filter that is given narrows it.

        Args:
            speaker_id: Only the groups that hold a message of this user's.
            where: Only sessions whose metadata has each of these keys, with an equal value.
            mentions: Only sessions with a message that has this exact id, such as an invoice number or an
                email address. It reaches every user's sessions, so keep it from models and end users.
                One with neither a digit nor an "@" has no index, and is slower to find.
            order: "active" lists them by their last append. One that is appended to while you page moves
                ahead of the cursor.
        """
        wanted = browse.session_filter(self._namespace, user_id, agent_id, speaker_id, where, mentions)
        return await browse.sessions(self._stores, wanted, order, cursor, limit)

    async def update_session(
        self,
        session_id: Id,
        *,
        user_id: Owner = None,
        metadata: Mapping[str, Any] | None = None,
        agent_id: Id | None = None,
    ) -> SessionInfo:
        """Change a session's metadata, hand it over to another agent, or both. An unknown one is started.

        Args:
            metadata: Merged into the session's, key by key. A value of None, or null, removes its key.
            agent_id: The session's agent from now on. It gets the transcript, and none of what the former
                agent alone knows of the user.
        """
        changes = None if metadata is None else check_metadata(metadata, self._redact)
        caller = self._caller(session_id, user_id)
        return await update_session(self._stores, caller, changes, stored_id(agent_id, "agent_id"))

    async def users(self, *, cursor: Cursor = None, limit: PageSize = 100) -> Page[UserInfo]:
        """A page of the namespace's users: all who have a session or a note, with any agent."""
        return await tenant.users(self._stores, dumps(self._namespace), cursor, limit)

    async def usage(self, *, since: date | None = None, until: date | None = None) -> list[Usage]:
        """The namespace's messages and LLM tokens for each day that has any, the oldest first.

        Erasing messages, sessions or users doesn't lower it.

        Args:
            since: The first day, in UTC.
            until: The last day, which is included.
        """
        return await tenant.usage(self._stores, dumps(self._namespace), since, until)

    def export(self, *, session_ids: Sequence[Id] | None = None, user_id: Id | None = None) -> Records:
        """A record for each session, then for each user's notes. By default, of the whole namespace.

        Iterate it with `async for`. Each record is read when it is asked for, and is ready for `json.dumps`.

        Args:
            session_ids: Only these sessions. An unknown one is refused before the first record.
            user_id: Only what is held about this user.
        """
        return export(self._stores, self._namespace, session_ids, user_id)

    async def configure_namespace(
        self,
        *,
        max_age: timedelta | float | None = UNCHANGED,
        max_bytes: MaxBytes | None = UNCHANGED,
        profile_keys: ProfileKeys | None = UNCHANGED,
    ) -> NamespaceSettings:
        """Change the namespace's settings, and return all. One that is left out stays; None lifts it.

        Args:
            max_age: Workers erase each message and note once it was said this long ago. A number is seconds.
            max_bytes: The most that the namespace holds in Redis. Its idle sessions leave Redis first, and
                if that is not enough, its appends are refused until more has been archived.
            profile_keys: The keys of a user's `profile` that the LLM is to fill, each with a description.
        """
        given = max_age, max_bytes, profile_keys
        return await configure_namespace(self._stores, dumps(self._namespace), *given, self._may_raise_limit)

    async def namespace_settings(self) -> NamespaceSettings:
        """What `configure_namespace` has set."""
        return await settings_of(self._stores, dumps(self._namespace))

    async def stats(self, session_id: Id, *, user_id: Owner = None, agent_id: Agent = None) -> Stats:
        """The session's sizes, what its summaries have cost, and how its workers are doing."""
        caller = self._caller(session_id, user_id, agent_id)
        transcript = await open_transcript(self._stores, caller)
        view, _ = await self._reader.view(caller.anonymous)
        try:
            layout = await fill(view, view.policy.max_tokens, None, Target())
        except BudgetTooSmall:  # the parts then show what takes the room
            layout = await fill(view, 2**53, None, Target())
        return await browse.stats(self._stores, caller, transcript, Context(layout, []).tokens_by_part)

    async def pin(
        self,
        session_id: Id,
        text: PinText,
        *,
        name: Id | None = None,
        user_id: Owner = None,
        agent_id: Agent = None,
    ) -> Annotated[str, ReplyField("name")]:
        """Have every context carry this text word for word. The same name replaces. Returns the name."""
        text = await self._redacted_if_within(text, edit.MAX_PIN_BYTES)
        return await edit.pin(self._stores, self._caller(session_id, user_id, agent_id), text, name)

    async def unpin(
        self, session_id: Id, name: Id, *, user_id: Owner = None, agent_id: Agent = None
    ) -> Removed:
        """Remove a pin, and say whether there was one."""
        return await edit.unpin(self._stores, self._caller(session_id, user_id, agent_id), name)

    async def pins(
        self, session_id: Id, *, user_id: Owner = None, agent_id: Agent = None
    ) -> Annotated[dict[str, str], ReplyField("pins", "Text by name.")]:
        """The session's pins, text by name. The system messages that opened it have the name "system"."""
        return await edit.pins(self._stores, self._caller(session_id, user_id, agent_id))

    async def configure(
        self, session_id: Id, policy: Policy, *, user_id: Owner = None, agent_id: Agent = None
    ) -> None:
        """Fix the session's policy, whatever policy later appends bring."""
        await edit.configure(self._stores, self._caller(session_id, user_id, agent_id), policy)

    async def notes(
        self,
        *,
        session_id: Id | None = None,
        user_id: UserOrOwner = None,
        agent_id: Agent = None,
        history: bool = False,
    ) -> list[Note]:
        """The current notes of a session, or with only `user_id` of a user.

        Args:
            history: Adds the notes that have ended.
        """
        target = self._record(session_id, user_id, agent_id)
        if isinstance(target, Caller):
            record = (await open_session(self._stores, target, history=history, claim=False))[0].notes()
        else:
            record = await visible_record(self._stores, target, history=True)
        return [*(record.history if history else ()), *record.notes]

    async def add_note(
        self,
        text: NoteText,
        *,
        session_id: Id | None = None,
        user_id: UserOrOwner = None,
        agent_id: Agent = None,
        section: Literal["goals", "done", "open"] = "goals",
        key: NoteKey | None = None,
    ) -> Note:
        """Add a note to a session's record, or with only `user_id` to a user's. It is never condensed.

        Args:
            key: Its name in the user's `profile`. It ends the user's earlier note with this key.
        """
        text = await self._redacted_if_within(text, note_edits.MAX_NOTE_LENGTH)
        return await note_edits.add_note(
            self._stores, self._record(session_id, user_id, agent_id), text, section, key
        )

    async def profile(
        self, *, user_id: Id, agent_id: Id | None = None
    ) -> Annotated[dict[str, str], ReplyField("profile", "Text by key.")]:
        """The user's current notes that have a key, text by key.

        Args:
            agent_id: Adds what only this agent knows of them.
        """
        return await note_edits.profile(self._stores, self._user(user_id, agent_id))

    async def remove_note(
        self,
        note_id: Id,
        *,
        session_id: Id | None = None,
        user_id: UserOrOwner = None,
        agent_id: Agent = None,
    ) -> Removed:
        """Remove a note and its copies, in all of the user's records, and say whether there was one."""
        return await remove_note(self._stores, self._record(session_id, user_id, agent_id), note_id)

    async def forget(self, about: Subject, *, user_id: Id, dry_run: bool = False) -> Forgotten:
        """Remove the user's notes on a subject, and withhold the messages that say it from recall and tools.

        The transcript stays, and what the user says again later is remembered again.

        Args:
            about: A note or a message must have each of its telling words.
            dry_run: Only returns what would be covered.
        """
        user = self._user(user_id)
        return await forgetting.forget(self._stores, user, about, dry_run=check_flag(dry_run, "dry_run"))

    async def unforget(
        self, about: Subject | None = None, *, user_id: Id, dry_run: bool = False
    ) -> Forgotten:
        """Bring back what was hidden when, with no LLM, a message was taken for a request to forget.

        Args:
            about: Undoes only the requests that hid something with these words.
            dry_run: Only returns what is hidden.
        """
        user = self._user(user_id)
        return await forgetting.unforget(self._stores, user, about, dry_run=check_flag(dry_run, "dry_run"))

    async def fork(
        self,
        session_id: Id,
        new_session_id: Id,
        *,
        before: Id | None = None,
        user_id: Owner = None,
        agent_id: Agent = None,
    ) -> None:
        """Start a session as an independent copy of another, with its notes, pins, policy and owner.

        Args:
            before: The id of the first message to leave out. Those that are copied keep their ids.

        Raises:
            Conflict: A session with the new id exists.
        """
        caller = self._caller(session_id, user_id, agent_id)
        target = self._caller(check_id(new_session_id, "new_session_id"), None)
        await fork(self._stores, caller, target, None if before is None else check_id(before, "before"))

    async def rewind(
        self, session_id: Id, *, before: Id, user_id: Owner = None, agent_id: Agent = None
    ) -> None:
        """Erase a message and all after it.

        Args:
            before: The id of the first message to erase.
        """
        ids = [check_id(before, "before")]
        caller = self._caller(session_id, user_id, agent_id)
        await erase.erase_messages(self._stores, caller, ids, and_later=True)
        self._searcher.cache.forget(caller.ref.key)

    async def delete_messages(
        self, session_id: Id, ids: Ids, *, user_id: Owner = None, agent_id: Agent = None
    ) -> None:
        """Erase single messages, with the notes that they may have gone into."""
        if not isinstance(ids, list | tuple | set) or len(ids) > browse.MAX_PAGE:
            raise InvalidInput(f"ids must be a list of at most {browse.MAX_PAGE:,} message ids")
        checked = [check_id(name, f"ids[{index}]") for index, name in enumerate(ids)]
        caller = self._caller(session_id, user_id, agent_id)
        await erase.erase_messages(self._stores, caller, checked, and_later=False)
        self._searcher.cache.forget(caller.ref.key)

    async def delete(self, session_id: Id, *, user_id: Owner = None, agent_id: Agent = None) -> None:
        """Erase a session, and what its owner's notes drew from it. The id can be used again at once."""
        caller = self._caller(session_id, user_id, agent_id)
        await erase.delete_session(self._stores, caller.ref.key, caller)
        self._searcher.cache.forget(caller.ref.key)

    async def delete_user(self, user_id: Id, *, agent_id: Id | None = None) -> None:
        """Erase a user's notes, their sessions and their messages in groups, with every agent.

        Args:
            agent_id: Erases only this agent's sessions with the user, and what it alone knows of them.
        """
        user = self._user(user_id, agent_id)
        await offboard.delete_user(self._stores, user, self._searcher.cache.forget)
        self._searcher.cache.forget(user.shared.key)

    async def delete_namespace(self) -> None:
        """Erase the namespace's sessions, users, usage and settings. If it fails, call it again."""
        erased = self._searcher.cache.forget
        await offboard.delete_namespace(self._stores, dumps(self._namespace), erased, self._may_raise_limit)

    def _caller(
        self, session_id: str, user_id: str | None, agent_id: str | None = None, speaker_id: str | None = None
    ) -> Caller:
        return caller_of(self._namespace, self._policy, session_id, user_id, agent_id, speaker_id)

    def _user(self, user_id: str, agent_id: str | None = None) -> UserRef:
        agent = None if agent_id is None else check_id(agent_id, "agent_id")
        return user_ref(self._namespace, check_id(user_id, "user_id"), agent)

    def _record(self, session_id: str | None, user_id: str | None, agent_id: str | None) -> Caller | UserRef:
        if session_id is not None:
            return self._caller(session_id, user_id, agent_id)
        if user_id is None:
            raise InvalidInput("give a session_id or a user_id")
        return self._user(user_id, agent_id)

    def _redacted(self, text: str) -> str:
        return self._redact(text) if self._redact and isinstance(text, str) else text

    async def _redacted_if_within(self, text: str, limit: int) -> str:
        """A text over the limit is about to be refused."""
        if not (self._redact and isinstance(text, str)) or len(text) > limit:
            return text
        return self._redact(text) if len(text) <= SMALL else await asyncio.to_thread(self._redact, text)
