"""What the model doesn't get of a message that is shortened, or recalled in part."""

from collections.abc import Sequence
from os.path import commonprefix

from memory_store.formats import Content, parse_arguments
from memory_store.formats.describe import Described, Piece
from memory_store.search.passages import Quoted, inert, searchable
from memory_store.text import unescaped

_BY_CHANCE = 4
"""So many characters may agree though nothing was kept, as a stub's brackets do with a JSON list's."""


def cut_by_shortening(stored: Described, sent: Described) -> list[str]:
    """Shortening keeps the start and the end of a text, and drops other pieces whole."""
    left = list(sent.pieces)
    cuts = []
    for piece in stored.pieces:
        twin = next((each for each in left if _is_twin(piece, each)), None)
        if twin:
            left.remove(twin)
        cuts.append(_middle(piece.text, twin.text) if twin else f"[{piece.label or piece.kind}] {piece.text}")
    return [cut.strip() for cut in cuts if cut.strip()]


def _is_twin(stored: Piece, sent: Piece) -> bool:
    if stored.kind == sent.kind == "text":  # and not the placeholder of a piece that was dropped
        return stored.text[:1] == sent.text[:1]
    kinds = {stored.kind, sent.kind}
    return (len(kinds) == 1 or kinds == {"result", "error"}) and (stored.id, stored.label) == (
        sent.id,
        sent.label,
    )


def _middle(stored: str, sent: str) -> str:
    if stored == sent:
        return ""
    # Where only an object may stand, the start and the end are a string within one.
    sent = str((parse_arguments(sent) or {}).get("shortened", sent))
    start = len(commonprefix([stored, sent]))  # noqa: RUF071
    end = len(commonprefix([stored[start:][::-1], sent[::-1]]))  # noqa: RUF071
    return stored[start * (start > _BY_CHANCE) : len(stored) - end * (end > _BY_CHANCE)]


def cut_by_recall(content: Content, passages: Sequence[Quoted]) -> list[str]:
    text, cuts, reached = searchable(content), [], 0
    for passage in passages:
        if passage.offset is None:
            return []
        cuts.append(text[reached : passage.offset])
        reached = passage.offset + len(passage.text)
        while len(inert(text[passage.offset : reached])) > len(passage.text):  # escaping made it longer
            reached -= 1
    return [unescaped(cut.strip()) for cut in (*cuts, text[reached:]) if cut.strip()]
