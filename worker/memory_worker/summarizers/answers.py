"""What an endpoint's answer means: a reply, a fault of this request, or a fault of them all."""

import math
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai
import orjson

from memory_worker.summarizers.base import Outage, Rejected

ABOUT_THE_REQUEST = (400, 413, 422)
_HINTS = {
    401: "check MEMORY_LLM_API_KEY",
    402: "check the account's balance",
    403: "check MEMORY_LLM_API_KEY",
    404: "check MEMORY_LLM_MODEL and MEMORY_LLM_BASE_URL",
    429: "rate limit or quota",
}
TOO_LONG = re.compile(r"context.(?:length|size|window)|too long", re.IGNORECASE)
BAD_SETUP = re.compile(
    r"api.key|model.not.found|(?:invalid|unknown).model|model.not.exist|credit|billing|arrearage",
    re.IGNORECASE,
)
_MODERATED = re.compile(r"flagged|moderation|content.(?:policy|filter)", re.IGNORECASE)


def failure(error: openai.APIStatusError) -> Outage | Rejected | None:
    """None for a refusal that may be of this request or of all.

    The endpoint's own words are left out: they may quote the key or a message.
    """
    status = error.status_code
    cause = f"the LLM answered {status}"
    if status == 403 and _MODERATED.search(error.response.text):
        return Rejected(f"{cause}: its moderation refused the messages")
    too_large = status == 413 or (status == 429 and "request too large" in error.message.lower())
    if too_large or (status in ABOUT_THE_REQUEST and TOO_LONG.search(error.message)):
        return Rejected(f"{cause}: the request was too long, so lower MEMORY_LLM_WINDOW")
    if status in ABOUT_THE_REQUEST:
        return None
    hint = f": {_HINTS[status]}" if status in _HINTS else ""
    return Outage(cause + hint, _seconds(error.response.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None


def completion_in(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        match orjson.loads(body):
            case {"error": {"code": 403} as error} if _MODERATED.search(str(error)):
                raise Rejected("the LLM's moderation refused the messages")
            case dict(completion) if not completion.get("error"):
                return completion
    raise Outage("the LLM's answer is not a chat completion: check MEMORY_LLM_BASE_URL")


def spent(completion: dict[str, Any], name: str) -> int:
    usage = completion.get("usage")
    tokens = usage.get(name) if isinstance(usage, dict) else None
    return tokens if isinstance(tokens, int) and 0 < tokens < 2**31 else 0


def was_cut(read: int, question: str, tokens: int, sent: int, most_taken: int) -> bool:
    """Whether the endpoint read only part of the `sent` tokens, of which `tokens` are the question's.

    Its tokenizer may be thriftier than ours, and it may not count instructions that it has cached. So it
    must report far less, or somewhat less and the size of a window. That size is mere chance unless more was
    sent than `most_taken`, the largest request that it has read whole.
    """
    full_window = sent > most_taken and read > 1000 and abs(read - 2 ** round(math.log2(read))) <= 8
    return 0 < read < min(tokens, len(question) / 4) * 0.6 or (full_window and read < sent * 0.9)


def only_reasoned(completion: dict[str, Any]) -> bool:
    """Whether the reply reached its cap before its answer began."""
    match completion.get("choices"):
        case [{"finish_reason": "length", "message": {"content": str(text)}}, *_]:
            return not re.sub(r"(?s)<think>.*?(?:</think>|$)", "", text).strip()
        case [{"finish_reason": "length"}, *_]:
            return True
    return False


def reply_in(completion: dict[str, Any]) -> str:
    match completion.get("choices"):
        case [{"finish_reason": "length"}, *_]:
            raise Rejected("the LLM's reply was cut off at the length limit")
        case [{"finish_reason": "content_filter"}, *_]:
            raise Rejected("the LLM's content filter stopped the reply")
        case [{"message": {"refusal": str(refusal)}}, *_] if refusal:
            raise Rejected("the LLM refused to summarize")
        case [{"message": {"content": str(text)}}, *_] if text.strip():
            return text
        case [_, *_]:
            raise Rejected("the LLM's reply was empty")
    raise Rejected("the LLM's answer had no choices")
