"""What a compaction stubs and folds."""

from dataclasses import replace
from typing import NamedTuple

from memory_store.context.budget import Load, memory_cap
from memory_store.context.held import without_held
from memory_store.context.kept import set_aside
from memory_store.context.select import lead, newest_step, start_within, step_start
from memory_store.context.window import Window
from memory_store.formats import FRAMING, RESULT, USER
from memory_store.policy import Policy

_TARGET = 0.6
"""The share of the trigger that a compaction leaves. Each one costs the provider's prompt cache."""


class Plan(NamedTuple):
    through: int = 0
    """Fold up to this seq."""
    stubbed: int = 0
    """Make stubs of the large tool results up to this seq."""


def plan(window: Window, lean: Window, load: Load, policy: Policy) -> Plan:
    """`window` is the conversation as it stands, and `lean` the same with all large results as stubs.

    Planning again on the outcome changes nothing, so compactions never loop. A call that is still open is
    summarized with the messages around it, but stays in the window, so folding it frees no room.
    """
    lean = set_aside(without_held(lean)[1], policy.keep_tools)[1]
    steps = lean.steps
    if not steps:
        return Plan(lean.cut)
    room = load.room(policy)
    memory = memory_cap(policy, room) + FRAMING
    trigger = replace(load, memory=memory).trigger(policy)
    target = int(trigger * _TARGET)
    now = dict(zip(window.seqs, window.costs, strict=True))
    full = [
        now.get(line.seq, policy.max_tokens) if line.is_shortened and line.kind == RESULT else line.tokens
        for line in lean.lines()
    ]

    # The model has yet to answer the newest results. They stay, but will be stubs soon: no cause to fold.
    newest = newest_step(steps)
    fresh = _fresh(full, steps, target // 2)
    costs = [*lean.costs[:fresh], *full[fresh:]]
    spare = max(sum(full[newest:]) - max(sum(lean.costs[newest:]), target // 2), 0)
    limit = min(target + spare, room - memory)
    folds = sum(costs) > limit or load.over_count(policy)
    start = _start(costs, steps, limit, min(trigger + spare, room - memory), policy) if folds else 0
    if start and lead(steps, start) == [start - 1]:
        start -= 1  # it would stay in the window anyway

    kept = [*lead(steps, start), *range(start, len(steps))]
    excess, stubbed = sum(full[i] for i in kept) - min(target, limit), 0
    for index in range(start, fresh):
        if excess > 0 and full[index] > lean.costs[index]:
            excess -= full[index] - lean.costs[index]
            stubbed = max(stubbed, lean.seqs[index])
    through = min(filter(None, lean.seqs[start:])) - 1 if start else 0
    return Plan(max(through, lean.cut), stubbed)


def _fresh(costs: list[int], steps: str, room: int) -> int:
    """Where the newest steps start that fit the room. The very newest always does."""
    start = newest_step(steps)
    room -= sum(costs[start:])
    while start and (room := room - sum(costs[step_start(steps, start - 1) : start])) >= 0:
        start = step_start(steps, start - 1)
    return start


def _start(costs: list[int], steps: str, target: int, most: int, policy: Policy) -> int:
    """The first message that stays."""
    rounds = [index for index, kind in enumerate(steps) if kind == USER]
    first = _start_by_count(steps, rounds, policy)
    if policy.strategy == "summary":
        target = min(target, sum(costs) // 2)
    start = start_within(costs, steps, target, first)
    if whole := [index for index in rounds[:-1] if index >= start]:
        return whole[0]
    # Little fits. The newest round, and the reply that its user message answers, may go past the target.
    for index in (step_start(steps, max(rounds[-1] - 1, 0)), rounds[-1]) if rounds else ():
        if first <= index < start and sum(costs[i] for i in lead(steps, index)) + sum(costs[index:]) <= most:
            return index
    return start


def _start_by_count(steps: str, rounds: list[int], policy: Policy) -> int:
    keep = policy.keep_rounds if policy.strategy == "hybrid" else len(rounds)
    if policy.max_rounds and keep >= policy.max_rounds:
        keep = max(min(keep, (policy.max_rounds + 1) // 2), 1)
    start = rounds[-keep] if 0 < keep < len(rounds) else 0
    if policy.max_messages and len(steps) - start > policy.max_messages - 2:
        start = start_within([1] * len(steps), steps, (policy.max_messages + 1) // 2, start)
        start = next((index for index in rounds if index >= start), start)
    return start
