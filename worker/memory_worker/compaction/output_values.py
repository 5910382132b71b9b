"""Finding exact values in what a program printed. A line is its record, and is kept whole or not at all."""

import re
from collections import Counter
from collections.abc import Iterator

from memory_store.formats.outcome import has_failed
from memory_store.text import sentences
from memory_worker.compaction.noise import without_noise
from memory_worker.compaction.source_code import without_source
from memory_worker.compaction.text_values import Value, values_in

_LONGEST_LINE = 240
_MOST_LINES = 2000
_FEW_ALIKE = 3
"""Lines that start alike are a listing, and those beyond so many weigh little."""
_RULE = re.compile(r"^[=*_#-]{3,} | [=*_#-]{3,}$")


def lines_in(text: str, label: str) -> Iterator[Value]:
    """The lines that hold a value. The last one weighs most, since that is where programs sum up."""
    lines = [line for line in without_source(without_noise(text)).split("\n") if line.strip()]
    starts: Counter[str] = Counter()
    del lines[_MOST_LINES:-1]
    for number, line in enumerate(lines, 1):
        starts[start := line.split()[0]] += 1
        for part in [" ".join(line.split())] if len(line) <= _LONGEST_LINE else sentences(line):
            values = [value for value in values_in(part) if value.kind not in ("symbol", "number")]
            named = [value for value in values if value.kind == "identifier"]
            if len(part) > _LONGEST_LINE:
                yield from (value._replace(label=value.label or label) for value in named)
            elif number == len(lines) and len(line) <= _LONGEST_LINE and (values or has_failed(part)):
                yield Value("outcome", label, _RULE.sub("", part))
            elif values:
                matters = named and starts[start] <= _FEW_ALIKE
                yield Value("line" if matters else "passage", label, _RULE.sub("", part))
