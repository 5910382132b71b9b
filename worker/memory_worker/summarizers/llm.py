"""The summarizer for any OpenAI-compatible endpoint."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

import openai
import orjson

from memory_settings import Settings
from memory_store.notes.rank import ranked
from memory_store.tokens import count
from memory_worker import metrics
from memory_worker.compaction.merge import Change
from memory_worker.summarizers import prompt
from memory_worker.summarizers.base import Outage, Rejected, Task

_ABOUT_THE_REQUEST = (400, 413, 422)
_HINTS = {
    401: "check MEMORY_LLM_API_KEY",
    403: "check MEMORY_LLM_API_KEY",
    404: "check MEMORY_LLM_MODEL and MEMORY_LLM_BASE_URL",
    429: "rate limit or quota",
}
_TOO_LONG = re.compile(r"context.(?:length|size|window)|too long", re.IGNORECASE)
_BAD_SETUP = re.compile(
    r"api.key|model.not.found|(?:invalid|unknown).model|model.not.exist|credit|billing", re.IGNORECASE
)


class LLM:
    def __init__(self, client: openai.AsyncOpenAI, model: str, settings: Settings) -> None:
        self._client, self._model, self._settings = client, model, settings
        # Of the model's window, a quarter is for its reply, and a fifth at most for the notes.
        reply, self._note_tokens = settings.llm_window // 4, settings.llm_window // 5
        rules = 450 + len(settings.llm_prompt.encode()) // 3
        self.batch_tokens = max(int((settings.llm_window - reply - self._note_tokens - rules) * 0.9), 200)
        schema = {"name": "changes", "strict": True, "schema": prompt.SCHEMA}
        self._ladders: dict[str, list[dict[str, Any]]] = {
            "response.format|json.(?:schema|object|mode)|structured": [
                {"response_format": {"type": "json_schema", "json_schema": schema}},
                {"response_format": {"type": "json_object"}},
                {},
            ],
            "max_(?:completion_)?tokens": [{"max_completion_tokens": reply}, {"max_tokens": reply}, {}],
        }
        """Parameters to try, best first, by the words with which an endpoint turns them down."""
        if settings.llm_options.keys() & {"max_tokens", "max_completion_tokens"}:
            self._ladders.popitem()

    async def summarize(self, task: Task) -> list[Change]:
        task, messages, size = await asyncio.to_thread(self._prepare, task)
        try:
            completion = await self._ask(task, messages)
            task.usage["summarizer_input_tokens"] += size
            read, written = (_spent(completion, name) for name in ("prompt_tokens", "completion_tokens"))
            task.usage.update(llm_input_tokens=read, llm_output_tokens=written)
            metrics.record_llm_call(read, written)
            return await asyncio.to_thread(prompt.changes_in, _text_of(completion), task)
        except (Outage, Rejected) as error:
            metrics.record_llm_failure("outage" if isinstance(error, Outage) else "rejected")
            raise

    def _prepare(self, task: Task) -> tuple[Task, list[dict[str, str]], int]:
        left, shown = self._note_tokens, set()
        for note in ranked(task.notes):
            if (left := left - count(prompt.note_line(100, note), task.encoding) - 1) >= 0:
                shown.add(note.id)
        task = replace(task, notes=[note for note in task.notes if note.id in shown])
        rules, asked = prompt.instructions(task.scope, self._settings.llm_prompt), prompt.question(task)
        messages = [{"role": "system", "content": rules}, {"role": "user", "content": asked}]
        return task, messages, count(asked, task.encoding)

    async def _ask(self, task: Task, messages: list[Any]) -> dict[str, Any]:
        while True:
            tried = {words: ladder[0] for words, ladder in self._ladders.items()}
            options = {
                k: v for rung in (*tried.values(), self._settings.llm_options) for k, v in rung.items()
            }
            task.usage["llm_calls"] += 1
            try:
                # The client's own timeout starts again with every byte that arrives.
                async with asyncio.timeout(self._settings.llm_timeout):
                    response = await self._client.chat.completions.with_raw_response.create(
                        model=self._model,
                        messages=messages,
                        extra_body={name: value for name, value in options.items() if value is not None},
                    )
            except (TimeoutError, openai.APITimeoutError):
                raise Outage(f"the LLM timed out after {self._settings.llm_timeout:g} s") from None
            except openai.APIConnectionError:
                raise Outage("the connection to the LLM failed") from None
            except openai.APIStatusError as error:
                if not self._step_down(error, tried):
                    raise _failure(error) from None
            else:
                return _completion(response.content)

    def _step_down(self, error: openai.APIStatusError, tried: dict[str, dict[str, Any]]) -> bool:
        """Give up a parameter that the endpoint names in its complaint, for good."""
        if error.status_code in _ABOUT_THE_REQUEST and not _TOO_LONG.search(error.message):
            for words, rung in tried.items():
                if rung and re.search(words, error.message, re.IGNORECASE):
                    self._ladders[words] = [other for other in self._ladders[words] if other != rung]
                    return True
        return False


def _failure(error: openai.APIStatusError) -> Outage | Rejected:
    """The endpoint's own words are left out: they may quote the key or a message."""
    status = error.status_code
    cause = f"the LLM answered {status}"
    if status not in _ABOUT_THE_REQUEST:
        hint = f": {_HINTS[status]}" if status in _HINTS else ""
        return Outage(cause + hint, _seconds(error.response.headers.get("retry-after", "")))
    if status == 413 or _TOO_LONG.search(error.message):
        return Rejected(f"{cause}: the request was too long, so lower MEMORY_LLM_WINDOW")
    if _BAD_SETUP.search(error.message):
        return Outage(f"{cause}: check MEMORY_LLM_MODEL, MEMORY_LLM_API_KEY and the account")
    return Rejected(f"{cause}: it refused the request")


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None


def _completion(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(completion := orjson.loads(body), dict) and not completion.get("error"):
            return completion
    raise Outage("the LLM's answer is not a chat completion: check MEMORY_LLM_BASE_URL")


def _spent(completion: dict[str, Any], name: str) -> int:
    usage = completion.get("usage")
    spent = usage.get(name) if isinstance(usage, dict) else None
    return spent if isinstance(spent, int) and 0 < spent < 2**31 else 0


def _text_of(completion: dict[str, Any]) -> str:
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
