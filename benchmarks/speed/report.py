"""Measurements as Markdown tables and a plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.speed.calls import Samples
from benchmarks.speed.rig import median, p99
from benchmarks.speed.versus import OURS, PEERS, WRITERS

_BETWEEN = "floor, between appends"
"""The floor of calls that alternate with appends. It is slower than one in a run of reads."""


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (head, ["---"] * len(head), *rows))


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms"


def ratio(samples: Samples, name: str, to: str = "floor") -> float:
    return median(samples[name]) / median(samples[to])


def against_floor(samples: Samples) -> dict[str, tuple[float, float]]:
    """Each memory's `context` straight after an append, and its `append`, in floors.

    All share one floor, so that the figures compare as the times do.
    """
    names = {OURS: ("context after append", "append")} | {p: (f"{p} context", f"{p} append") for p in PEERS}
    return {
        memory: (ratio(samples, context, _BETWEEN), ratio(samples, append, _BETWEEN))
        for memory, (context, append) in names.items()
    }


def versus(samples: Samples, conduct: dict[str, dict[str, int]]) -> str:
    count, written = conduct[OURS]["rounds"], conduct[OURS]["written"]
    head = (
        *("Memory", "Context, in floors", "Append, in floors", f"Rounds that waited for the LLM, of {count}"),
        *(f"Contexts over budget, of {count}", f"Messages lost by {WRITERS} writers, of {written}"),
    )
    return table(
        head,
        (
            (
                name,
                f"{context:.2f}",
                f"{append:.2f}",
                *(conduct[name][key] for key in ("waited", "over", "lost")),
            )
            for name, (context, append) in against_floor(samples).items()
        ),
    )


def formats(measured: dict[tuple[str, str], Samples]) -> str:
    names = list(dict.fromkeys(stored for stored, _ in measured))
    rows = (
        (*session, *(f"{ratio(samples, name, f'floor, {name}'):.2f}" for name in names))
        for session, samples in measured.items()
    )
    return table(("Stored as", "Rounds of", *(f"Read as {name}" for name in names)), rows)


def cluster(samples: Samples) -> str:
    rows = []
    for call in ("context", "append"):
        one, many = f"{call}, one Redis", f"{call}, cluster"
        times = (ms(median(samples[name])) for name in (one, many))
        rows.append((f"`{call}`", *times, f"{ratio(samples, many, one):.2f}"))
    return table(("Call", "One Redis", "Cluster", "Ratio"), rows)


def calls(usual: Samples, busy: Samples, large: Samples, web: Samples) -> str:
    rows = [
        ("The floor", usual, "floor", "floor"),
        ("`context`", usual, "context", "floor"),
        ("`context`, 100 times the history", usual, "context, long", "floor"),
        ("`context`, backlog of 10,000", usual, "context, behind", "floor"),
        ("The floor, between appends", usual, _BETWEEN, _BETWEEN),
        ("`context` straight after an append", usual, "context after append", _BETWEEN),
        ("`append`", usual, "append", _BETWEEN),
        ("`append`, 100 times the history", usual, "append, long", _BETWEEN),
        ("`append`, backlog of 10,000", usual, "append, behind", _BETWEEN),
        *((f"`{call}`, beside a busy worker", busy, call, "floor") for call in ("context", "append")),
        *((f"`{call}`, budget of 128,000", large, call, "floor") for call in ("context", "append")),
        ("`context` over HTTP", web, "context", "floor"),
        *(
            (f"{peer} {call}", usual, f"{peer} {call}", _BETWEEN)
            for peer in PEERS
            for call in ("context", "append")
            if f"{peer} {call}" in usual
        ),
    ]
    return table(
        ("Call", "Median", "p99", "In floors"),
        (
            (label, ms(median(s[name])), ms(p99(s[name])), f"{ratio(s, name, to):.2f}")
            for label, s, name, to in rows
        ),
    )


def archiving(rates: dict[int, dict[str, float]]) -> str:
    head = (
        *("Messages a session", "Archived a second"),
        *("Of `insert_many` into the same collection", "Of `insert_many` with no index but `_id`"),
    )
    return table(
        head,
        (
            (size, f"{r['worker']:,.0f}", *(f"{r['worker'] / r[to]:.2f}" for to in ("messages", "unindexed")))
            for size, r in rates.items()
        ),
    )


def plot(samples: Samples, path: Path) -> None:
    floors = against_floor(samples)
    figure = Figure(figsize=(8, 2.4), layout="constrained")
    for index, axes in enumerate(figure.subplots(1, 2, sharey=True, sharex=True)):
        values = [each[index] for each in floors.values()]
        bars = axes.barh(list(floors), values, color=["#1f6feb", *["#9aa4b2"] * len(PEERS)], height=0.6)
        axes.bar_label(bars, fmt="%.1f×", padding=4)
        axes.set_title(("Fetch a context", "Append a round")[index], loc="left", fontweight="bold")
        axes.set_xlabel("median time, in bare Redis GETs")
        axes.margins(x=0.18)
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.savefig(path, dpi=130)
