"""Inline media cost what their provider bills for their pixels, seconds or pages."""

import json
import struct
import wave
from base64 import b64decode, b64encode
from io import BytesIO

import pytest
from pypdf import PdfWriter

from memory_store import Policy
from tests.support.chat import user


def png(width, height):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    return b64encode(header.ljust(300, b"\0")).decode()


def pdf(pages):
    writer, file = PdfWriter(), BytesIO()
    for _ in range(pages):
        writer.add_blank_page(595, 842)
    writer.write(file)
    return b64encode(file.getvalue()).decode()


def wav(seconds, *, is_streamed=False):
    file = BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000 * seconds))
    if is_streamed:  # its length was not known when the header was written
        file.getbuffer()[40:44] = b"\xff" * 4
    return b64encode(file.getvalue()).decode()


def chat_image(data, **detail):
    return user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}", **detail}}])


def claudes(kind, media_type, data):
    return user([{"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}}])


def geminis(media_type, data):
    return {"role": "user", "parts": [{"inlineData": {"mimeType": media_type, "data": data}}]}


PHOTO = png(4032, 3024)
CHAT_AUDIO = user([{"type": "input_audio", "input_audio": {"data": wav(60), "format": "wav"}}])
CASES = {
    "a photo with no detail": (chat_image(PHOTO), "openai", 12_000),
    "a photo at high detail": (chat_image(PHOTO, detail="high"), "openai", 3000),
    "a small image": (chat_image(png(640, 480)), "openai", 360),
    "an image for Claude": (claudes("image", "image/png", png(1024, 768)), "anthropic", 1036),
    "a photo for Claude": (claudes("image", "image/png", PHOTO), "anthropic", 4784),
    "low detail, which Claude lacks": (chat_image(PHOTO, detail="low"), "anthropic", 4784),
    "an image for Gemini": (geminis("image/png", png(1600, 900)), "gemini", 1548),
    "a minute for OpenAI": (CHAT_AUDIO, "openai", 600),
    "the same for Gemini": (CHAT_AUDIO, "gemini", 1920),
    "Gemini's own": (geminis("audio/wav", wav(60)), "gemini", 1920),
    "a recording with no length": (geminis("audio/wav", wav(10, is_streamed=True)), "gemini", 352),
    "ten pages for Claude": (claudes("document", "application/pdf", pdf(10)), "anthropic", 24_000),
    "ten pages for Gemini": (geminis("application/pdf", pdf(10)), "gemini", 5600),
    "Gemini's pages for Claude": (geminis("application/pdf", pdf(10)), "anthropic", 24_000),
    "a file that can't be read": (claudes("document", "application/pdf", "A" * 1_000_000), "anthropic", 7200),
}


@pytest.mark.parametrize("case", CASES)
async def test_the_cost_follows_the_providers_rule(connect, case):
    message, name, tokens = CASES[case]
    memory = await connect(policy=Policy(max_tokens=100_000))
    await memory.append("s", [message])
    assert tokens < (await memory.context("s", format=name)).tokens < tokens + 30


async def test_a_damaged_file_is_not_quoted_in_the_log(memory, caplog):
    damaged = b64decode(pdf(1)).replace(b"/MediaBox", b"salary of Ann")
    await memory.append("s", [claudes("document", "application/pdf", b64encode(damaged).decode())])
    assert not caplog.records


@pytest.mark.parametrize("name", ["openai", "responses"])
@pytest.mark.parametrize(
    "message", [chat_image(PHOTO), claudes("image", "image/png", PHOTO)], ids=["own", "other"]
)
async def test_a_photo_that_is_over_the_budget_is_sent_at_high_detail(memory, message, name):
    await memory.append("s", [message])
    context = await memory.context("s", format=name)
    sent = json.dumps(context.messages)
    assert PHOTO in sent
    assert '"detail": "high"' in sent
    assert (await memory.history("s")).items[0].message == message
