"""The words by which two sentences can be seen to speak of one thing."""

from memory_store.language.terms import terms_of
from memory_store.text import comparable


def content_words(text: str) -> set[str]:
    """Stems, identifiers, and pairs of characters in unspaced scripts. English stop words are left out."""
    return {term for term in terms_of(comparable(text), ()) if len(term) > 1 and term[-1] not in "*~"}
