"""A scripted OpenAI-compatible server on loopback.

    with ScriptedLLM([rate_limited(retry_after=2), "A summary."]) as llm:
        client = AsyncOpenAI(base_url=llm.url, api_key="test")

A reply is text, a `Completion`, or one of the faults defined here.
"""

import base64
import json
import math
import re
import socket
import struct
import threading
import traceback
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Completion:
    """A 200 answer, streamed if the request asks for that. `calls` holds (name, arguments) pairs."""

    content: str | None = None
    calls: tuple = ()
    refusal: str | None = None
    finish_reason: str | None = None
    has_choices: bool = True


@dataclass(frozen=True)
class Raw:
    """Any HTTP response. A body that is not a string is sent as JSON."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Silence:
    """No response: the connection is closed at once, or held until the server stops."""

    hold: bool


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict
    query: str = ""


def tool_calls(*calls, content=None):
    return Completion(content, calls=calls)


def error(status, message, *, kind="invalid_request_error", code=None, param=None, headers=None):
    body = {"error": {"message": message, "type": kind, "param": param, "code": code}}
    return Raw(status, body, headers or {})


def rate_limited(retry_after=1):
    headers = {"Retry-After": str(retry_after)}
    return error(429, "Rate limit reached.", kind="requests", code="rate_limit_exceeded", headers=headers)


def server_error(status=500):
    return error(status, "The server had an error.", kind="server_error")


def unauthorized():
    return error(401, "Incorrect API key provided.", code="invalid_api_key")


def unsupported_parameter(name):
    message = f"Unsupported parameter: '{name}' is not supported with this model."
    return error(400, message, code="unsupported_parameter", param=name)


def context_too_long():
    message = "This model's maximum context length was exceeded."
    return error(400, message, code="context_length_exceeded", param="messages")


def hang():
    return Silence(hold=True)


def dropped():
    return Silence(hold=False)


def empty():
    return Completion("")


def refusal(text="I can't help with that."):
    return Completion(refusal=text)


def no_choices():
    return Completion(has_choices=False)


def html(status=200):
    return Raw(status, "<!doctype html><title>Sign in</title>", {"Content-Type": "text/html"})


def cut_off(text="The user asked about"):
    return Completion(text, finish_reason="length")


def content_filter():
    return Completion(finish_reason="content_filter")


# Every way to fail that doesn't depend on the request, by name, for parametrized tests and chaos runs.
FAULTS = {
    fault.__name__: fault()
    for fault in (
        *(rate_limited, server_error, hang, dropped, unauthorized),
        *(empty, refusal, no_choices, html, cut_off, content_filter),
    )
}


def embed(text, dimensions=64):
    """A repeatable unit vector. Texts that share words, or CJK characters, lie close together."""
    vector = [0.0] * dimensions
    for word in re.findall(r"[a-z0-9]+|\w", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % dimensions] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


class ScriptedLLM:
    """Answers chat completions from the queue `replies`, then with `default`.

    A callable in place of either, or in the queue, takes the request's body and returns a reply.
    Embeddings come from `embeddings`, a fault or a callable from a body to vectors or a fault, else from
    `embed`. A request that has a parameter in `unsupported` gets a 400 and uses up no reply. Each answer
    waits `delay` seconds. All of these are attributes that can be changed while the server runs.

    A callable that raises fails the `with` block, since the code under test may swallow the 500.
    """

    def __init__(self, replies=(), *, default=None, embeddings=None, unsupported=(), delay=0.0):
        if isinstance(replies, str | Completion | Raw | Silence):
            raise TypeError("replies takes a list or a callable; for one reply to everything, use default=")
        self.replies = deque(() if callable(replies) else replies)
        self.default = replies if callable(replies) else default
        self.embeddings = embeddings
        self.unsupported = set(unsupported)
        self.delay = delay
        self.requests = []
        self._failures = []
        self._stopping = threading.Event()

    def __enter__(self):
        self._stopping.clear()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        self._stopping.set()
        self._server.shutdown()
        self._thread.join()
        self._server.server_close()
        assert not self._failures, "the script raised:\n" + self._failures[0]

    def _answer(self, request):
        self.requests.append(request)
        try:
            reply = self._choose(request)
        except Exception:
            self._failures.append(traceback.format_exc())
            reply = server_error()
        self._stopping.wait(None if reply == hang() else self.delay)
        return reply

    def _choose(self, request):
        body = request.body
        if refused := sorted(self.unsupported & body.keys()):
            return unsupported_parameter(refused[0])
        if request.path == "/v1/embeddings":
            return self._embeddings(body)
        if request.path != "/v1/chat/completions":
            return error(404, f"Unknown URL: {request.path}")
        try:
            reply = self.replies.popleft()
        except IndexError:
            reply = self.default
        while callable(reply):
            reply = reply(body)
        if reply is None:
            return error(500, "The script has no reply left.", kind="server_error")
        if not isinstance(reply, str | Completion | Raw | Silence):
            raise TypeError(f"not a reply: {reply!r}")
        return Completion(reply) if isinstance(reply, str) else reply

    def _embeddings(self, body):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        vectors = self.embeddings(body) if callable(self.embeddings) else self.embeddings
        if isinstance(vectors, Raw | Silence):
            return vectors
        if vectors is None:
            vectors = [embed(text, body.get("dimensions") or 64) for text in texts]
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(each)}f", *each)).decode() for each in vectors]
        data = [{"object": "embedding", "index": n, "embedding": each} for n, each in enumerate(vectors)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), _tokens(texts))
        return Raw(200, {"object": "list", "model": body.get("model"), "data": data, "usage": usage})


class _Server(ThreadingHTTPServer):
    # The default of 5 would make a benchmark's burst of connections wait for retransmits.
    request_queue_size = 512

    def __init__(self, script):
        self.script = script
        self.connections = set()
        super().__init__(("127.0.0.1", 0), _Handler)

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def server_close(self):
        # Kept-alive connections would otherwise go on being served.
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Clients time out and get killed here on purpose.
            super().handle()

    def log_message(self, *args):
        """Requests are recorded, not printed."""

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionAbortedError
        body = json.loads(content)
        headers = {name.lower(): value for name, value in self.headers.items()}
        script = self.server.script
        path, _, query = self.path.partition("?")
        reply = script._answer(Request(path, headers, body, query))
        if isinstance(reply, Silence):
            self.close_connection = True
        elif isinstance(reply, Raw):
            self._send(reply)
        elif body.get("stream"):
            self._stream(_chunks(_completion(reply, body), body))
        else:
            self._send(Raw(200, _completion(reply, body)))

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, raw):
        content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self._start(
            raw.status, {"Content-Type": "application/json", "Content-Length": len(content), **raw.headers}
        )
        self.wfile.write(content)

    def _stream(self, chunks):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for data in (*map(json.dumps, chunks), "[DONE]"):
            event = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")


def _tokens(value):
    """A rough count: usage only has to be plausible."""
    return len(json.dumps(value, ensure_ascii=False)) // 4 + 1


def _completion(reply, body):
    message = {"role": "assistant", "content": reply.content, "refusal": reply.refusal}
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{len(body['messages'])}_{index}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for index, (name, given) in enumerate(reply.calls)
        ]
    finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    read, written = _tokens(body.get("messages")), _tokens(message)
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": body.get("model"),
        "choices": [choice] if reply.has_choices else [],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _chunks(completion, body):
    frame = {**completion, "object": "chat.completion.chunk", "choices": [], "usage": None}
    for choice in completion["choices"]:
        for delta in _deltas(choice["message"]):
            yield {**frame, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield {**frame, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield {**frame, "usage": completion["usage"]}


def _deltas(message):
    def pieces(text):
        return re.findall(r"(?s).{1,8}", text or "")

    yield {"role": "assistant"}
    for key in ("content", "refusal"):
        yield from ({key: piece} for piece in pieces(message[key]))
    for index, call in enumerate(message.get("tool_calls", ())):
        function = call["function"]
        yield {"tool_calls": [{**call, "index": index, "function": {**function, "arguments": ""}}]}
        for piece in pieces(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
