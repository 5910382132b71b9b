"""The steps that `Policy.keep_tools` holds in the context, wherever the window has moved to."""

from collections.abc import Collection, Iterator

from memory_store.context.window import Line, Window
from memory_store.formats import CALL, LASTING_FLAGS, USER, WITHIN_STEP, read


def newest_results(window: Window, tools: Collection[str]) -> Iterator[tuple[range, int]]:
    """For each tool with a result in a paired window: its newest step's lines, and the result's seq."""
    wanted, end = set(tools), len(window.seqs)
    for start in range(end - 1, -1, -1):
        if not wanted:
            return
        if window.steps[start] == WITHIN_STEP:
            continue
        step, end = range(start, end), start
        calls = [c for i in step if window.kinds[i] == CALL for c in read(window.messages[i]).calls]
        for call in reversed(calls):
            for index in reversed(step) if call.name in wanted else ():
                if window.seqs[index] and any(r.answers(call) for r in read(window.messages[index]).results):
                    wanted.remove(call.name)
                    yield step, window.seqs[index]
                    break


def kept_lines(window: Window, tools: Collection[str]) -> set[int]:
    return {index for step, _ in newest_results(window, tools) for index in step}


def set_aside(window: Window, tools: Collection[str]) -> tuple[list[Line], Window]:
    """The kept steps, and the paired window without them. The newest step stays where it is."""
    if not tools:
        return [], window
    steps = [step for step, _ in newest_results(window, tools) if step.stop < len(window.seqs)]
    kept, lines = {index for step in steps for index in step}, window.lines()
    rest = (line for index, line in enumerate(lines) if index not in kept)
    return [lines[index] for index in sorted(kept)], Window.of(rest, window.cut, window.flags & LASTING_FLAGS)


def put_back(kept: list[Line], window: Window) -> Window:
    """Each kept step in its place; or, if that has left the window, after the user message that opens it."""
    lines = window.lines()
    starts = [i for i, letter in enumerate(window.steps) if letter != WITHIN_STEP and (i or letter != USER)]
    places = []
    for line, letter in zip(kept, Window.of(kept, 0).steps, strict=True):
        if letter != WITHIN_STEP:
            place = next((index for index in starts if lines[index].seq > line.seq), len(lines))
        places.append(place)
    for place, line in reversed(list(zip(places, kept, strict=True))):
        lines.insert(place, line)
    return Window.of(lines, window.cut, window.flags & LASTING_FLAGS)
