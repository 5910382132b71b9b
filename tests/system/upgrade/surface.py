"""A script that lists the public interface of whichever version it runs on, as JSON.

Each thing that a program may rely on is one line of `offers`, so a compatible version offers a superset.
`requires` has what a caller must give to each call, which may only shrink.
"""

import ast
import dataclasses
import inspect
import io
import json
import re
import subprocess
import sys
import typing
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import httpx

_PACKAGES = ("memory_store", "memory_settings", "memory_worker")
_MODULES = (
    "memory_store",
    "memory_store.langchain",
    "memory_store.openai_agents",
    "memory_store.pydantic_ai",
    "memory_settings",
)
_PROTOCOLS = ("__enter__", "__exit__", "__aenter__", "__aexit__")
# Only the client makes these, from arguments that are internal.
_NOT_CONSTRUCTED = ("Context", "MemoryTools", "SyncMemoryTools")
# The docs call every field that they don't list internal.
_INTERNAL = ("Note.weight", "Note.topic", "Note.written", "Note.ended")


def _is_ours(cls):
    return cls.__module__.partition(".")[0] in (*_PACKAGES, "tests")


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]


class Surface:
    def __init__(self, offers=(), requires=()):
        self.offers, self.requires = set(offers), dict(requires)

    def breaks(self, released):
        """What would stop a program that was written against `released`."""
        return [f"gone: {line}" for line in sorted(released.offers - self.offers)] + [
            f"now required: {call} {name}"
            for call, before in released.requires.items()
            for name in self.requires.get(call, ())
            if name not in before
        ]

    def add_function(self, name, function):
        self.offers.add(f"{name} is {'async' if inspect.iscoroutinefunction(function) else 'not async'}")
        self.requires[name] = []
        given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
        for position, parameter in enumerate(given):
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                self.offers.add(f"{name} takes {parameter.kind.description} arguments")
                continue
            argument = f"{name}({parameter.name})"
            if parameter.kind != parameter.KEYWORD_ONLY:
                self.offers.add(f"{argument} at position {position}")
            if parameter.kind != parameter.POSITIONAL_ONLY:
                self.offers.add(f"{argument} by keyword")
            if parameter.default is parameter.empty:
                self.requires[name].append(parameter.name)
            else:
                self.offers.add(f"{argument} defaults to {parameter.default!r}")
            self.offers.update(f"{argument} may be {choice!r}" for choice in _choices(parameter.annotation))

    def add_class(self, name, cls, exported=()):
        for base in cls.__mro__[1:]:
            if base.__name__ in exported or not _is_ours(base):
                self.offers.add(f"{name} derives from {base.__name__}")
        if hasattr(cls, "model_fields"):
            self._add_model(name, cls)
        elif dataclasses.is_dataclass(cls):
            self.offers.update(f"{name}.{field.name}" for field in dataclasses.fields(cls))
        elif name not in _NOT_CONSTRUCTED and not issubclass(cls, Exception):
            self.add_function(name, cls.__init__)
        members = {member for base in cls.__mro__ if _is_ours(base) for member in vars(base)}
        for member in members - {"model_config"}:
            if member in _PROTOCOLS or not member.startswith("_"):
                self.offers.add(f"{name}.{member}")
                if member not in _PROTOCOLS and inspect.isroutine(value := getattr(cls, member)):
                    self.add_function(f"{name}.{member}", value)

    def _add_model(self, name, model):
        self.requires[name] = [key for key, field in model.model_fields.items() if field.is_required()]
        for key, field in model.model_fields.items():
            if (path := f"{name}.{key}") in _INTERNAL:
                continue
            self.offers.add(path)
            self.offers.update(f"{path} may be {choice!r}" for choice in _choices(field.annotation))
            if not field.is_required():
                self.offers.add(f"{path} defaults to {field.get_default(call_default_factory=True)!r}")
            if prefix := model.model_config.get("env_prefix"):
                alias = field.validation_alias or prefix + key
                self.offers.update(f"{path} from ${v.upper()}" for v in getattr(alias, "choices", [alias]))

    def add_help(self, command, text):
        """The arguments and options in the output of `--help`."""
        usage = text.partition("[OPTIONS]")[2].partition("\n")[0].split()
        self.requires[command] = [f"argument {n}" for n, word in enumerate(usage) if word[0] != "["]
        for position, word in enumerate(usage):
            self.offers.add(f"{command} argument {position}{' repeats' * ('...' in word)}")
        options = text.partition("\nOptions:\n")[2].partition("\n\n")[0]
        for option in re.split(r"^  (?=-)", options, flags=re.MULTILINE)[1:]:
            head = option.partition("\n")[0].partition("  ")[0]
            flags = re.findall(r"(?<!\S)--?[\w-]+", head)
            value = head.rpartition(flags[-1])[2].strip()
            meaning = " ".join(option.split())
            for flag in flags:
                self.offers.add(f"{command} {flag}{' VALUE' * bool(value)}")
            if "|" in value:
                self.offers.update(f"{command} {flags[-1]} {c}" for c in re.findall(r"[\w-]+", value))
            if default := re.search(r"\[default: ([^;\]]+)", meaning):
                self.offers.add(f"{command} {flags[-1]} defaults to {default[1]}")
            if meaning.endswith("required]"):
                self.requires[command].append(flags[-1])

    def add_openapi(self, document):
        named = document["components"]["schemas"]
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                route = f"{method.upper()} {path}"
                self.offers.add(f"{route} is {operation['operationId']}")
                self.offers.update(f"{route} {p['in']} {p['name']}" for p in operation.get("parameters", ()))
                bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
                for part, body in bodies.items():
                    for media, content in body.get("content", {}).items():
                        self.offers.add(f"{route} {part} as {media}")
                        self.add_schema(f"{route} {part} ", content["schema"], named, part == "request")

    def add_schema(self, path, schema, named, is_request):
        """The fields of a JSON schema, by their paths: the names of components may change."""
        if not isinstance(schema, dict):
            return
        if "$ref" in schema:
            self.add_schema(path, named[schema["$ref"].rpartition("/")[2]], named, is_request)
        for branch in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            self.add_schema(path, branch, named, is_request)
        types = schema.get("type", [])
        self.offers.update(
            f"{path} of type {kind}" for kind in ([types] if isinstance(types, str) else types)
        )
        choices = [schema["const"]] if "const" in schema else schema.get("enum", ())
        self.offers.update(f"{path} may be {choice!r}" for choice in choices)
        if is_request and "default" in schema:
            self.offers.add(f"{path} defaults to {schema['default']!r}")
        if is_request and "properties" in schema:
            required = set(schema.get("required", ()))  # of alternatives, only what all of them require
            self.requires[path] = sorted(required.intersection(self.requires.get(path, required)))
        for key, field in schema.get("properties", {}).items():
            if f"{schema.get('title')}.{key}" in _INTERNAL:
                continue
            self.offers.add(f"{path}.{key}")
            self.add_schema(f"{path}.{key}", field, named, is_request)
        self.add_schema(f"{path}[]", schema.get("items"), named, is_request)
        self.add_schema(f"{path}.*", schema.get("additionalProperties"), named, is_request)


