"""The same turns, as each provider's SDK gives them; and random conversations of them."""

import json
from base64 import b64encode
from itertools import count

from tests.support.chat import assistant, call, result, system, user
from tests.support.conversations import some_text

FORMATS = ["openai", "responses", "anthropic", "gemini"]
PNG = b64encode(b"\x89PNG\r\n\x1a\n\xfb\xff\xfe").decode()
URL = f"data:image/png;base64,{PNG}"
_numbers = count(1)


def secret(name, length=40):
    """A signature that says whose it is."""
    return b64encode(f"{name[:3]}{name[:3]}{next(_numbers):06}".encode().ljust(length, b"x")).decode()


def secret_start(name):
    return b64encode(f"{name[:3]}{name[:3]}".encode()).decode()


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


class Chat:
    def ask(self, words, image=False):
        return [user([text(words), {"type": "image_url", "image_url": {"url": URL}}] if image else words)]

    def reply(self, words, calls=(), thought=0):
        """Each call is an id, a name and arguments. `thought` is the length of a signature."""
        made = [call(i, name=name, arguments=json.dumps(given))["tool_calls"][0] for i, name, given in calls]
        return [assistant(words or None, tool_calls=made) if calls else assistant(words)]

    def results(self, answers, image=False):
        """Each answer is an id, a name and text."""
        picture = [{"type": "image_url", "image_url": {"url": URL}}]
        return [result(i, [text(words), *picture] if image else words) for i, _, words in answers]


class Responses:
    def ask(self, words, image=False):
        picture = [{"type": "input_image", "image_url": URL, "detail": "auto"}] * image
        return [user([{"type": "input_text", "text": words}, *picture])]

    def reply(self, words, calls=(), thought=0):
        number = next(_numbers)
        after = f"after_rs_{number}" if thought else number
        summary = [{"type": "summary_text", "text": "pondering"}]
        reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": summary}
        items = [reasoning | {"encrypted_content": secret("responses", thought)}] if thought else []
        if words or not calls:
            content = [{"type": "output_text", "text": words, "annotations": []}]
            fields = {"id": f"msg_{after}", "status": "completed", "phase": "final_answer"}
            items.append(assistant(content, type="message", **fields))
        for index, (i, name, given) in enumerate(calls):
            fields = {"id": f"fc_{index}_{after}", "call_id": i, "name": name, "arguments": json.dumps(given)}
            items.append({"type": "function_call", **fields})
        return items

    def results(self, answers, image=False):
        return [
            {
                "type": "function_call_output",
                "call_id": i,
                "output": self.ask(words, True)[0]["content"] if image else words,
            }
            for i, _, words in answers
        ]


class Anthropic:
    def ask(self, words, image=False):
        picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
        return [user([text(words), picture] if image else words)]

    def reply(self, words, calls=(), thought=0):
        blocks = [{"type": "thinking", "thinking": "pondering", "signature": secret("anthropic", thought)}]
        blocks = blocks * bool(thought) + [text(words)] * bool(words)
        return [
            assistant(blocks + [{"type": "tool_use", "id": i, "name": n, "input": g} for i, n, g in calls])
        ]

    def results(self, answers, image=False):
        blocks = [
            {"type": "tool_result", "tool_use_id": i, "content": self.ask(words, image)[0]["content"]}
            for i, _, words in answers
        ]
        return [user(blocks)] if blocks else []


class Gemini:
    def ask(self, words, image=False):
        picture = [{"inlineData": {"mimeType": "image/png", "data": PNG}}] * image
        return [{"role": "user", "parts": [{"text": words}, *picture]}]

    def reply(self, words, calls=(), thought=0):
        parts = [{"text": "pondering", "thought": True}] * bool(thought)
        parts += [{"text": words}] * bool(words or not calls)
        made = [{"functionCall": {"name": name, "args": given}} for _, name, given in calls]
        if made or thought:
            (made or parts[-1:])[0]["thoughtSignature"] = secret("gemini", thought)
        return [{"role": "model", "parts": parts + made}]

    def results(self, answers, image=False):
        picture = {"parts": self.ask("", True)[0]["parts"][1:]} if image else {}
        parts = [
            {"functionResponse": {"name": n, "response": {"output": w}, **picture}} for _, n, w in answers
        ]
        return [{"role": "user", "parts": parts}] if parts else []


SPEAKS = dict(zip(FORMATS, [Chat(), Responses(), Anthropic(), Gemini()], strict=True))


def tool_round(name, question="Where is A-1?", answer="In Leeds.", found="Leeds", thought=0, call_id="c1"):
    sdk = SPEAKS[name]
    return [
        *sdk.ask(question),
        *sdk.reply("", [(call_id, "lookup", {"order": "A-1"})], thought),
        *sdk.results([(call_id, "lookup", found)]),
        *sdk.reply(answer, thought=thought),
    ]


def web_search(call_id, pages=()):
    return [
        {"type": "server_tool_use", "id": call_id, "name": "web_search", "input": {"query": "rain"}},
        {"type": "web_search_tool_result", "tool_use_id": call_id, "content": list(pages)},
    ]


