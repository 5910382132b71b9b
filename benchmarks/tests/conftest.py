"""The benchmarks' own tests. They are here because the benchmarks import `tests`, and never the reverse."""

from tests.conftest import *  # noqa: F403
