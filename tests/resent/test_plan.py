"""Many random apps against the decisions alone, with no store."""

import random

import pytest

from memory_store.formats import ASSISTANT, USER
from memory_store.messages.gist import Gist
from memory_store.messages.trace import Trace
from memory_store.resent.align import Known
from memory_store.resent.compare import erased_as_known
from memory_store.resent.plan import plan
from memory_store.storage.mongo.synced import Erased

WORDS = "key boat well blue pot spare under house old next 钥匙 船屋 花盆 下面 蓝色 旁边"
TRIMS = [
    lambda text: text[:21],
    lambda text: text[:30],
    lambda text: text[:55],
    lambda text: text[:20] + "…",
    lambda text: text[:50] + " <cut>",
    lambda text: text[-25:],
    lambda text: f"{text[:15]} [...] {text[-15:]}",
]
TEMPLATES = [
    "### Task:\nAnswer from the page.\n<context>A page.</context>\n{}",
    "Use the page about boats. Question: {} Answer briefly.",
    "{}\n\nHere is a page that may help with it.",
]


def chat(choose, length):
    texts = (" ".join(choose.choices(WORDS.split(), k=25)) for _ in range(length))
    return [Gist((USER, ASSISTANT)[index % 2], text) for index, text in enumerate(texts)]


def stored_next(given, stored, erased):
    """What the plan appends, given the indexes of the stored messages that were erased. It may erase none."""
    traces = [Erased(0, index + 1, Trace.of(stored[index], "salt")) for index in erased]
    gone = erased_as_known("salt", traces, given)
    found = plan(given, [gone.get((0, seq), Known(gist, seq)) for seq, gist in enumerate(stored, 1)])
    assert found.erase_from is None
    return [given[index] for index in found.new]


@pytest.mark.parametrize("seed", range(3))
def test_an_app_that_repeats_itself_and_never_edits_has_nothing_erased(seed):
    choose = random.Random(seed)
    for _ in range(100):
        most, syncs = choose.randint(1, 6), choose.choice(["questions", "replies", "both"])
        talk, stored = [], []
        for turn in range(8):
            said = choose.choice(["ok", "continue", "ok, yes", f"question {turn}"]) if turn else "Hello"
            talk.append(Gist(USER, said))
            if syncs != "replies":
                stored += stored_next(talk[-most:], stored, [])
            talk.append(Gist(ASSISTANT, choose.choice(["Done.", "Sure.", f"answer {turn}"])))
            if syncs == "replies":
                stored += stored_next(talk[-most:], stored, [])
            elif syncs == "both":  # as the gateway does
                stored.append(talk[-1])
        if syncs == "both":
            assert stored == talk


@pytest.mark.parametrize("seed", range(3))
def test_no_form_of_an_erased_message_is_stored(seed):
    choose = random.Random(seed)
    for _ in range(100):
        talk = chat(choose, choose.randint(3, 12))
        first = choose.randrange(len(talk))
        erased = choose.choice([range(first, len(talk)), [first], range(len(talk))])
        stored, template = talk.copy(), choose.choice(TEMPLATES)
        if talk[-1].kind == USER and choose.random() < 0.5:
            stored[-1] = Gist(USER, template.format(talk[-1].text))
        trim = choose.choice(TRIMS)
        trimmed = range(len(talk)) if trim in TRIMS[:4] and choose.random() < 0.5 else erased
        resent = [Gist(each.kind, trim(each.text)) if i in trimmed else each for i, each in enumerate(talk)]
        new = chat(choose, 1)
        assert stored_next([*resent, *new], stored, erased) == new


@pytest.mark.parametrize("template", TEMPLATES)
def test_an_erased_question_is_not_stored_when_it_is_asked_again_in_a_template(template):
    talk = chat(random.Random(0), 3)
    assert stored_next([*talk[:2], Gist(USER, template.format(talk[2].text))], talk, [2]) == []


@pytest.mark.parametrize("seed", range(3))
def test_what_takes_the_place_of_erased_messages_is_stored(seed):
    choose = random.Random(seed)
    for _ in range(100):
        talk = chat(choose, 2 * choose.randint(1, 6))
        first = 2 * choose.randrange(len(talk) // 2)
        old = talk[first].text
        question = choose.choice([f"{old} for four", f"{old[:40]} gone", old[30:], "ok"])
        new = [Gist(USER, question), *chat(choose, 2)[1 : choose.randint(1, 2)]]
        assert stored_next([*talk[:first], *new], talk, range(first, len(talk))) == new
