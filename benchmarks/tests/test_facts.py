"""The small chats of the quality benchmark, through a real worker, and its self-descriptions."""

import asyncio
import json

import pytest

from benchmarks.quality.note_data import SELF_DESCRIPTIONS
from benchmarks.quality.notes import FACTS, faults_in
from training.rows import read_rows


@pytest.mark.system
async def test_the_next_session_knows_what_is_true_and_no_secret(connect, worker):
    async def check(number, case):
        return await faults_in(await connect(namespace=f"facts-{number}"), case)

    found = await asyncio.gather(*(check(number, case) for number, case in enumerate(FACTS)))
    assert [(case["chats"], faults) for case, faults in zip(FACTS, found, strict=True) if faults] == []


def test_the_scorer_is_not_trained_on_the_self_descriptions_that_measure_it():
    said = json.loads(SELF_DESCRIPTIONS.read_bytes()).values()
    measured = {text.rstrip(".。") for some in said for text in some}
    assert not measured & {row.text.rstrip(".。") for row in read_rows()}
