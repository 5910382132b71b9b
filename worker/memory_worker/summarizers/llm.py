"""The summarizer for any OpenAI-compatible endpoint."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import openai
import structlog

from memory_settings import Settings
from memory_store.tokens import count
from memory_worker.runtime import metrics
from memory_worker.summarizers import answers, prompt, reply
from memory_worker.summarizers.base import Outage, Reading, Rejected, Task
from memory_worker.summarizers.verify import Fault, Verifier

_NOTE_TOKENS = 500
"""What a request spends on notes and the summary, however many notes there are. A large batch gets more."""
_LEAST_WINDOW = 2048
_REASONING_CAP = 25_000
"""Tokens that OpenAI advises for a reply with its reasoning."""
_LEAST_CAP = 512
_FORMAT_REFUSED = re.compile("response.format|json.(?:schema|object|mode)|structured", re.IGNORECASE)
_CAP_NAMED = re.compile("max_(?:completion_|new_|output_)?tokens|in the completion", re.IGNORECASE)
_CAP_TOO_LARGE = re.compile(r"too (?:large|high)|exceed|at most|less than|range|maximum|<=", re.IGNORECASE)
_STATED_WINDOW = re.compile(r"maximum context length is (\d{4,7})")
_PROBE = [{"role": "user", "content": 'Reply with this JSON: {"changes": []}'}]


class LLM:
    """It learns what the endpoint takes from its answers, and keeps that until the worker stops."""

    def __init__(
        self, client: openai.AsyncOpenAI, model: str, settings: Settings, *, is_tenants: bool
    ) -> None:
        self._is_tenants = is_tenants
        self._client, self._model, self._settings = client, model, settings
        schema = {"name": "changes", "strict": True, "schema": prompt.SCHEMA}
        self._formats = [{"type": "json_schema", "json_schema": schema}, {"type": "json_object"}]
        """Values of `response_format` that have not been refused, best first."""
        self._cap_names = ["max_completion_tokens", "max_tokens"]
        if settings.llm_options.keys() & self._cap_names:
            self._cap_names = []
        self._reasons, self._most_taken = False, 0
        self._most_cap = max(_REASONING_CAP, settings.llm_window // 4)
        self._set_window(settings.llm_window)

    def _set_window(self, window: int) -> None:
        # Of the model's window, a quarter is for its reply, and a fifth at most for the notes.
        self._window, self._note_tokens = window, window // 5
        rules = prompt.RULE_TOKENS + len(self._settings.llm_prompt.encode()) // 3
        self.batch_tokens = max(int((window - window // 4 - self._note_tokens - rules) * 0.9), 200)

    @property
    def _cap(self) -> int:
        return min(max(self._window // 4, _REASONING_CAP * self._reasons), self._most_cap)

    async def summarize(self, task: Task) -> Reading:
        try:
            return await self._read(task)
        except (Outage, Rejected) as error:
            metrics.record_llm_failure("outage" if isinstance(error, Outage) else "rejected")
            if self._is_tenants and "MEMORY_LLM_" in str(error):
                error.args = (f"{error}, or this namespace's own in MEMORY_NAMESPACES",)
            raise

    async def _read(self, whole: Task) -> Reading:
        def prepare() -> tuple[Task, str, Verifier]:
            said = sum(count(each.whole, whole.encoding) for each in whole.messages)
            room = min(max(_NOTE_TOKENS, said // 6), self._note_tokens)
            # A request to forget is rare and short, so it leaves room for many notes.
            shown = prompt.fitted(
                whole, self._note_tokens + max(self.batch_tokens - said, 0) if whole.forgetting else room
            )
            return shown, prompt.question(shown), Verifier(shown)

        task, asked, verifier = await asyncio.to_thread(prepare)
        answer = await self._answer(task, asked)
        faults = await asyncio.to_thread(verifier.take, answer.changes)
        for cause in await self._repair(task, verifier, faults) if faults else ():
            structlog.get_logger().warning("llm_note_dropped", cause=cause)
            task.usage["dropped_notes"] += 1
            metrics.record_dropped_notes(1)
        await asyncio.to_thread(verifier.take_summary, answer.summary)
        return verifier.reading

    async def _repair(self, task: Task, verifier: Verifier, faults: list[Fault]) -> list[str]:
        """Give the changes that failed one more chance. Returns a cause for each that is still lost."""
        listed = [(each.proposal.model_dump_json(exclude_none=True), each.reason) for each in faults]
        asked = prompt.repair(*await asyncio.to_thread(verifier.concerned, faults), listed)
        with suppress(Rejected):  # what has passed is worth keeping
            proposals = (await self._answer(task, asked)).changes
            mended = await asyncio.to_thread(verifier.take_repairs, proposals)
            return [each.cause for each in faults[mended:]]
        return [each.cause for each in faults]

    async def _answer(self, task: Task, asked: str) -> reply.Reply:
        window, rules = self._window, prompt.instructions(self._settings.llm_prompt)
        size, rule_tokens = await asyncio.to_thread(
            lambda: [count(each, task.encoding) for each in (asked, rules)]
        )
        messages = [{"role": "system", "content": rules}, {"role": "user", "content": asked}]
        while True:
            completion, cap = await self._ask(task, messages, window)
            task.usage["summarizer_input_tokens"] += size
            read = answers.spent(completion, "prompt_tokens")
            if answers.was_cut(read, asked, size, size + rule_tokens, self._most_taken):
                cause = "the LLM read only part of the request: raise OLLAMA_CONTEXT_LENGTH"
                raise self._too_long(window, read, f"{cause}, or lower MEMORY_LLM_WINDOW")
            self._most_taken = max(self._most_taken, size + rule_tokens)
            needs_more = answers.was_cut_by_reasoning(completion)
            self._reasons |= needs_more
            if not (needs_more and self._cap_names and self._cap > cap):
                break
        return await asyncio.to_thread(reply.parse, answers.reply_in(completion))

    def _too_long(self, window: int, real: int, cause: str) -> Outage | Rejected:
        """Go by the endpoint's `real` window from now on. A batch made for more is not at fault."""
        if (smaller := max(min(real, window * 3 // 4), _LEAST_WINDOW)) < self._window:
            structlog.get_logger().warning("llm_window_lowered", window=smaller, cause=cause)
            self._set_window(smaller)
        return Outage(cause) if smaller < window else Rejected(cause)

    async def _ask(self, task: Task, messages: list[Any], window: int) -> tuple[dict[str, Any], int]:
        """The completion, and the cap that it had."""
        while True:
            cap = self._cap
            tried: dict[str, Any] = dict.fromkeys(self._cap_names[:1], cap)
            tried |= {"response_format": self._formats[0]} if self._formats else {}
            try:
                completion = await self._send(task, messages, tried)
            except openai.APIStatusError as error:
                stated = _STATED_WINDOW.search(answers.words_of(error))
                if stated and int(stated[1]) < window:
                    cause = f"the LLM's window is {stated[1]} tokens: lower MEMORY_LLM_WINDOW"
                    raise self._too_long(window, int(stated[1]), cause) from None
                if not self._step_down(error, tried, cap, window):
                    raise answers.failure(error) or await self._blame(task, error, tried) from None
            else:
                # Ollama and DeepSeek ignore the newer name in silence.
                overran = answers.spent(completion, "completion_tokens") > cap
                ignored = overran or completion.get("system_fingerprint") == "fp_ollama"
                if ignored and "max_completion_tokens" in tried:
                    self._cap_names = [name for name in self._cap_names if name == "max_tokens"]
                return completion, cap

    async def _send(self, task: Task, messages: list[Any], parameters: dict[str, Any]) -> dict[str, Any]:
        options = parameters | self._settings.llm_options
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
        completion = answers.completion_in(response.content)
        read, written = (answers.spent(completion, name) for name in ("prompt_tokens", "completion_tokens"))
        task.usage.update(llm_input_tokens=read, llm_output_tokens=written)
        metrics.record_llm_call(read, written)
        return completion

    def _step_down(self, error: openai.APIStatusError, tried: dict[str, Any], cap: int, window: int) -> bool:
        """Lower or give up a parameter that the endpoint complains of. False if there is none."""
        words, capped = answers.words_of(error), any(name.startswith("max_") for name in tried)
        too_long = isinstance(answers.failure(error), Rejected) and error.status_code != 403
        if error.status_code not in answers.ABOUT_THE_REQUEST and not too_long:
            return False
        cap_too_large = _CAP_NAMED.search(words) and _CAP_TOO_LARGE.search(words)
        if capped and cap > _LEAST_CAP and (cap_too_large or (too_long and cap > window // 4)):
            self._most_cap = min(self._most_cap, max(cap // 2, _LEAST_CAP))
        elif too_long:
            return False
        elif "response_format" in tried and _FORMAT_REFUSED.search(words):
            self._formats = [each for each in self._formats if each != tried["response_format"]]
        elif capped and _CAP_NAMED.search(words):
            self._cap_names = [name for name in self._cap_names if name not in tried]
        else:
            return False
        return True

    async def _blame(
        self, task: Task, error: openai.APIStatusError, tried: dict[str, Any]
    ) -> Outage | Rejected:
        """A tiny request tells a refused batch from an account or a set-up that fails on anything."""
        of_all = bool(answers.BAD_SETUP.search(answers.words_of(error)))
        try:
            await self._send(task, _PROBE, tried)
            of_all = False
        except openai.APIStatusError as again:
            of_all |= again.status_code == error.status_code
        except (Outage, Rejected):
            pass  # it tells nothing, so the endpoint's words decide
        cause = f"the LLM answered {error.status_code}"
        if of_all:
            checks = "the account, MEMORY_LLM_MODEL, MEMORY_LLM_API_KEY and MEMORY_LLM_OPTIONS"
            return Outage(f"{cause} to any request: check {checks}")
        return Rejected(f"{cause}: it refused the request")
