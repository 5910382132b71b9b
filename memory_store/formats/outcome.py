"""How a tool's step ended, as far as the form of its result shows."""

import re

from memory_store.codec import parse
from memory_store.text import clip

_ERROR_LINE = re.compile(r"\W{0,3}(?:[\w.]{0,80}(?:Error|Exception)|error|ERROR|错误)(?:[:：>]|\[\w+\]:)")
_EXIT_CODE = re.compile(r"\b(?:exit(?:ed with)?|return)[ _]?(?:code|status)\W{1,3}[1-9]", re.IGNORECASE)
_LONGEST_LINE = 100


def has_failed(result: str) -> bool:
    """Whether it follows a convention for failures: an error's line, an error's field or an exit code."""
    text = result.strip()
    if text.startswith("{"):
        try:
            return _says_so(parse(text.encode()))
        except (ValueError, RecursionError):
            pass  # then it is text
    ends = text[:200].partition("\n")[0], text.rpartition("\n")[2][:200]
    return any(_ERROR_LINE.match(line) or _EXIT_CODE.search(line) for line in ends)


def _says_so(fields: dict[str, object]) -> bool:
    named = {key.lower().replace("_", ""): value for key, value in fields.items()}
    return (
        any(named.get(key) for key in ("error", "iserror", "exitcode", "returncode"))
        or any(named.get(key) is False for key in ("ok", "success"))
        or named.get("status") in ("error", "failed")
    )


def last_line(result: str) -> str:
    """The last line of a program's output, which is where programs sum up. JSON and prose have none."""
    text = result.strip()
    earlier, _, line = text.rpartition("\n")
    is_indented = line[:1].isspace()
    line = " ".join(line.rpartition("\r")[2].split()).strip("=-*_ ")
    is_whole = not is_indented and clip(line, _LONGEST_LINE) == line
    is_json = text.startswith(("{", "[")) and text.endswith(("}", "]"))
    return line if earlier and is_whole and not is_json and re.search(r"\d|[^\W\d]:", line) else ""
