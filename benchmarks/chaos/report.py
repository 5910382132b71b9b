"""A run's outcome, as Markdown."""

from collections import Counter
from dataclasses import replace

from benchmarks.chaos.checker import RULES, check
from benchmarks.chaos.checker.evidence import ERASURES
from benchmarks.chaos.checker.summaries import committed
from benchmarks.chaos.talk import tag_of

_EXAMPLES = 5


def report(plan, evidence, violations, seconds):
    kinds = Counter(event["kind"] for event in evidence.events)
    appends = [event for event in evidence.events if event["kind"] == "append"]
    chains = [committed(final["notes"], evidence.calls) for final in evidence.finals]
    shown = {tag for chain in chains for call in chain for tag in call["shown"]}
    summarized = {
        tag_of(entry["message"])
        for final in evidence.finals
        for entry in final["entries"]
        if any(first <= entry["seq"] <= last for first, last in final["coverage"]["summarized"])
    }
    work = {
        "messages acknowledged": sum(len(event["ids"] or ()) for event in appends),
        "appends": len(appends),
        "appends with no key whose outcome was unknown": sum(not event["ids"] for event in appends),
        "calls that a writer repeated": kinds["retry"],
        "contexts checked": kinds["context"],
        "contexts that were degraded": sum(bool(event.get("degraded")) for event in evidence.events),
        "contexts in another provider's format": kinds["request"],
        "searches": kinds["search"],
        "forks": kinds["fork"],
        "contexts checked for their pins": kinds["pins"],
        "appends with `if_version`": kinds["version"],
        "of them refused": sum(event.get("accepted") is False for event in evidence.events),
        "turns through the gateway": kinds["gateway"],
        "of them without memory": sum(event.get("status") == "unavailable" for event in evidence.events),
        "histories checked against their app's": kinds["gateway_history"],
        "messages by members of groups": kinds["said"],
        "contexts of groups": kinds["group_context"],
        "members deleted": kinds["member_deleted"],
        "facts in members' notes at the end": sum(
            len(event["marks"]) for event in evidence.events if event["kind"] == "member_notes"
        ),
        "erasures": sum(kinds[kind] for kind in ERASURES),
        "LLM calls": len(evidence.calls),
        "summaries in the final notes": sum(map(len, chains)),
        "messages at the end": sum(len(final["entries"]) for final in evidence.finals),
        "of them summarized by the LLM": len(summarized & shown),
        "of them summarized by the fallback": len(summarized - shown),
    }
    if evidence.failovers:
        # With no failover to excuse them, the checker counts these.
        work["messages lost in a failover"] = len(check(replace(evidence, failovers=[])).get("lost", ()))
    lines = [
        f"# Chaos run: {'FAILED' if violations else 'passed'}",
        f"\nSeed {plan.seed}: {plan.writers} writers, {plan.workers} workers, {plan.sessions} sessions, "
        f"{'a cluster, ' * plan.cluster}"
        f"{seconds:.0f} s." + "".join(f" Planted: {name}." for name in plan.plants),
        *_table("Work", work),
        *_table("Faults that struck", evidence.faults),
        *_table("Violations", {text: len(violations.get(rule, ())) for rule, text in RULES.items()}),
    ]
    for rule, found in violations.items():
        lines += [f"\n{RULES[rule].capitalize()}:\n", *(f"- {what}" for what in found[:_EXAMPLES])]
    return "\n".join(lines)


def _table(title, counts):
    return [f"\n| {title} | Count |", "|---|--:|", *(f"| {name} | {n:,} |" for name, n in counts.items())]
