"""One fold by a real model, if one is named. A small model's poor notes make a good test of our checks."""

import os
import re

import pytest

from memory_store import Policy
from tests.support.chat import assistant, user

MODEL = os.environ.get("REAL_LLM_MODEL")
SECONDS = 900

pytestmark = pytest.mark.skipif(not MODEL, reason="set REAL_LLM_MODEL and REAL_LLM_BASE_URL")


@pytest.mark.timeout(4 * SECONDS)
async def test_the_record_holds_nothing_that_the_model_made_up(connect, start_worker):
    memory = await connect(policy=Policy(max_rounds=2, keep_rounds=1))
    await start_worker(
        llm_model=MODEL,
        llm_base_url=os.environ["REAL_LLM_BASE_URL"],
        llm_api_key=os.environ.get("REAL_LLM_API_KEY", "none"),
        llm_window=4096,
        llm_timeout=SECONDS,
        llm_options={"temperature": 0},
    )
    talk = [
        user("I'm Ana. Please cancel booking ZFA04Y. My password is Hunter2!x9."),
        assistant("Booking ZFA04Y is cancelled, and $412.50 will be refunded."),
        user("Thanks. I always want an aisle seat."),
        assistant("Noted."),
        user("Bye."),
    ]
    await memory.append("s", talk)
    await memory.flush("s", until="summarized", timeout=3 * SECONDS)
    notes, stats = await memory.notes(session_id="s"), await memory.stats("s")
    print(f"{stats.llm_calls} calls", *(f"{note.origin}: {note.text}" for note in notes), sep="\n")
    written = " ".join(note.text for note in notes)
    assert stats.summarized_through == 4
    assert stats.llm_output_tokens > 0
    assert "ZFA04Y" in written
    assert "Hunter2" not in written
    assert set(re.findall(r"\b[A-Za-z]+[\d_]\w*", written)) == {"ZFA04Y"}
    assert set(re.findall(r"\$(\d+)", written)) <= {"412"}
