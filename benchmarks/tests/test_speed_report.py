"""The table that compares us with the peers."""

from benchmarks.speed.report import against_floor
from benchmarks.speed.versus import OURS, PEERS


def test_equal_times_give_equal_figures_though_the_two_floors_differ():
    samples = {
        "floor": [1.0],
        "floor, between appends": [2.0],
        "context after append": [3.0],
        "append": [5.0],
    }
    for peer in PEERS:
        samples |= {f"{peer} context": [3.0], f"{peer} append": [5.0]}

    assert against_floor(samples) == dict.fromkeys((OURS, *PEERS), (1.5, 2.5))
