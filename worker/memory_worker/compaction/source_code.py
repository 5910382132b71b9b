"""Telling source code and formulas from prose, data and logs. Their names and numbers are no values."""

import re
from itertools import groupby

_FENCED = re.compile(
    r"^[ \t]*(```|~~~)[ \t]*(?:py|python|js|jsx|javascript|ts|tsx|typescript|java|kotlin|swift|go|rust|rs|c"
    r"|cpp|c\+\+|cs|csharp|c#|php|ruby|rb|scala|lua|sql|html|css|vue|diff)[ \t]*$.*?(?:^[ \t]*\1|\Z)",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_FORMULA = re.compile(
    r"\\\((?:(?!\\[()]).){1,400}+\\\)|\\\[(?:(?!\\[\[\]]).){1,800}+\\\]|\$\$[^$]{1,800}+\$\$", re.DOTALL
)
"""LaTeX, in which "20-15" is a difference."""
_MARGIN = re.compile(r"\s{0,8}\d{1,6}(?:\t|[:|→] ?)|[+-](?![+-])")
"""A line number, or a diff's sign."""
_STATEMENT = re.compile(
    r"\s*(?:(?:async |export |pub |default )*(?:def|class|function|func|fn|impl|struct|interface|enum) [\w(]"
    r".*[:{(]\s*$|(?:import|package|use|using) [\w.{*(\"]\S*(?:.* (?:from|as) \S+)?\s*$|from [\w.]+ import "
    r"|#include|(?:const|let|var|public|private|protected|static) .*[=({;]|@\w[\w.]*(?:\(.*)?$"
    r"|(?:if|elif|else|for|while|with|try|except|catch|switch)\b.*[:{]\s*$|(?:return|raise|throw"
    r"|yield|await)\b"
    r"|[\w.\[\]]+(?:: [\w\[\], |]+)? (?:[-+*/|:]?=) \S|[\w.]+\(.*\);?\s*$|.*[\w)\]\"'];\s*$"
    r"|.*\) ?(?:=> ?)?\{\s*$)",
    re.ASCII,
)
_FILLER = re.compile(r"\s|$|#|//|/?\*|[\])}]|\"\"\"|```")
"""How a line starts that may stand among statements: blank, indented, a comment or a closing bracket."""
_LONGEST_LINE = 300


def without_source(text: str) -> str:
    text = _FORMULA.sub("…", text)
    if "\n" not in text:
        return text
    kept: list[str] = []
    kinds = ((line, *_kind(line)) for line in _FENCED.sub("", text).split("\n"))
    for _, run in groupby(kinds, lambda each: each[1] or each[2]):
        lines = list(run)
        statements = sum(is_statement for _, is_statement, _ in lines)
        if statements < 2 or statements * 6 < sum(bool(line.strip()) for line, *_ in lines):
            kept += [line for line, *_ in lines]
    return "\n".join(kept)


def _kind(line: str) -> tuple[bool, bool]:
    """Whether it is a statement, and whether it is filler."""
    start = margin.end() if (margin := _MARGIN.match(line)) else 0
    code = line[start : start + _LONGEST_LINE]
    return bool(_STATEMENT.match(code)), bool(_FILLER.match(code))
