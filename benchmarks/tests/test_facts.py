"""The small chats of the quality benchmark, through a real worker."""

import asyncio

import pytest

from benchmarks.quality.notes import FACTS, faults_in


@pytest.mark.system
async def test_the_next_session_knows_what_is_true_and_no_secret(connect, worker):
    async def check(number, case):
        return await faults_in(await connect(namespace=f"facts-{number}"), case)

    found = await asyncio.gather(*(check(number, case) for number, case in enumerate(FACTS)))
    assert [(case["chats"], faults) for case, faults in zip(FACTS, found, strict=True) if faults] == []
