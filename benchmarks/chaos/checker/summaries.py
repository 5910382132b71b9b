"""What a session's coverage calls summarized, against the LLM's log of what it was shown."""

from collections import Counter

from benchmarks.chaos.talk import RECEIPT, tag_of, tags_in


def committed(notes, calls):
    """The calls that a session's notes rest on."""
    chain, receipts = {}, RECEIPT.findall(" ".join(notes))
    while receipts:
        receipt = receipts.pop()
        chain[receipt] = calls[receipt]
        receipts += [parent for parent in calls[receipt]["parents"] if parent not in chain]
    return list(chain.values())


def check_summary(final, calls, ledger):
    own = [*final["notes"], *final["pending"], final["summary"]]
    chain = committed(own, calls)
    shown = Counter(tag for call in chain for tag in call["shown"])
    kept = " ".join([*own, *final["user_notes"]])
    for secret in {secret for call in chain for secret in call["forgot"]}:
        if secret in kept:
            yield "forgotten", secret
    coverage = final["coverage"]
    in_fallback = False
    for entry in final["entries"]:
        message, seq = entry["message"], entry["seq"]
        tag, whole = tag_of(message), len(tags_in(message))
        if message.get("role") == "system":  # the stored instructions never leave the context
            continue
        if shown[tag] > whole:
            yield "twice", tag
        if any(first <= seq <= last for first, last in coverage["summarized"]):
            # The extractive summarizer takes over from a message on which the LLM was useless.
            in_fallback = shown[tag] < whole and (in_fallback or tag in ledger.rejected)
            if shown[tag] < whole and not in_fallback:
                yield "gap", f"{tag} is in no committed summary"
