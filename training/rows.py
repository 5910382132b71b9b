"""The training sentences, and the variations of them that the model is trained on."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memory_store.language.scorer import ANSWER, FLAGS, KINDS, TOPICS, tokens_of

FOLDER = Path(__file__).with_name("sentences")
_STOPS = ".!?。！？।۔؟"
_NO_TOPIC = "other"
_SLOT = "{fact}"
"""In a row, it stands for any fact in the row's language."""
_COMMON = 0.004
"""A token is common if this share of a language's rows have it."""
_FACTS = ("vital", "identity", "fact")
_WITH_PERSONAL_WORDS = {"info": 0.7, "request": 0.15}
"""The share of a kind's rows that a pass also shows with words taken from facts."""
_COMPANIONS = {
    **dict.fromkeys(_FACTS, ("request", "request", "chatter", "info", "fact")),
    "request": ("request", "chatter", "info"),
    "role": ("role", "request", "info"),
    "info": ("info",),
    **dict.fromkeys(("order", "forget", "retract", "pick", "done", "promise", "chatter"), ("chatter",)),
}
"""For each kind, those that can share a sentence with it and leave its kind as it is."""


class Row(NamedTuple):
    language: str
    kind: str
    flags: frozenset[str]
    topics: frozenset[str] | None
    """None if the row doesn't say."""
    text: str


def read_rows() -> list[Row]:
    rows = []
    for path in sorted(FOLDER.glob("*.tsv")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            labels, _, text = line.partition("\t")
            kind, *others = labels.split(" ")
            if kind not in KINDS or not set(others) <= {*FLAGS, *TOPICS, _NO_TOPIC} or not text.strip():
                raise ValueError(
                    f"{path}:{number} should be a kind, any flags and topics, a tab and a sentence"
                )
            flags = frozenset(others).intersection(FLAGS)
            topics = frozenset(others).intersection(TOPICS) if set(others) - flags else None
            rows.append(Row(path.stem, kind, flags, topics, text))
    return rows


class Example(NamedTuple):
    tokens: list[int]
    kinds: tuple[str, ...]
    """Any of these is right."""
    flags: frozenset[str]
    topics: frozenset[str] | None = None


class Variations:
    """Changes the rows at random for each pass, so that the model learns how a sentence is built.

    On the rows as they are it would learn their subjects, and take any sentence on medicine for a fact.
    """

    def __init__(self, rows: list[Row], vocabulary: list[int], rng: random.Random) -> None:
        self._rows, self._vocabulary, self._rng = rows, vocabulary, rng
        self._numbers = [tokens_of(str(number))[-1] for number in (*range(10), *range(0, 1000, 37))]
        self._plain, self._statements = defaultdict(list), defaultdict(list)
        uses = defaultdict(Counter)
        for row in rows:
            uses[row.language].update(set(tokens_of(row.text)))
            if not row.flags and ANSWER not in row.text and _SLOT not in row.text:
                self._plain[row.language, row.kind].append(row.text)
                if row.kind in _FACTS and row.text[-1] not in "?？؟":
                    self._statements[row.language].append(row.text)
        sizes = Counter(row.language for row in rows)
        self._common = {
            language: {token for token, n in counts.items() if n >= max(sizes[language] * _COMMON, 4)}
            for language, counts in uses.items()
        }
        self._rare, self._personal = defaultdict(list), defaultdict(list)
        for row in rows:
            rare = [token for token in tokens_of(row.text) if token not in self._common[row.language]]
            self._rare[row.language] += rare
            self._personal[row.language] += rare if row.kind in _FACTS else ()

    def examples(self) -> Iterator[Example]:
        rng = self._rng
        scarce = [row for row in self._rows if ANSWER in row.text or row.flags - {"change", "remember"}]
        scarce += [row for row in self._rows if _SLOT in row.text or (row.kind == "forget" and row.topics)]
        for row in map(self._reworded, (*self._rows, *scarce)):
            tokens = tokens_of(row.text)
            # In a short sentence the subject often is what decides.
            if len(tokens) < 5 or rng.random() > (0.5 if len(tokens) > 8 else 0.2):
                yield Example(tokens, (row.kind,), row.flags, row.topics)
            else:
                # With another subject it is still a fact, but perhaps of another kind.
                kinds = _FACTS if row.kind in _FACTS else (row.kind,)
                yield Example(self._with_other_subject(tokens, row.language), kinds, row.flags)
            if len(tokens) > 5 and rng.random() < _WITH_PERSONAL_WORDS.get(row.kind, 0):
                yield Example(self._with_personal_words(tokens, row.language), (row.kind,), row.flags)
            if rng.random() < 0.02:  # words that make no sentence, as in a table or a log
                words = [self._any_word(row.language) for _ in range(rng.randint(6, 24))]
                yield Example(words, ("info",), frozenset())

    def _reworded(self, row: Row) -> Row:
        """Real sentences often lack their closing stop, and tell a fact beside a question."""
        rng, text, topics = self._rng, row.text, row.topics
        if _SLOT in text:
            text = text.replace(_SLOT, rng.choice(self._statements[row.language]).rstrip(_STOPS))
        companion = rng.choice(_COMPANIONS[row.kind])
        others = self._plain[row.language, companion]
        if others and ANSWER not in text and "refers" not in row.flags and rng.random() < 0.15:
            first, second = rng.sample([text, rng.choice(others)], 2)
            text = f"{first.rstrip(_STOPS)},{'' if row.language in ('zh', 'ja') else ' '}{second}"
            topics = None if companion in _FACTS else topics
        return row._replace(text=text.rstrip(_STOPS) if rng.random() < 0.25 else text, topics=topics)

    def _with_other_subject(self, tokens: list[int], language: str) -> list[int]:
        """Some of its rare words give way to one or more others."""
        found = tokens[:4]
        for token in tokens[4:]:
            if token in self._common[language] or self._rng.random() < 0.6:
                found.append(token)
            else:
                found += [self._any_word(language) for _ in range(self._rng.choice((1, 1, 2, 4)))]
        return found

    def _with_personal_words(self, tokens: list[int], language: str) -> list[int]:
        """Some of its rare words give way to those of facts. That doesn't make it one."""
        rng, common = self._rng, self._common[language]
        return [
            token if token in common or rng.random() < 0.6 else rng.choice(self._personal[language])
            for token in tokens
        ]

    def _any_word(self, language: str) -> int:
        if self._rng.random() < 0.1:
            return self._rng.choice(self._numbers)
        return self._rng.choice(self._rng.choice((self._rare[language], self._vocabulary)))
