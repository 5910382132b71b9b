"""How a session's budget is shared out, and when a compaction is due."""

from dataclasses import dataclass

from memory_store.policy import Policy

_HEADROOM_AT = 0.9
"""Memory and window together trigger a compaction here, so that one more round fits while it runs."""


def memory_cap(policy: Policy, room: int) -> int:
    """The most that rendered memory may take of `room` tokens."""
    if policy.summary_tokens:
        return max(min(policy.summary_tokens, int(room * 0.6)), 0)
    return max(min(int(room * 0.45), 100 + int(room * 0.3), 800 + room // 10), 0)


@dataclass(frozen=True, slots=True)
class Load:
    """What takes up a session's budget."""

    pinned: int
    """Tokens of stored instructions and pins."""
    memory: int
    tokens: int
    rounds: int
    messages: int
    """With `tokens` and `rounds`, the conversation that has not been folded."""

    def room(self, policy: Policy) -> int:
        return max(policy.max_tokens - policy.reserve - self.pinned, 0)

    def trigger(self, policy: Policy) -> int:
        """The tokens of conversation above which a compaction is due."""
        room = self.room(policy)
        return int(min(room * policy.compress_at, room * max(policy.compress_at, _HEADROOM_AT) - self.memory))

    def over_count(self, policy: Policy) -> bool:
        return self.rounds > (policy.max_rounds or self.rounds) or self.messages > (
            policy.max_messages or self.messages
        )

    def due(self, policy: Policy) -> bool:
        return policy.strategy != "window" and (self.tokens > self.trigger(policy) or self.over_count(policy))
