"""What an endpoint's answer means: a reply, a fault of this request, or a fault of them all."""

import math
import re
from contextlib import suppress
from typing import Any

import openai
import orjson

from memory_store.retry_after import seconds_to_wait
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


def words_of(error: openai.APIStatusError) -> str:
    """All that the endpoint said. The SDK's `message` lacks it unless the body is shaped as OpenAI's."""
    with suppress(ValueError):
        return str(orjson.loads(error.response.content))
    return error.response.text


def failure(error: openai.APIStatusError) -> Outage | Rejected | None:
    """None for a refusal that may be of this request or of all.

    The endpoint's own words are left out: they may quote the key or a message.
    """
    status, words = error.status_code, words_of(error)
    cause = f"the LLM answered {status}"
    if status == 403 and _MODERATED.search(words):
        return Rejected(f"{cause}: its moderation refused the messages")
    too_large = status == 413 or (status == 429 and "request too large" in words.lower())
    if too_large or (status in ABOUT_THE_REQUEST and TOO_LONG.search(words)):
        return Rejected(f"{cause}: the request was too long, so lower MEMORY_LLM_WINDOW")
    if status in ABOUT_THE_REQUEST:
        return None
    hint = f": {_HINTS[status]}" if status in _HINTS else ""
    return Outage(cause + hint, seconds_to_wait(error.response.headers))


def completion_in(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        match orjson.loads(body):
            case {"error": {"code": 403} as error} if _MODERATED.search(str(error)):
                raise Rejected("the LLM's moderation refused the messages")
            case {"error": error} | {"choices": [{"error": error}, *_]} if error:
                raise Outage("the LLM answered 200, with an error in place of a reply")
            case {"choices": [{"finish_reason": "error" | "insufficient_system_resource" as reason}, *_]}:
                raise Outage(f"the LLM gave up on its reply: {reason}")
            case dict(completion):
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


def _text_in(completion: dict[str, Any]) -> str:
    """Mistral's content is a list of chunks, in which only those of the type "text" are the answer."""
    match completion.get("choices"):
        case [{"message": {"content": str(text)}}, *_]:
            return text
        case [{"message": {"content": list(chunks)}}, *_]:
            texts = (
                each.get("text") for each in chunks if isinstance(each, dict) and each.get("type") == "text"
            )
            return "".join(text for text in texts if isinstance(text, str))
    return ""


def was_cut_by_reasoning(completion: dict[str, Any]) -> bool:
    """Whether the reply reached its cap, and reasoning had taken some or all of it."""
    match completion.get("choices"):
        case [{"finish_reason": "length"} as choice, *_]:
            text = _text_in(completion)
        case _:
            return False
    match choice.get("message"), completion.get("usage"):
        case ({"reasoning_content": shown} | {"reasoning": shown}, _) if shown:
            return True
        case ({"content": [{"type": "thinking"}, *_]}, _):
            return True
        case (_, {"completion_tokens_details": {"reasoning_tokens": int(hidden)}}) if hidden:
            return True
    # No text has more tokens than bytes, so any more were reasoning that the endpoint doesn't show.
    is_hidden = spent(completion, "completion_tokens") > len(text.encode())
    return is_hidden or not text.strip() or "<think>" in text or "</think>" in text


def reply_in(completion: dict[str, Any]) -> str:
    match completion.get("choices"):
        case [{"finish_reason": "length"}, *_]:
            raise Rejected("the LLM's reply was cut off at the length limit")
        case [{"finish_reason": "content_filter"}, *_]:
            raise Rejected("the LLM's content filter stopped the reply")
        case [{"message": {"refusal": str(refusal)}}, *_] if refusal:
            raise Rejected("the LLM refused to summarize")
        case [_, *_] if (text := _text_in(completion)).strip():
            return text
        case [_, *_]:
            raise Rejected("the LLM's reply was empty")
    raise Rejected("the LLM's answer had no choices")
