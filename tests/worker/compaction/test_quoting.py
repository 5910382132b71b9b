"""What the form of a message shows to be someone else's."""

import pytest

from memory_worker.compaction.quoting import set_off
from memory_worker.compaction.voice import VoiceState, turns_of
from tests.notes.helpers import said

_OWN, _OTHERS = "What do you advise?", "I live in Lima."


@pytest.mark.parametrize(
    "form",
    [
        "<doc id='1'><p>{}</p></doc>",
        "```\n{}\n```",
        "> {}",
        'He told us "{}"',
        "[Forwarded from Eva, 12:03]\n{}\n[12:05]",
        "---- Original message ----\n{}\n[12:05]",
        "Hello all,\n{}\nRegards,\nEva Ruiz",
    ],
)
def test_another_persons_words_are_set_off(form):
    text = f"{form.format(_OTHERS)}\n\n{_OWN}"
    inside = " ".join(text[start:end] for start, end in set_off(text))
    assert (_OTHERS in inside, _OWN in inside) == (True, False)
    (turn,) = turns_of([said(text)], VoiceState())
    assert (_OTHERS in " ".join(turn.own), _OWN in turn.own) == (False, True)


@pytest.mark.parametrize(
    "form", ["[chat 77 | 09:12] {}", "[image]\n{}", "Hi,\n{}\nThanks", "a <b and c> d. {}", "About me:\n- {}"]
)
def test_the_speakers_own_words_stay(form):
    (turn,) = turns_of([said(form.format(_OTHERS))], VoiceState())
    assert _OTHERS in turn.own
    assert not turn.is_letter
