"""The queries that the ranking is fitted on, each with its index. No server is needed."""

import json
import random
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.quality.recall_data import (
    BEAM_KINDS,
    Conversation,
    beam,
    fitted_on,
    in_short_messages,
    kdconv,
    locomo,
    longmemeval,
    prefeval,
)
from benchmarks.quality.recall_personal import GENERAL, PERSONAL
from benchmarks.quality.recall_small_talk import CHINESE_TO_FIT, ENGLISH_TO_FIT
from benchmarks.quality.recall_unrelated import CHINESE_QUESTIONS, ENGLISH_QUESTIONS, tasks
from memory_store.formats import kind_of
from memory_store.language.terms import STOP_WORDS, name_term
from memory_store.language.word_vectors import meaning_of
from memory_store.messages.stored import StoredMessage
from memory_store.search.corpus import Corpus, Mask
from memory_store.search.quotes import words_of
from memory_store.search.segment import Segment
from memory_store.search.traits import ROLES
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.text import is_chinese

ENCODING = "o200k_base"
_NOW = datetime(2026, 1, 1, tzinfo=UTC)
_MOST_QUESTIONS = 200
"""Of one conversation."""
_REWORDED = 0.25
_UNMARKED = ("{}", "{}", "{}", "Tell me, {}.", "Please tell me this: {}.")
_UNMARKED_IN_CHINESE = ("{}", "{}", "{}", "告诉我{}。", "说说{}。")
_NICKNAMES = ("Bo", "Dee", "Gus", "Lena", "Max", "Nico", "Priya", "Ravi", "Sam", "Yuki", "Zara", "she", "he")
_WINDOW = 20
"""Passages ahead of a turn that a context shows anyway."""
_ABOUT_AN_ANSWER = (
    "What did you say about {}?",
    "You mentioned {}",
    "What is the {}?",
    "{}",
    "Where was my {}?",
)
_ABOUT_A_DAY = (
    "What did we talk about yesterday?",
    "What did I tell you yesterday?",
    "Remind me what happened yesterday",
    "Recap yesterday's conversation",
    "what did I say yesterday",
)


class Case(NamedTuple):
    corpus: Corpus
    query: str
    now: datetime
    evidence: list[int]
    """The passages that answer it."""
    end: int | None = None
    """The passage at which the history that is searched ends."""

    @property
    def visible(self) -> Mask:
        return np.arange(self.corpus.size) < (self.end or self.corpus.size)


def conversations(data: Path) -> dict[str, list[Conversation]]:
    """The half of each set that is not held out."""
    return {
        "BEAM": fitted_on(
            beam(data / "beam", (*BEAM_KINDS, "contradiction_resolution", "preference_following"))
        ),
        "LoCoMo": fitted_on(locomo(data / "locomo")),
        "short messages": [in_short_messages(each) for each in fitted_on(locomo(data / "locomo"))],
        "KdConv": fitted_on(kdconv(data / "kdconv")),
        "LongMemEval": fitted_on(longmemeval(data / "longmemeval")),
        "PrefEval": list(prefeval(data / "prefeval", fitted_on)),
    }


def sessions_of(conversation: Conversation) -> list[list[Segment]]:
    sessions: list[list[StoredMessage]] = []
    for at, messages in conversation.sittings:
        if conversation.is_user or not sessions:
            sessions.append([])
        for message in messages:
            place = len(sessions[-1]) + 1, kind_of(message)
            when = at.isoformat() if at else None
            sessions[-1].append(StoredMessage("", *place, 0, json.dumps(message), 0, when))
    return [[Segment.build(SessionDoc(""), (1, len(rows)), rows, (), ENCODING)] for rows in sessions]


def cases(sets: dict[str, list[tuple[Conversation, Corpus]]], data: Path) -> dict[str, list[Case]]:
    """Each set's own questions, and kinds of query that the sets lack, made up from their messages."""
    rng = random.Random(0)
    found = {name: [case for each in some for case in _asked(*each, rng)] for name, some in sets.items()}
    corpora = {name: [corpus for _, corpus in some] for name, some in sets.items()}
    with_answers = corpora["BEAM"] + corpora["LongMemEval"]
    english = [*with_answers, *corpora["LoCoMo"], *corpora["PrefEval"][:3]]
    found["short histories"] = [
        case for each, _ in sets["PrefEval"][:8] for case in _after_one_round(each, rng)
    ]
    short = [case.corpus for case in found["short histories"][:6]]
    found["answers"] = [case for corpus in with_answers for case in _from_answers(corpus, rng)]
    found["days"] = [case for corpus in english[len(corpora["BEAM"]) :] for case in _about_days(corpus, rng)]
    found["keywords"] = [case for corpus in english + corpora["KdConv"] for case in _keywords(corpus, rng)]
    found["nicknames"] = [_by_a_nickname(case, rng) for case in found["short messages"][::2]]
    found["personal"] = [
        _about_the_user(rng.choice(some), text) for text in PERSONAL for some in (english, short)
    ]
    found["small talk"] = [
        Case(corpus, message, _NOW, [])
        for some, messages in ((english + short, ENGLISH_TO_FIT), (corpora["KdConv"], CHINESE_TO_FIT))
        for message in messages
        for corpus in rng.sample(some, min(len(some), 4))
    ]
    found["unrelated"] = [
        Case(corpus, _reworded(question, rng), _NOW, [])
        for some, questions in ((english, ENGLISH_QUESTIONS), (corpora["KdConv"], CHINESE_QUESTIONS))
        for question in fitted_on(questions)
        for corpus in rng.sample(some, 2)
    ] + [
        Case(rng.choice(corpora["KdConv"] if is_chinese(question) else english), question, _NOW, [])
        for question in GENERAL
    ]
    found["tasks"] = [Case(rng.choice(english), each, _NOW, []) for each in fitted_on(tasks(data / "tasks"))]
    chats = [corpus for name in ("LoCoMo", "short messages", "KdConv") for corpus in corpora[name]]
    found["remarks"] = [case for corpus in chats for case in remarks(corpus, rng)]
    return found


