import pytest

from memory_worker.local import LocalError, RedisServer, WorkerProcess
from tests.worker.local.helpers import descendants

pytestmark = pytest.mark.system


@pytest.fixture
def urls(tmp_path, redis_server, mongo_server):
    """A Redis of its own, so that these workers take no other test's jobs."""
    with RedisServer(tmp_path / "redis") as server:
        yield server.url, mongo_server.url


def test_a_worker_restarts_in_a_folder_full_of_namesakes(urls, tmp_path, monkeypatch):
    for name in ("settings", "worker", "memory_worker", "arq"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    before = descendants()
    with WorkerProcess(*urls) as worker:
        first = worker.pid
        worker.kill()
        assert not worker.running
        assert worker.start().pid != first
    assert descendants() <= before


def test_a_worker_that_dies_is_reported_with_its_log(urls, tmp_path):
    (tmp_path / "arq.py").write_text("raise SystemExit('arq is broken')")
    worker = WorkerProcess(*urls, env={"PYTHONPATH": str(tmp_path)}, log=tmp_path / "worker.log")
    with pytest.raises(LocalError, match=r"(?s)exited with status 1 .*arq is broken"):
        worker.start()
    assert "arq is broken" in (tmp_path / "worker.log").read_text()