def _add_python(surface):
    for module in map(import_module, filter(find_spec, _MODULES)):  # the first release lacks some
        for name in module.__all__:
            surface.offers.add(f"from {module.__name__} import {name}")
            if inspect.isclass(value := getattr(module, name)):
                surface.add_class(name, value, module.__all__)
            elif callable(value):
                surface.add_function(name, value)
    for tool in import_module("memory_store").MemoryTools.definitions:
        surface.add_schema(f"tool {tool['function']['name']} ", tool["function"]["parameters"], {}, True)


def _add_variables(surface):
    """Those that are read apart from `Settings`, found as strings that are just a variable's name."""
    for package in map(import_module, _PACKAGES):
        for file in Path(package.__file__).parent.rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Constant) and re.fullmatch(r"(MEMORY|OPENAI)_\w+", str(node.value)):
                    surface.offers.add(f"${node.value}")


def _add_commands(surface, entry_point):
    def help_of(*command):
        sys.argv = ["memory-store", *command, "--help"]
        with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
            exec(entry_point, {})
        surface.add_help(" ".join(sys.argv[:-1]), output.getvalue())
        return output.getvalue()

    for command in re.findall(r"^  (\S+)", help_of().partition("\nCommands:\n")[2], re.MULTILINE):
        help_of(command)


def _add_http(surface, url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        surface.add_openapi(client.get("/openapi.json").json())
        for method, path in (("GET", "/"), ("HEAD", "/health"), ("HEAD", "/ready")):  # not in the document
            surface.offers.add(f"{method} {path} gives {client.request(method, path).status_code}")
        metrics = re.findall(r"^# TYPE (memory_.*)", client.get("/metrics").text, re.MULTILINE)
        surface.offers.update(f"metric {metric}" for metric in metrics if "_created " not in metric)


@contextmanager
def _serving(entry_point):
    command = [sys.executable, "-S", "-c", entry_point, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            seen = ""
            while not (url := re.search(r"http://127\.0\.0\.1:\d+", seen)):
                seen += (line := server.stdout.readline())
                assert line, f"`serve` ended: {seen}"
            yield url[0]
        finally:
            server.kill()


def main(entry_point):
    surface = Surface()
    _add_python(surface)
    _add_variables(surface)
    _add_commands(surface, entry_point)
    with _serving(entry_point) as url:
        _add_http(surface, url)
    paths = [import_module(package).__file__ for package in _PACKAGES]
    print(json.dumps({"paths": paths, "offers": sorted(surface.offers), "requires": surface.requires}))


if __name__ == "__main__":
    main(sys.argv[1])
