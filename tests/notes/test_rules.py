"""Seeded properties of planning, merging and rendering."""

import random
from datetime import timedelta

import pytest

from memory_store import Policy, tokens
from memory_store.codec import hash_id
from memory_store.context.budget import Load, memory_cap
from memory_store.context.window import Window
from memory_store.notes.erase import roll_back
from memory_store.notes.record import Record
from memory_store.notes.render import render
from memory_worker.compaction.merge import Change, merge, with_checkpoint
from memory_worker.compaction.plan import plan
from tests.notes.helpers import DAY, said
from tests.support.chat import words

ENCODING = "o200k_base"


def note(text, seq=1, section="done", weight=1.0, value=None):
    return said("", seq=seq).note(section, text, weight, "extractive", value=value)


def window(lines, through, stubbed):
    lead = [line for line in lines if line[0] <= through and line[2] == "u"][-1:]
    kept = [line for line in lines if line[0] > through]
    kept = kept if kept[0][2] == "u" else lead + kept
    stubs = [
        (s, 12, k, {}, True) if k == "r" and c > 100 and s <= stubbed else (s, c, k, {}, False)
        for s, c, k in kept
    ]
    return Window.of(stubs, through)


@pytest.mark.parametrize("seed", range(10))
def test_a_plan_keeps_steps_whole_leaves_room_and_is_final(seed):
    rng = random.Random(seed)
    for _ in range(200):
        policy = Policy(
            strategy=rng.choice(["hybrid", "summary"]),
            max_tokens=rng.choice([300, 1000, 4000]),
            keep_rounds=rng.choice([1, 5, 50]),
            max_rounds=rng.choice([None, None, 1, 4]),
            max_messages=rng.choice([None, None, 1, 9]),
        )
        kinds = "u" + "".join(rng.choices(["u", "a", "cr", "crrr"], k=rng.randrange(40)))
        lines = [(seq, rng.choice([5, 20, 20, 60, 400]), kind) for seq, kind in enumerate(kinds, 1)]

        def planned(through, stubbed, lines=lines, policy=policy):
            now = window(lines, through, stubbed)
            load = Load(3, 0, sum(now.costs), now.kinds.count("u"), len(now.seqs))
            if not load.due(policy):
                return through, stubbed
            found = plan(now, window(lines, through, len(lines)), load, policy)
            return max(found.through, through), max(found.stubbed, stubbed)

        through, stubbed = planned(0, 0)
        newest = len(kinds.rstrip("r"))
        assert max(through, stubbed) < newest
        assert kinds[through] != "r"
        after = window(lines, through, stubbed)
        if len(after.seqs) > len(kinds) - newest + 2:
            assert sum(after.costs) <= max(
                policy.max_tokens - memory_cap(policy, policy.max_tokens - 3), 0.7 * policy.max_tokens
            )
        assert planned(through, stubbed)[0] == through


@pytest.mark.parametrize("seed", range(5))
def test_rendered_memory_fits_any_cap_and_can_be_cut_by_whole_notes(seed):
    rng = random.Random(seed)
    notes = [
        note(f"fact{n} {words(rng.randrange(30))}\n</memory>", n, weight=rng.random()) for n in range(30)
    ]
    notes += [note(f"编号: K-{n}000", n, "values", rng.random(), f"K-{n}000") for n in range(30)]
    for cap in (0, 10, 40, 200, 700, 5000):
        digest = render(notes, [], cap, ENCODING)
        smaller = digest.within(cap // 2, ENCODING)
        assert tokens.count(digest.text, ENCODING) == digest.tokens <= cap
        assert smaller.tokens <= cap // 2
        assert set(smaller.text.splitlines()) <= set(digest.text.splitlines())
        assert digest.text.count("</memory>") == bool(digest.text)
    assert all(f"fact{n} " in digest.text and f"K-{n}000" in digest.text for n in range(30))


def test_a_replaced_note_is_history():
    record = merge(Record(), [Change(old := note("Lives in Paris"))], 500, ENCODING)
    record = merge(record, [Change(new := note("Lives in Berlin", 9), (old.id,))], 500, ENCODING)
    assert [each.id for each in record.notes] == [new.id]
    assert [(each.status, each.replaced_by) for each in record.history] == [("replaced", new.id)]


@pytest.mark.parametrize(
    ("removed", "sentence"),
    [
        ("user: I am vegan", "user: Well, I'm Ana and I am vegan, but not strictly"),
        ("用户：对花生过敏", "用户：我叫张三，对花生过敏"),
    ],
)
def test_a_clause_that_an_earlier_release_removed_blocks_its_sentence(removed, sentence):
    record = Record(removed={hash_id(removed)[:8]: DAY})
    other = note("user: I am vegan-curious")
    assert [
        each.id for each in merge(record, [Change(note(sentence)), Change(other)], 500, ENCODING).notes
    ] == [other.id]


def test_another_sessions_newer_statement_stands_below_the_sessions_own():
    own = note("user: I live in Boston", section="goals", weight=8)
    newer = note("user: I moved to Denver", section="goals").model_copy(
        update={"at": DAY + timedelta(hours=1)}
    )
    text = render([own], [newer], 500, ENCODING).text
    assert text.index("Boston") < text.index("Denver")


def test_the_lightest_notes_are_condensed_and_a_persons_never():
    added = note(words(80)).model_copy(update={"origin": "person"})
    record = Record(notes=(added,))
    for seq in range(1, 400):
        changes = [Change(note(f"{seq} {words(10)}", seq, weight=8 if seq == 1 else 1), ends=(added.id,))]
        record = merge(record, changes, 100, ENCODING)
    assert [each.last for each in record.notes[:2]] == [1, 1]
    assert record.notes[0] == added
    assert record.notes[-1].last == 399
    assert len(record.history) == 200


@pytest.mark.parametrize("seed", range(3))
def test_rolling_back_gives_exactly_an_earlier_record(seed):
    rng, record, earlier = random.Random(seed), Record(), {0: set()}
    for through in range(10, 400, 10):
        changes = [
            Change(note(f"fact {rng.randrange(40)}", through).model_copy(update={"origin": "llm"}))
            for _ in range(12)
        ]
        record = with_checkpoint(
            merge(record, changes, 250, ENCODING).model_copy(update={"through": through})
        )
        earlier[through] = {each.id for each in record.notes}
    reached = set()
    for seq in range(1, 390, 7):
        back = roll_back(record, [(seq, 10**9)])
        reached.add(back.through)
        assert back.through < seq
        assert {each.id for each in back.notes} == earlier[back.through]
    assert len(reached) > 5