def _odd(rng, name, words):
    """What only one provider has, and what has gone wrong."""
    number = next(_numbers)
    if name == "anthropic":
        use, found = web_search(f"srv_{number}")
        return rng.choice(
            [[assistant([use, found, text("So.")])], [assistant([use]), assistant([found, text("So.")])]]
        )
    if name == "responses":
        shell = {"type": "shell_call", "call_id": f"sh{number}", "action": {"commands": ["ls"]}}
        ran = [{"stdout": words, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
        search = {"type": "web_search_call", "id": f"ws_after_rs_{number}", "status": "completed"}
        reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        return rng.choice(
            [
                [shell, {"type": "shell_call_output", "call_id": f"sh{number}", "output": ran}],
                [shell],
                [reasoning, search | {"action": {"type": "search", "query": "rain"}}],
                [reasoning],
            ]
        )
    if name == "gemini":
        return [{"role": "model", "parts": [{"executableCode": {"language": "PYTHON", "code": words}}]}]
    return [rng.choice([system(words), user(words, name="Ann Lee"), assistant("")])]


def started(name, call_id):
    """A call that stays open, for Claude or Responses."""
    reply = SPEAKS[name].reply("", [(call_id, "run_tests", {"suite": call_id})])
    return (
        [reply[0] | {"async": True}] if name == "responses" else reply + late(name, call_id, "Started.", True)
    )


def late(name, call_id, words, is_running=False):
    (message,) = SPEAKS[name].results([(call_id, "run_tests", words)])
    if is_running:
        message["content"][0]["status"] = "running"
    return [message]


def program(call_id):
    return {"type": "program", "id": f"p_{call_id}", "call_id": call_id, "code": "main()", "fingerprint": "f"}


def program_step(program_id, call_id, words):
    sdk, caller = SPEAKS["responses"], {"caller": {"type": "program", "caller_id": program_id}}
    items = sdk.reply("", [(call_id, "lookup", {})]) + sdk.results([(call_id, "lookup", words)])
    return [item | caller for item in items]


def program_output(call_id, words):
    fields = {"id": f"po_{call_id}", "call_id": call_id, "result": words, "status": "completed"}
    return {"type": "program_output", **fields}


def tool_removal(tool):
    return system([{"type": "tool_removal", "tool": {"type": "tool_reference", "name": tool}}])


def _open_call(rng, name, running, words):
    """Starts a call that stays open, or goes on with one of those that are `running`."""
    call_id = f"job.{next(_numbers)}" if rng.random() < 0.2 else f"job{next(_numbers)}"
    if not running or rng.random() < 0.4:
        name = name if name in ("responses", "anthropic") else rng.choice(["responses", "anthropic"])
        is_program = name == "responses" and rng.random() < 0.4
        running[call_id] = "program" if is_program else name
        if is_program:
            return [program(call_id), *program_step(call_id, f"c{next(_numbers)}", words)]
        return started(name, call_id)
    name = running[earlier := rng.choice(list(running))]
    if name != "responses" and rng.random() < 0.4:
        return (
            program_step(earlier, call_id, words) if name == "program" else late(name, earlier, words, True)
        )
    del running[earlier]
    if name == "program":
        return [program_output(earlier, words)]
    messages = late(name, earlier, words)
    if name == "anthropic" and rng.random() < 0.5:  # beside another call's result, and the user's words
        blocks = late(name, call_id, "Waited.")[0]["content"] + messages[0]["content"]
        wait = SPEAKS[name].reply("", [(call_id, "wait", {})])
        return [*wait, user(blocks + [text("And?")] * rng.randint(0, 1))]
    return messages


def conversation(rng, names, length, longest=400, open_calls=0.0):
    """Lists of messages to append, by providers that take over from each other."""
    running = {}
    yield [system("Be brief.")] * rng.randint(0, 1) + SPEAKS[name := names[0]].ask("hello")
    for _ in range(length):
        name = rng.choice(names) if rng.random() < 0.3 else name
        sdk, words, roll = SPEAKS[name], some_text(rng, longest), rng.random()
        thought = rng.choice([0, 40, 4000])
        if open_calls and rng.random() < open_calls:
            directive = rng.random() < 0.1
            yield [tool_removal("plan")] if directive else _open_call(rng, name, running, words or "none")
        elif roll < 0.25:
            yield sdk.ask(words or "?", image=roll < 0.03)
        elif roll < 0.45:
            yield sdk.reply(words, thought=thought) + sdk.ask("and?")
        elif roll < 0.85:
            ids = rng.sample(
                ["a", "b", "f.x:0", "x" * 46, "x" * 70, f"c{next(_numbers)}"], rng.choice([1, 1, 2, 3])
            )
            calls = [(each, rng.choice(["lookup", "plan"]), {"text": words}) for each in ids]
            yield sdk.reply(rng.choice(["", "One moment."]), calls, thought)
            answered = rng.sample(calls, len(calls) - (rng.random() < 0.15))
            answers = [(each, tool, some_text(rng, longest) or "none") for each, tool, _ in answered]
            if answers:
                yield sdk.results(answers, image=rng.random() < 0.05)
        elif roll < 0.9:
            yield sdk.results([("stray", "stray", words or "none")])
        else:
            yield _odd(rng, name, words or "none") + sdk.ask("go on")
