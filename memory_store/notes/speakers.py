"""The two forms of a note on a group's speaker. No I/O.

In the group, its text starts with the speaker's label. In the speaker's own record it reads like any other
note on the user. Both forms have the same id.
"""

from memory_store.notes.record import Note, speaker_and_words
from memory_store.text import is_chinese


def in_group(note: Note) -> Note:
    return _behind(note.speaker, note, _words(note)) if note.speaker else note


def as_own(note: Note) -> Note:
    if not note.speaker or note.origin == "code":
        return note
    words = _words(note)
    if note.origin == "llm":
        return note.model_copy(update={"text": words})
    return _behind("用户" if is_chinese(words) else "user", note, words)


def _words(note: Note) -> str:
    label, words = speaker_and_words(note.text)
    return words if note.origin != "llm" or label == speaker_and_words(f"{note.speaker}: ")[0] else note.text


def _behind(label: str, note: Note, words: str) -> Note:
    return note.model_copy(update={"text": f"{label}：{words}" if is_chinese(words) else f"{label}: {words}"})
