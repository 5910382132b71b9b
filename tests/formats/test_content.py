"""What notes and search read of a message."""

import pytest

from memory_store.formats import content_of


def user(*parts):
    return {"role": "user", "content": list(parts)}


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"role": "assistant", "audio": {"id": "a", "data": "AAAA", "transcript": "周五见"}}, "周五见"),
        ({"role": "assistant", "content": "Hi", "audio": {"id": "a", "transcript": "Hi"}}, "Hi"),
        (
            {"role": "assistant", "content": "Listen:", "audio": {"id": "a", "transcript": "Hi"}},
            "Listen:\nHi",
        ),
        (user({"type": "input_audio", "input_audio": {"data": "AAAA", "transcript": "Hi"}}), "[audio] Hi"),
        (user({"type": "input_audio", "input_audio": {"data": "AAAA"}}), "[audio]"),
        (user({"type": "file", "file": {"filename": "lease\n2.pdf", "file_id": "f"}}), "[file: lease 2.pdf]"),
        (user({"type": "input_file", "filename": "合同.pdf", "file_id": "f"}), "[file: 合同.pdf]"),
        (user({"type": "file", "file": {"filename": 7}}), "[file]"),
    ],
)
def test_transcripts_and_file_names_are_text(message, text):
    assert content_of(message).text == text
