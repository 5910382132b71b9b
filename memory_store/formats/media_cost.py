"""What an image, a recording or a file costs, by its provider's published rules.

Inline media are measured: pixels, seconds or pages. Linked ones are never fetched, so their cost is a guess.
"""

import logging
from base64 import b64decode
from contextlib import suppress
from io import BytesIO
from math import ceil

from memory_store.formats.parts import Media

IMAGE = 3000
"""An image of unknown size, and the most that OpenAI bills at "high" detail."""
_IMAGE_BY_DETAIL = {"low": 308, "high": IMAGE, "original": 12_000}
_MOST_FOR_CLAUDE = 4784
_LEAST_FOR_GEMINI = 1120
_PAGE: dict[str, int] = {"gemini": 560}
_OTHER_PAGE = 2400
"""Claude and OpenAI read both a page's text and its picture."""
_SECOND_OF_AUDIO: dict[str, int] = {"gemini": 32}
_OTHER_SECOND_OF_AUDIO = 10
_SECOND_OF_VIDEO = 300
_LINKED = 1500
_BYTES_A_UNIT = {"audio": 8000, "video": 64_000, "file": 300_000}
"""Of a second or a page, where the data can't be read. They are for low bit rates, and for a scanned page."""
_LEAST_BYTES_A_SECOND = 500
"""A recording that claims to be longer has a wrong header, as a WAV that was written as a stream does."""

_REMEMBERED = 1000
_extents: dict[tuple[str, int, int], tuple[int, int] | None] = {}


def media_price(media: Media, provider: str = "") -> int:
    """By default at the provider whose format the part has."""
    provider = provider or _provider_of(media)
    extent = _extent(media) if media.data else None
    if media.kind == "image":
        return _image_price(extent, media.detail, provider)
    if not media.data:
        return _LINKED
    units = extent[0] if extent else ceil(len(media.data) * 3 / 4 / _BYTES_A_UNIT[media.kind])
    if media.kind == "file":
        return units * _PAGE.get(provider, _OTHER_PAGE)
    if media.kind == "video":
        return units * _SECOND_OF_VIDEO
    return units * _SECOND_OF_AUDIO.get(provider, _OTHER_SECOND_OF_AUDIO)


def _provider_of(media: Media) -> str:
    if "source" in media.source:
        return "anthropic"
    return "gemini" if media.source and "type" not in media.source else "openai"


def _image_price(size: tuple[int, int] | None, detail: str, provider: str) -> int:
    def patches(side: float) -> int:
        return ceil(size[0] / side) * ceil(size[1] / side) if size else 0

    if provider == "anthropic":
        return min(patches(28), _MOST_FOR_CLAUDE) if size else IMAGE
    if provider == "gemini":  # older models bill tiles, and newer ones one price
        return min(max(258 * patches(min(size) / 1.5), _LEAST_FOR_GEMINI), IMAGE) if size else IMAGE
    if not size:
        return _IMAGE_BY_DETAIL.get(detail, IMAGE)
    # With no detail, current models take the image at its original size.
    return min(ceil(patches(32) * 1.2), _IMAGE_BY_DETAIL.get(detail, _IMAGE_BY_DETAIL["original"]))


def _extent(media: Media) -> tuple[int, int] | None:
    """An image's width and height; or first the seconds or the pages. Only a hash of the data is kept."""
    key = (media.kind, len(media.data), hash(media.data))
    with suppress(KeyError):
        return _extents[key]
    try:
        found = _measure(media.kind, BytesIO(b64decode(media.data)))
    except Exception:  # these readers raise errors of many kinds for a damaged file
        found = (0, 0)
    if len(_extents) >= _REMEMBERED:
        _extents.clear()
    extent = _extents[key] = found if min(found) > 0 and max(found) < 1_000_000 else None
    return extent


def _measure(kind: str, data: BytesIO) -> tuple[int, int]:
    if kind == "image":
        import imagesize

        width, height = imagesize.get(data)
        return width, height
    if kind != "file":
        from tinytag import TinyTag

        seconds = TinyTag.get(file_obj=data, tags=False).duration or 0
        return ceil(seconds) if seconds * _LEAST_BYTES_A_SECOND <= len(data.getvalue()) else 0, 1
    if not data.getvalue().startswith(b"%PDF"):
        return 0, 0
    from pypdf import PdfReader

    # Its warnings about a damaged file quote the file, so they are off unless the program has set a level.
    if not (log := logging.getLogger("pypdf")).level:
        log.setLevel(logging.CRITICAL)
    return PdfReader(data).get_num_pages(), 1
