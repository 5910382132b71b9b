"""Whether a word of a query names a speaker. An assistant may be called Billing, or a user Rose."""

import re

from memory_store.search.corpus import Corpus
from memory_store.search.quotes import words_of

_SAMPLE = 20
_FIRST_WORD = re.compile(r"#\d+ ([^\W_]+)")


def is_meant(corpus: Corpus, term: int, query: str) -> bool:
    """Whether the query has the name that this term stands for, and not as an ordinary word."""
    label = _FIRST_WORD.match(corpus.line(corpus.names[term]))
    if not label or not label[1].isascii():
        return bool(label)
    name = label[1].lower()
    holders = corpus.occurrences(term)
    texts = [words_of(line.decode()) for line in corpus.lines(holders[:: len(holders) // _SAMPLE + 1])]
    # A name is capitalized, and mostly ends its clause: "Thanks, Rose!"
    uses = re.findall(rf"\b({name})\b( \w)?", "\n".join(texts), re.IGNORECASE)
    ordinary = sum(word.islower() or bool(following) for word, following in uses)
    if re.search(rf"\b{name.capitalize()}\b|\b{name.upper()}\b", query[1:]):
        return ordinary * 2 <= len(uses)
    return not ordinary and name in query.lower()