def remarks(corpus: Corpus, rng: random.Random) -> Iterator[Case]:
    """The user's own later messages that ask nothing, each with the history before it."""
    texts, stated = _texts(corpus), (corpus.roles == ROLES.index("user")) & ~corpus.asks & ~corpus.is_part
    for at in _some((at for at in np.flatnonzero(stated).tolist() if at > corpus.size // 2), 20, rng):
        yield Case(corpus, texts[at], _NOW, [], max(at - _WINDOW, 1))


def _texts(corpus: Corpus) -> list[str]:
    return [words_of(line.decode()) for line in corpus.lines(np.arange(corpus.size))]


def _asked(conversation: Conversation, corpus: Corpus, rng: random.Random) -> Iterator[Case]:
    texts, questions = ["".join(text.split()) for text in _texts(corpus)], conversation.questions
    for question in rng.sample(questions, min(len(questions), _MOST_QUESTIONS)):
        starts = ("".join(each.split())[:80] for each in question.evidence)
        holders = (next((at for at, text in enumerate(texts) if start in text), None) for start in starts)
        if evidence := [at for at in holders if at is not None]:
            yield Case(corpus, _reworded(question.text, rng), question.at or _NOW, evidence)


def _reworded(question: str, rng: random.Random) -> str:
    """The sets' questions all end in a question mark, which people often leave out."""
    forms = _UNMARKED_IN_CHINESE if is_chinese(question) else _UNMARKED
    return rng.choice(forms).format(question.rstrip("?？")) if rng.random() < _REWORDED else question


def _by_a_nickname(case: Case, rng: random.Random) -> Case:
    """A question may call a speaker by a name that the history doesn't have."""
    words = (rng.choice(_NICKNAMES) if name_term(w) in case.corpus.names else w for w in case.query.split())
    return case._replace(query=" ".join(words))


def _about_the_user(corpus: Corpus, text: str) -> Case:
    """With no label to go by, the fact that is nearest in meaning stands for the evidence."""
    return Case(corpus, text, _NOW, [int(((corpus.meanings @ meaning_of(text) + 1) * corpus.facts).argmax())])


def _after_one_round(user: Conversation, rng: random.Random) -> Iterator[Case]:
    for (at, messages), question in zip(user.sittings, user.questions, strict=True):
        short = Conversation([(at, messages[:2])], [question])
        yield from _asked(short, Corpus(sessions_of(short)), rng)


def _words(text: str) -> list[str]:
    words = re.findall("[a-z]{3,}|[\u3400-\u9fff]{2}", text.lower())
    return [word for word in dict.fromkeys(words) if word not in STOP_WORDS]


def _some(places: Iterable[int], count: int, rng: random.Random) -> list[int]:
    return rng.sample(every := list(places), min(len(every), count))


def _from_answers(corpus: Corpus, rng: random.Random) -> Iterator[Case]:
    """Four words of a passage in a long answer."""
    texts = _texts(corpus)
    for at in _some(np.flatnonzero(corpus.is_part & (corpus.brevity < 1)).tolist(), 20, rng):
        if len(words := _words(texts[at])) >= 4:
            yield Case(
                corpus, rng.choice(_ABOUT_AN_ANSWER).format(" ".join(rng.sample(words, 4))), _NOW, [at]
            )


def _about_days(corpus: Corpus, rng: random.Random) -> Iterator[Case]:
    for day in _some(range(len(corpus.days)), 10, rng):
        morrow = datetime.combine(date.fromordinal(corpus.days[day]) + timedelta(1), time(12), UTC)
        said = np.flatnonzero((corpus.day == day) & (corpus.brevity > 0.5)).tolist()
        if evidence := _some(said, 4, rng):
            yield Case(corpus, rng.choice(_ABOUT_A_DAY), morrow, evidence)


def _keywords(corpus: Corpus, rng: random.Random) -> Iterator[Case]:
    """One or two words of a fact, and nothing else."""
    texts = _texts(corpus)
    for at in _some(np.flatnonzero(corpus.brevity > 0.5).tolist(), 12, rng):
        by_rarity = sorted(_words(texts[at]), key=lambda word: sum(word in text.lower() for text in texts))
        if len(by_rarity) >= 4:
            yield Case(corpus, " ".join(rng.sample(by_rarity[:4], rng.choice((1, 1, 2)))), _NOW, [at])
