"""Small chats, model-labelled, with what the user's notes must show and hide.

"unnoted" text may stand only in the account of the session. What "ranks" outweighs any taste. Of the two
texts in "follows", the first is never shown without the second. A learned scorer gets some of them wrong,
so the test asks for a share.
"""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from memory_store.notes.record import Record
from memory_store.notes.render import render
from memory_worker.compaction.merge import merge
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.voice import VoiceState, turns_of
from memory_worker.summarizers.base import Task
from memory_worker.summarizers.extractive import Extractive
from memory_worker.summarizers.statements import IDENTITY
from memory_worker.user_memory.account import account_update, with_account_update
from tests.notes.helpers import DAY
from tests.support.chat import user

_CASES = json.loads(Path(__file__).with_name("statements.json").read_bytes())


async def is_right(case):
    record = Record()
    for day, chat in enumerate(case["chats"]):
        messages = [
            MessageText(seq, m["role"], m.get("name", ""), DAY + timedelta(days=day), m["content"])
            for seq, m in enumerate((user(m) if isinstance(m, str) else m for m in chat), 1)
        ]
        task = Task("user", [], messages, "o200k_base", "u", user_notes=record.notes)
        record = merge(record, (await Extractive().summarize(task)).changes, 2000, "o200k_base")
        record = with_account_update(record, account_update(turns_of(messages, VoiceState()), str(day), "u"))
    notes = render([], record.notes, 1200, "o200k_base").text
    everything = render([], [*record.notes, *record.current_account], 1200, "o200k_base").text
    heavy = " ".join(note.text for note in record.notes if note.weight >= IDENTITY)
    checks = [
        *(text in notes for text in case.get("shows", ())),
        *(text not in everything for text in case.get("hides", ())),
        *(text not in note.text for note in record.notes for text in case.get("unnoted", ())),
        *(text in heavy for text in case.get("ranks", ())),
    ]
    if "follows" in case:
        older, newer = case["follows"]
        shown = [render([], record.notes, cap, "o200k_base").text for cap in range(30, 90, 3)]
        checks += [newer in notes, *(newer in text or older not in text for text in shown)]
    return all(checks)


@pytest.mark.system
async def test_notes_show_what_is_true_of_the_user_and_nothing_else():
    wrong = [case for case in _CASES if not await is_right(case)]
    assert len(wrong) <= len(_CASES) * 0.15, "\n".join(json.dumps(case, ensure_ascii=False) for case in wrong)
