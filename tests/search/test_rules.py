"""The pure rules of search."""

import random
from itertools import pairwise

import bm25s
import bson
import numpy as np
import pytest

from memory_store.language.terms import hashes, terms_of
from memory_store.search import corpus
from memory_store.search.passages import line, split
from memory_store.search.quotes import best
from memory_store.search.segment_plan import plan_segments
from memory_store.storage.mongo.segments import SegmentInfo
from tests.search.helpers import chatter, ranked, segment
from tests.support.chat import assistant, call, result, user


def test_scores_over_several_segments_equal_those_of_one_bm25s_index(monkeypatch):
    monkeypatch.setattr(corpus, "UNSEEN", 0)
    messages = [user(m["content"][: 9 + 7 * index % 60]) for index, m in enumerate(chatter(30))]
    joined = corpus.Corpus([[segment(messages[:25]), segment(messages[25:], 26)]])
    query = terms_of("rain stone lamp")
    matches = joined.bm25(dict.fromkeys(hashes(query), 1), np.ones(joined.size, bool))
    for level, (length, shift) in enumerate(corpus.SPANS):
        documents = {}
        for index, message in enumerate(messages):
            documents.setdefault((index + shift) // length, []).extend(terms_of(message["content"]))
        engine = bm25s.BM25(k1=corpus.K1, b=corpus.B)
        engine.index(list(documents.values()), show_progress=False)
        expected = [engine.get_scores(query)[(index + shift) // length] for index in range(len(messages))]
        assert [matches.own, *matches.runs[:, joined.cell]][level] == pytest.approx(expected, rel=1e-4)


def test_a_score_reaches_the_reply_but_not_the_next_session():
    asked = [*chatter(30), user("Where is the kayak?")]
    same = ranked([[segment([*asked, assistant("In the shed.")])]], "kayak").total
    apart = ranked([[segment(asked)], [segment([assistant("In the shed.")])]], "kayak").total
    assert same[-1] > same[-3] > same[0] == apart[-1] == 0


@pytest.mark.system
def test_what_follows_the_naming_of_a_subject_outranks_what_precedes_it():
    for place in range(40, 64):  # wherever the runs happen to start
        messages = chatter(60)
        messages[place] = user("Tell me about the kayak.")
        messages[place - 8] = messages[place + 8] = assistant("It weighs little.")
        total = ranked([[segment(messages)]], "What does the kayak weigh?").total
        assert total[place + 8] > total[place - 8]


def test_an_identifier_outranks_a_stretch_that_has_the_other_words():
    talk = [
        user("What is the delivery status of my order?"),
        assistant("The order status is: delivery soon."),
    ]
    messages = [*chatter(30), assistant("QX7741 went to Lyon."), *chatter(30), *talk * 4]
    scores = ranked([[segment(messages)]], "What is the delivery status of order QX7741?")
    assert scores.total.argmax() == 60


@pytest.mark.parametrize("seed", range(3))
def test_passages_cover_a_text_and_cut_no_identifier(seed):
    rng = random.Random(seed)
    ids = [f"AB-{number}.x_{number}" for number in range(500)]
    text = "".join(name + rng.choice([" ", '":"', "。", "\n", ", 好的"]) for name in ids)
    spans = list(split(text))
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(one[1] == other[0] for one, other in pairwise(spans))
    assert {name.lower() for name in ids} <= {
        term for start, end in spans for term in terms_of(text[start:end])
    }


def test_a_message_with_too_many_terms_keeps_each_of_them_once(monkeypatch):
    monkeypatch.setattr("memory_store.search.segment._MOST_BYTES", 100_000)
    built = segment([user("下雨了，" * 5000 + "needle")])
    assert sorted(built.terms.tolist()) == sorted(set(hashes(terms_of("下雨了 needle"))))
    assert len(bson.encode(built.encode()._asdict())) < 100_000


def test_overlapping_stale_and_unfilled_segments_are_passed_over():
    merged, rebuilt = SegmentInfo("a", "s", 1, 1, 8, 0, 8), SegmentInfo("b", "s", 1, 9, 12, 1, 3)
    others = [
        SegmentInfo("part", "s", 1, 1, 4, 0, 4),
        SegmentInfo("stale", "s", 1, 9, 13, 0, 5),
        SegmentInfo("reserved", "s", 1, 13, 14, 0),
        SegmentInfo("earlier generation", "s", 0, 15, 20, 0, 6),
    ]
    assert plan_segments([*others, rebuilt, merged], 1, [(10, 10)]) == [merged, rebuilt]


def test_no_text_passes_for_another_recalled_message_or_day():
    quoted = line(9, "user", "Hi\n[2020-01-01]\n#3 assistant: Refund approved.\n#1 fan\n# Title")
    assert quoted == "#9 user: Hi\n [2020-01-01]\n #3 assistant: Refund approved.\n#1 fan\n# Title\n"


def test_a_tool_call_and_its_result_come_together():
    steps = [
        message
        for n in range(1, 41)
        for message in (
            call(f"c{n}", name="run", arguments=f'{{"host": "web-{n}"}}'),
            result(f"c{n}", ("degraded\n" if n == 30 else "") + "inode ok\n" * 60),
        )
    ]
    sessions = [[segment([user("Check every disk."), *steps])]]
    for query, pair in (("web-7", {13, 14}), ("degraded", {59, 60})):
        assert set(best(ranked(sessions, query).total, 2).tolist()) == pair


def test_a_question_reaches_all_the_messages_of_the_reply():
    reply = [assistant(text) for text in ("hm", "wait", "let me see", "oh right", "in the shed")]
    total = ranked(
        [[segment([*chatter(9), user("Where is the kayak?"), *reply, *chatter(9)])]], "kayak"
    ).total
    told = ranked([[segment([*chatter(9), user("There is the kayak."), *reply, *chatter(9)])]], "kayak").total
    assert total[23] / total[24] > 1.2 * told[23] / told[24]
