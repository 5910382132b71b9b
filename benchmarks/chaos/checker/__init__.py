"""The checker. It imports nothing of the product: it judges logs, public reads and raw scans."""

from collections import defaultdict

from benchmarks.chaos.checker import calls, gateway
from benchmarks.chaos.checker.contexts import check_context
from benchmarks.chaos.checker.evidence import Evidence, Ledger
from benchmarks.chaos.checker.groups import check_groups
from benchmarks.chaos.checker.remains import leaked_keys, stale_marks
from benchmarks.chaos.checker.summaries import check_summary
from benchmarks.chaos.checker.transcripts import check_transcript

__all__ = ["RULES", "Evidence", "check", "leaked_keys", "stale_marks"]

RULES = {
    "lost": "acknowledged messages lost",
    "doubled": "messages doubled",
    "reordered": "messages reordered, or appends split",
    "altered": "messages altered, or that nobody appended",
    "budget": "contexts over budget or undercounted",
    "unsendable": "contexts unsendable",
    "stale": "contexts that miss a write, or whose coverage is wrong",
    "unfound": "searches that miss their message",
    "fork": "forks with too few or too many messages",
    "pin": "contexts with the wrong pins",
    "version": "appends accepted with an old version",
    "gap": "messages summarized without being shown",
    "twice": "messages summarized twice",
    "poison": "failed summaries stored",
    "erased": "erased text shown or stored",
    "forgotten": "forgotten secrets still in notes or summaries",
    "private": "words from elsewhere shown in a group",
    "speaker": "messages or notes under the wrong speaker",
    "leak": "keys leaked",
    "error": "unexpected errors",
    "idle": "faults that never struck",
}
_CHECKS = {
    "context": check_context,
    "request": calls.check_request,
    "search": calls.check_search,
    "fork": calls.check_fork,
    "pins": calls.check_pins,
    "version": calls.check_version,
    "gateway": gateway.check_turn,
    "gateway_history": gateway.check_history,
}


def check(evidence):
    """The violations of each rule."""
    ledger = Ledger(evidence)
    found = [("error", error) for error in evidence.errors]
    for event in evidence.events:
        if check_event := _CHECKS.get(event["kind"]):
            where = f"session {event['session']}, {event['kind']} at {event.get('began', 0):.3f}"
            found += [(rule, f"{where}: {what}") for rule, what in check_event(event, ledger)]
        elif event["kind"] == "error":
            found.append(("error", f"session {event['session']}: {event['error']}"))
    for final in evidence.finals:
        for rule, what in (*check_transcript(final, ledger), *check_summary(final, evidence.calls, ledger)):
            found.append((rule, f"session {final['session']}: {what}"))
    found += check_groups(evidence)
    found += stale_marks(evidence)
    found += [("leak", key) for key in leaked_keys(evidence.keys, running=False)]
    found += [("idle", kind) for kind, count in evidence.faults.items() if not count]
    violations = defaultdict(list)
    for rule, what in found:
        violations[rule].append(what)
    return dict(violations)
