"""Recall through the gateway, where every message is a query."""

import pytest

from memory_store import Policy
from memory_store.service import Parties, ServiceMemory, Turn
from tests.support.chat import assistant, call, least_tokens, result, user

PARCELS = [
    message
    for number in range(150)
    for message in (
        user(f"My parcel P-{7000 + number} with the blue teapot went to the old address."),
        assistant(f"I have sent parcel P-{7000 + number} on to your new address."),
    )
]


@pytest.fixture
async def service(urls, request):
    """Its namespace is the test's own, since the accounts outlive a client."""
    async with ServiceMemory(*urls, namespace=request.node.name, policy=Policy(max_tokens=4000)) as service:
        yield service


async def recalled(service, talk, reuse):
    turn = Turn(service, Parties("s", None, None), reuse)
    messages = (await turn.begin([], talk, None)).messages
    await turn.settle()
    return [each for each in messages if str(each["content"]).startswith("<recalled>")]


@pytest.mark.system
@pytest.mark.parametrize("reuse", [0.99, 0])
async def test_statements_leave_the_credit_to_questions(service, reuse):
    talk, spent = PARCELS.copy(), 0
    for number in range(20):
        talk.append(user(f"The blue teapot of parcel P-{7000 + number} went to my old address."))
        spent += least_tokens(await recalled(service, talk, reuse))
        talk.append(assistant(f"That is noted, as number {number}."))
    assert (spent == 0) == bool(reuse)
    talk.append(user("What did I say about parcel P-7033?"))
    assert "My parcel P-7033" in str(await recalled(service, talk, reuse))


@pytest.mark.system
async def test_a_question_recalls_with_no_credit_and_a_tool_loop_keeps_its_block(service):
    talk = PARCELS.copy()
    for number in range(8):
        talk += [assistant("Anything else?"), user(f"Where did my parcel P-{7000 + number} go?")]
        block = await recalled(service, talk, 1)
        assert f"My parcel P-{7000 + number}" in str(block)
    assert least_tokens(block) <= 210
    assert await recalled(service, [*talk, call("c1"), result("c1", "ok")], 1) == block
