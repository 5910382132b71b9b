"""Keeping what was forgotten or removed out of the messages that summarizers read."""

import re
from collections.abc import Sequence
from dataclasses import replace

from memory_store.notes.blocklist import SENTENCE, Blocklist, ForgottenSubject, Sentence
from memory_worker.compaction.message_text import MessageText


def applies_to(subject: ForgottenSubject, said: MessageText) -> bool:
    return subject.applies_to(said.at, said.seq, said.role)


def without_blocked(messages: Sequence[MessageText], blocklist: Blocklist) -> list[MessageText]:
    """The messages, with "…" for each sentence that is on a forgotten subject or gave a removed note."""

    def cleared(said: MessageText) -> MessageText:
        subjects = [subject for subject in blocklist.subjects if applies_to(subject, said)]

        def sentence(found: re.Match[str]) -> str:
            text = found[0]
            forgotten = any(each.is_in(text) for each in subjects)
            return "…" if forgotten or _gave_removed_note(said, text, blocklist) else text

        if not (subjects or blocklist.sentences):
            return said
        calls = tuple((name, SENTENCE.sub(sentence, given)) for name, given in said.calls)
        return replace(said, text=SENTENCE.sub(sentence, said.text), calls=calls)

    return list(map(cleared, messages))


def seqs_of_removed(messages: Sequence[MessageText], blocklist: Blocklist) -> list[int]:
    """The seqs of the messages that gave a note which has been removed."""
    return [
        said.seq
        for said in (messages if blocklist.sentences else ())
        if any(_gave_removed_note(said, text, blocklist) for text in SENTENCE.findall(said.text))
    ]


def _gave_removed_note(said: MessageText, text: str, blocklist: Blocklist) -> bool:
    return bool(blocklist.sentences) and blocklist.has_sentence(
        Sentence.of(said.role, said.name, text, said.at)
    )
