"""The pure rules of a session: its phase, its owner, its policy, and how Redis continues MongoDB."""

import random

import msgspec
import pytest

from memory_store import Policy, tokens
from memory_store.names import session_ref
from memory_store.session.phases import Phase, is_ready, phase_of
from memory_store.session.reconcile import reconcile
from memory_store.session.rules import Caller, budget_for, parties_of, policy_for
from memory_store.storage.mongo.connection import stored_name
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.messages import Place
from memory_store.storage.redis.batch import Batch, message_id, rows_of
from memory_store.storage.redis.state import SessionState

REF = session_ref("default", "s")
TEXT = "请帮我查一下昨天下午订的那张去上海的火车票"


def state(**fields):
    blank = {each.name: each.type() for each in msgspec.structs.fields(SessionState) if each.required}
    return SessionState(**blank | {"cached_at": "100", "encoding": "o200k_base", "verified": True} | fields)


def doc(**fields):
    stored = {stored_name(name): value for name, value in fields.items()}
    return SessionDoc.read(REF.key, stored if fields.get("stored", True) else None)


def batch(name, count=1, *, received=200, user="", key=None):
    messages = [(index, "u", 7, f'{{"role":"user","content":"{TEXT}"}}') for index in range(count)]
    return Batch(name, user, "o200k_base", key, None, None, 1.0, messages, received)


def seqs(found):
    return {row.id: row.seq for row in rows_of(found.batches, found.archived)}


@pytest.mark.parametrize(
    ("held", "stored", "phase"),
    [
        (None, doc(), Phase.COLD),
        (state(verified=False), doc(stored=False), Phase.NEW),
        (state(verified=False), doc(deleted=99), Phase.UNVERIFIED),
        (state(verified=False), doc(deleted=100), Phase.DELETED),
        (state(archived=4, last=6, revision=2), doc(last_seq=4, revision=2), Phase.CURRENT),
        (state(archived=4), doc(last_seq=5), Phase.BEHIND),
        (state(archived=9, revision=1), doc(last_seq=4, revision=2), Phase.BEHIND),
        (state(archived=4), doc(last_seq=3), Phase.AHEAD),
        (state(revision=1), doc(stored=False), Phase.AHEAD),
        (state(), doc(generation=1), Phase.DELETED),
    ],
)
def test_phases(held, stored, phase):
    assert phase_of(held, stored) is phase


def test_a_read_needs_mongodb_until_the_owner_is_on_record():
    assert is_ready(state(), "")
    assert is_ready(state(owner='"u"', has_user_notes=True), '"u"')
    assert not is_ready(state(), '"u"')
    assert not is_ready(state(owner='"u"'), "")
    assert not is_ready(state(verified=False), "")


def test_the_owner_in_mongodb_wins_and_a_deleted_session_has_none():
    assert parties_of(state(owner="b", agent="x"), doc(owner="a")) == ("a", "x")
    assert parties_of(state(owner="b", agent="x"), doc(agent="y")) == ("b", "y")
    assert parties_of(state(owner='"b"'), doc(generation=1)) == parties_of(None, doc()) == ("", "")


def test_which_policy_wins():
    fixed, old, new = (f'{{"max_tokens":{number}}}' for number in (100, 200, 300))
    assert doc(fixed_policy=fixed, policy=old).policy_after(new) == fixed
    assert doc(policy=old).policy_after(new) == new
    assert doc(policy=old).policy_after() == old
    assert doc(policy='{"user_memory":"off"}').policy_after(new) == '{"max_tokens":300,"user_memory":"off"}'
    caller = Caller(REF, policy=Policy(max_tokens=500))
    assert policy_for("", 0, caller).max_tokens == 500
    assert policy_for("", 1, caller) == Policy()
    assert policy_for('{"max_tokens":900}', 0, caller).max_tokens == 900
    assert [budget_for(Policy(max_tokens=n), caller, 700) for n in (300, 900)] == [300, 500]
    assert budget_for(Policy(), Caller(REF), 700) == 700


