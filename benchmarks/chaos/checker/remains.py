"""What the raw stores still hold when all is over."""

import re

from benchmarks.chaos.talk import POISON, tag_of

_LONGEST_LIVES = {
    r"memory:s:\w+:once:\w+": 25 * 3600,  # an idempotency key
    r"memory:s:\w+:(state|frame|window|recent)": 600,  # a session with no message is remembered for so long
    r"memory:u:\w+(:sessions)?|memory:unsaved:\w+": 600,  # its owner's stamps, and the list of such sessions
    "memory:fallbacks": 7 * 86_400,  # the count that `status` shows
    "memory:closed": 86_400,  # the sessions that were deleted in the last day
    r"memory:turn:\w+": 2,
}


def stale_marks(evidence):
    """Text of messages that are in no history, and answers of the LLM that rest on such text."""
    alive = {tag_of(entry["message"]) for final in evidence.finals for entry in final["entries"]}
    alive |= {mark for e in evidence.events if e["kind"] == "group_history" for mark, _ in e["stored"]}
    for receipt, call in evidence.calls.items():
        if alive.issuperset([*call["shown"], *call["parents"]]):
            alive.add(receipt)
    return [
        ("poison" if mark == POISON else "erased", f"{mark} is in {place}")
        for mark, place in evidence.marks.items()
        if mark not in alive
    ]


def leaked_keys(keys, *, running):
    """Keys that an idle Redis has no cause to hold. With `running`, the workers have yet to sign off."""
    # A running worker's arq queue holds its cron jobs.
    lasting = r"memory:(swept|listed|workers|jobs:.+)|arq:.+" if running else "memory:(swept|listed)"

    def is_expected(name, life):
        most = next((most for pattern, most in _LONGEST_LIVES.items() if re.fullmatch(pattern, name)), -1)
        return re.fullmatch(lasting, name) or (life is not None and life <= most)

    return [name for name, life in keys.items() if not is_expected(name, life)]
