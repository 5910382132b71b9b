from contextlib import ExitStack

import pytest


@pytest.fixture
def running():
    """`running(service)` starts it, and kills it after the test: a clean stop would wait for its peers."""
    with ExitStack() as stack:

        def running(service):
            stack.callback(service.kill)
            return service.start()

        yield running