def test_appends_that_follow_mongodb_keep_their_seqs():
    found = reconcile(state(archived=3), [batch("a", 2)], doc(last_seq=3), 3, {}, repair=False)
    assert not found.renumbered
    assert seqs(found) == {"a000": 4, "a001": 5}


def test_appends_to_an_expired_session_are_numbered_after_its_history():
    found = reconcile(state(verified=False), [batch("a")], doc(last_seq=10), 10, {}, repair=False)
    assert found.renumbered
    assert seqs(found) == {"a000": 11}


@pytest.mark.parametrize("repair", [False, True])
def test_a_half_archived_append_is_left_to_its_worker_unless_repairing(repair):
    found = reconcile(state(), [batch("a", 2)], doc(), 1, {"a000": Place(1, 0)}, repair=repair)
    assert seqs(found) == ({"a001": 2} if repair else {"a000": 1, "a001": 2})


def test_a_deletion_takes_the_appends_before_it_with_their_owner_and_policy():
    before, after = batch("a", received=150, user='"old"'), batch("b", received=250, user='"new"')
    held, deleted = state(owner='"old"', policy="theirs", archived=5), doc(generation=1, deleted=200)
    found = reconcile(held, [before, after], deleted, 0, {}, repair=False)
    assert (found.deleted, found.owner, seqs(found)) == ([before], '"new"', {"b000": 1})
    found = reconcile(held, [before], deleted, 0, {}, repair=False)
    assert (found.owner, found.policy, found.archived) == ("", "", 0)


def test_another_users_append_is_refused_with_its_policy():
    theirs, held = batch("a", user='"b"'), state(verified=False, owner='"b"', policy="theirs")
    found = reconcile(held, [theirs, batch("b")], doc(owner='"a"', policy="ours"), 0, {}, repair=False)
    assert (found.refused, found.owner, found.policy, seqs(found)) == ([theirs], '"a"', "ours", {"b000": 1})


@pytest.mark.parametrize(
    ("received", "key", "deleted_ranges", "stored_again"),
    [(300, "k", [], True), (200, "k", [], False), (300, None, [], False), (300, "k", [[1, 1]], False)],
)
def test_only_a_keyed_append_after_a_rewind_stores_an_erased_message_again(
    received, key, deleted_ranges, stored_again
):
    erased = doc(last_seq=1, erased=[[1, 1]], deleted_ranges=deleted_ranges)
    again = [batch("a", received=received, key=key)]
    found = reconcile(state(archived=1), again, erased, 1, {"a000": Place(1, 250)}, repair=False)
    assert (found.appended_again, seqs(found)) == ((["a000"], {"a000": 2}) if stored_again else ([], {}))


def test_appends_are_counted_again_in_the_sessions_encoding():
    found = reconcile(state(verified=False), [batch("a")], doc(encoding="cl100k_base"), 0, {}, repair=False)
    assert found.encoding == "cl100k_base"
    assert rows_of(found.batches, 0)[0].tokens == 4 + tokens.count(TEXT, "cl100k_base")


@pytest.mark.parametrize("seed", range(50))
def test_every_message_ends_up_once_in_order_and_a_second_pass_changes_nothing(seed):
    rng = random.Random(seed)
    batches = [batch(f"b{n}", rng.randint(1, 3)) for n in range(rng.randint(1, 5))]
    ids = [message_id(each.id, index) for each in batches for index, *_ in each.messages]
    history, stored = rng.randint(0, 9), rng.randint(0, len(ids))
    known = {name: Place(history + n, 0) for n, name in enumerate(ids[:stored], 1)}
    top = history + stored + rng.choice([0, 0, 4])
    held = state(archived=rng.randint(0, history))
    found = reconcile(held, batches, doc(last_seq=top), top, known, repair=rng.random() < 0.5)

    placed = seqs(found)
    assert all(placed[name] == known[name].seq for name in placed.keys() & known)
    assert [placed[name] for name in ids[stored:]] == list(range(top + 1, top + 1 + len(ids) - stored))
    again = reconcile(
        state(archived=found.archived), found.batches, doc(last_seq=top), top, known, repair=False
    )
    assert not again.renumbered
    assert seqs(again) == placed
