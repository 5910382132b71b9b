"""What the gateway sent to the model and what it stored, against the app's own conversation."""

import json
from collections import Counter

from benchmarks.chaos.checker.tokens import tokens_of


def check_turn(turn, ledger):
    sent, talk = turn["sent"], turn["talk"]
    if turn["status"] == "unavailable":
        if sent != talk:
            yield "altered", "a request without memory was not passed on as it came"
        return
    if (tokens := tokens_of(sent)) > turn["limit"]:
        yield "budget", f"{tokens} tokens, of {turn['limit']}"
    yield from (("erased", tag) for tag in turn["erased"] if tag in json.dumps(sent))
    if sent[-1] != talk[-1]:
        yield "stale", "the model was not sent the question last"
    # Memory and recalled messages are in tags.
    shown = [each for each in sent if each["role"] != "system" and not each["content"].startswith("<")]
    if [each for each in talk if each in shown] != shown:
        yield "altered", "the model was sent messages that the chat doesn't have, or has in another order"


def check_history(read, ledger):
    stored, expected = read["stored"], [tag for tag in read["talk"] if tag not in read["erased"]]
    yield from (("lost", tag) for tag in expected[:-1] if tag not in stored)
    yield from (("doubled", tag) for tag, count in Counter(stored).items() if count > 1)
    for tag in set(stored).difference(expected):
        yield ("erased", tag) if tag in read["erased"] else ("altered", f"{tag} was replaced, and stayed")
    if [tag for tag in expected if tag in stored] != [
        tag for tag in dict.fromkeys(stored) if tag in expected
    ]:
        yield "reordered", "the history is not in the chat's order"
