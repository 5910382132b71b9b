"""How a model is told who said a message in a group."""

import re

from memory_store.codec import hash_id, loads, printable
from memory_store.formats import USER, Message, content_of, kind_of, sendable, sendable_name, with_speaker

_LONGEST_NAME = 32


def label_of(speaker: str, name: str) -> str:
    """What a model calls a speaker, whose id is JSON text: their display name, or else their id.

    Anyone can take any display name, so a short hash of the id follows, unless the name is the id itself.
    """
    speaker_id: str = loads(speaker)
    # A colon would end the label in a note or a recalled line.
    shown = sendable_name(re.sub("[:：]", "_", printable(name or speaker_id)))[:_LONGEST_NAME]
    return shown if speaker_id in (shown, shown.lower()) else f"{shown}-{hash_id(speaker)[:4]}"


def as_sent(message: Message, speaker: str) -> Message:
    """The message as a context has it. A user's message that has a speaker carries their label."""
    sent = sendable(message)
    if not speaker or kind_of(sent) != USER:
        return sent
    return with_speaker(sent, label_of(speaker, content_of(message).speaker))
