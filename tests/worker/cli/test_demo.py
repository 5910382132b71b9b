import json

import pytest

from memory_worker.cli.demo.command import print_result, replay
from memory_worker.transfer.readers import FileEntry
from tests.support.chat import assistant, call, result, user, words


async def report(urls, capsys, messages, budget):
    outcome = await replay(urls, [FileEntry(message=each) for each in messages], budget, lambda step: None)
    capsys.readouterr()
    print_result(outcome)
    return outcome, capsys.readouterr().out


@pytest.mark.system
async def test_lost_identifiers_are_admitted(urls, worker, capsys):
    orders = [f"K-{70_000 + 13 * number}" for number in range(200)]
    messages = [message for order in orders for message in (user(f"Where is {order}?"), assistant("Sent."))]
    outcome, text = await report(urls, capsys, messages, 300)
    sent = json.dumps(outcome.messages)
    assert [bool(each.found_in) for each in outcome.identifiers] == [order in sent for order in orders]
    assert "✗ Memory has" in text


async def test_a_short_file_claims_nothing(urls, worker, capsys):
    _, text = await report(urls, capsys, [user("订单号是A-12345。"), assistant("好的。")], 300)
    assert "- No tokens were saved" in text
    assert "- A-12345, from message 1, is still in the window" in text


async def test_an_agents_one_long_round_is_shown_step_by_step(urls, worker, capsys):
    steps = [message for n in range(6) for message in (call(f"c{n}"), result(f"c{n}", words(100)))]
    outcome, text = await report(urls, capsys, [user("Go."), *steps], 400)
    assert [step.messages for step in outcome.steps] == [3, 5, 7, 9, 11, 13]
    assert "nothing like an order number" in text
