"""Generated requests get the answers that the OpenAPI document describes."""

import sys

import pytest

from tests.worker.http.helpers import KEYS, KEYS_SETTING, run


@pytest.mark.timeout(400)
async def test_schemathesis_finds_no_fault(start_server, worker):
    api = await start_server(http_keys=KEYS_SETTING)
    output = await run(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json", "--no-color"),
        *("--header", f"Authorization: Bearer {KEYS['shop']}", "--request-timeout", "60"),
        *("--seed", "1", "--max-examples", "15", "--generation-database", "none", "--no-shrink"),
        *("--phases", "coverage,fuzzing", "--suppress-health-check", "all", "--checks", "all"),
        # A schema can't say that a cursor or a message's id must exist.
        *("--exclude-checks", "positive_data_acceptance"),
    )
    assert f"Tested: {len((await api.get('/openapi.json')).json()['paths'])}\n" in output
