"""What Redis will hold once a list is synced, so that a context need not wait for the write."""

import time

from msgspec.structs import replace

from memory_store.context.window import Line
from memory_store.formats import Rewrite, cost_of, kind_of
from memory_store.messages.speakers import as_sent
from memory_store.policy import with_sticky
from memory_store.resent.compare import Comparison
from memory_store.session.append import check_append, is_small
from memory_store.session.phases import is_ready
from memory_store.session.read import Fetched
from memory_store.session.rules import Caller, policy_for
from memory_store.tokens import load_tokenizer


async def foresee(found: Comparison, caller: Caller, policy: str, redact: Rewrite | None) -> Fetched | None:
    """None unless the sync only appends a few messages, and that does no more than add their lines."""
    new = [found.messages[index] for index in found.plan.new]
    if not (found.fetched and new and is_small(new, None)):
        return None
    state, header, window = found.fetched
    if not (
        state
        and is_ready(state, caller.user, caller.agent)
        and (state.policy_fixed or with_sticky(policy, state.policy) == state.policy)
        and not policy_for(state.policy, state.last, caller).timestamps
        and state.erasing_until < time.time() * 1000
    ):
        return None
    await load_tokenizer(state.encoding)
    messages = [as_sent(each, "") for each in check_append(new, None, 1.0, None, redact).messages]
    window += b"".join(
        Line(seq, cost_of(message, state.encoding), kind_of(message), message).encode()
        for seq, message in enumerate(messages, state.last + 1)
    )
    return replace(state, last=state.last + len(messages), window_bytes=len(window)), header, window
