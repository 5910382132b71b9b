"""What the model doesn't get of a message that is shortened, or recalled in part."""

import re
from collections.abc import Sequence
from os.path import commonprefix

from memory_store.formats import Content, parse_arguments
from memory_store.formats.describe import Described, Piece
from memory_store.language.secrets import REDACTED
from memory_store.search.passages import Quoted, inert, searchable
from memory_store.text import unescaped

_REDACTION = re.compile(f'"{re.escape(REDACTED)}"|{re.escape(REDACTED)}')
"""In JSON, the mark that replaces a number has quotes."""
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
    """What lies between the passages, and the secrets that are redacted in them."""
    stored = searchable(content)
    text, cuts, reached = inert(stored), [], 0
    for passage in passages:
        first, *after_secrets = _REDACTION.split(passage.text)
        # A redaction earlier in the message can shift the offset.
        start = _nearest(text, first, reached, len(inert(stored[: passage.offset or 0])))
        cuts.append(text[reached:start])
        reached = start + len(first)
        for number, piece in enumerate(after_secrets, 1):
            ends_message = passage.offset is None and number == len(after_secrets)
            start = text.rfind(piece, reached) if ends_message else text.find(piece, reached + 1)
            if piece and start >= 0:
                cuts.append(text[reached:start])
                reached = start + len(piece)
    cuts = [cut.strip() for cut in (*cuts, text[reached:])]
    return [unescaped(cut) for cut in cuts if cut not in ("", REDACTED)]


def _nearest(text: str, piece: str, earliest: int, expected: int) -> int:
    """Where the piece starts, as near as can be to where it is expected."""
    expected = max(expected, earliest)
    starts = text.find(piece, expected), text.rfind(piece, earliest, expected + len(piece))
    return min(
        (each for each in starts if each >= 0), key=lambda each: abs(each - expected), default=expected
    )
