"""Telling when the end of a session is not worth a call to the LLM."""

from collections.abc import Sequence

from memory_store.language.scorer import ANSWER, score
from memory_store.text import sentences
from memory_worker.compaction.message_text import MessageText

_LONGEST = 300
"""Characters. More than this is always read."""
_SURE = 0.85


def is_trivial(messages: Sequence[MessageText], earlier: MessageText | None) -> bool:
    """Whether they are only a greeting, thanks or a goodbye. Length can't tell: "I'm pregnant" is short too.

    Such messages stay unread, so the model still gets them with whatever is said next.
    """
    if sum(len(said.whole) for said in messages) > _LONGEST:
        return False
    for before, said in zip([earlier, *messages], messages, strict=False):
        if said.calls or said.role not in ("user", "assistant"):
            return False
        judged = list(sentences(said.text))
        if said.role == "assistant":
            if any(
                score(each).done + score(each).promise > 0.5 or any(map(str.isdigit, each)) for each in judged
            ):
                return False
            continue
        if any(score(each).chatter < _SURE for each in judged):
            return False
        asked = [*sentences(before.text[-_LONGEST:])][-1:] if before else []
        if asked and asked[0].endswith(("?", "？")) and score(asked[0] + ANSWER + said.text).chatter < 0.5:
            return False
    return True
