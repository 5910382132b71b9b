"""Seeds for property tests."""

import pytest


def seeds(count, *, quick):
    """`make test` runs the first `quick` of them, and `make test-system` the rest."""
    return [pytest.param(seed, marks=pytest.mark.system if seed >= quick else ()) for seed in range(count)]
