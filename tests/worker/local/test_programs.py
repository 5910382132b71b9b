"""Installing a server, from a conda channel in a folder that holds one tiny package."""

import hashlib
import io
import json
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from rattler import Subdir

from memory_worker.local import LocalError
from memory_worker.local.servers import find_program

FIND = "from memory_worker.local.servers import find_program; print(find_program('redis-server'))"
PROGRAM = b"#!/bin/sh\necho installed\n"


def write_channel(channel):
    index = {"name": "redis-server", "version": "8.0", "build": "0", "build_number": 0, "depends": []}
    index["subdir"] = platform = str(Subdir.current())
    paths = [{"_path": "bin/redis-server", "path_type": "hardlink", "size_in_bytes": len(PROGRAM)}]
    files = {
        "bin/redis-server": PROGRAM,
        "info/index.json": json.dumps(index).encode(),
        "info/paths.json": json.dumps({"paths_version": 1, "paths": paths}).encode(),
    }
    package = channel / platform / "redis-server-8.0-0.tar.bz2"
    package.parent.mkdir(parents=True)
    with tarfile.open(package, "w:bz2") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    record = {**index, "sha256": hashlib.sha256(package.read_bytes()).hexdigest()}
    package.with_name("repodata.json").write_text(json.dumps({"packages": {package.name: record}}))
    (channel / "noarch").mkdir()
    (channel / "noarch" / "repodata.json").write_text('{"packages": {}}')


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    write_channel(tmp_path / "channel")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("MEMORY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MEMORY_CONDA_CHANNEL", (tmp_path / "channel").as_uri())
    return tmp_path / "cache"


def test_a_program_on_path_is_used_as_it_is(tmp_path, cache):
    (tmp_path / "redis-server").touch(mode=0o755)
    assert find_program("redis-server") == str(tmp_path / "redis-server")
    assert not cache.exists()


@pytest.mark.parametrize(("version", "used"), [("6.2.14", False), ("7.0.15", True), ("10.0.0", True)])
def test_a_redis_that_is_too_old_is_passed_over(tmp_path, capsys, version, used):
    on_path = tmp_path / "redis-server"
    on_path.write_text(f"#!/bin/sh\necho Redis server v={version} sha=00000000:0\n")
    on_path.chmod(0o755)
    assert (find_program("redis-server") == str(on_path)) == used
    assert ("older than version 7" in capsys.readouterr().err) != used


def test_racing_processes_install_once(cache):
    racers = [
        subprocess.Popen([sys.executable, "-c", FIND], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for _ in range(3)
    ]
    paths, progress = zip(*(racer.communicate() for racer in racers), strict=True)
    program = cache / "redis-server" / "bin" / "redis-server"
    assert set(paths) == {f"{program}\n".encode()}
    assert b"".join(progress).count(b"Installing it once") == 1
    assert subprocess.check_output([program]) == b"installed\n"


def test_an_interrupted_install_is_done_again(cache):
    half_written = cache / "redis-server" / "bin" / "redis-server"
    half_written.parent.mkdir(parents=True)
    half_written.touch()
    assert Path(find_program("redis-server")).read_bytes() == PROGRAM


def test_offline_the_error_says_what_to_do(monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MEMORY_CONDA_CHANNEL", f"http://127.0.0.1:{refusing.getsockname()[1]}/channel")
        with pytest.raises(
            LocalError, match=r"Could not install redis-server .*\n.*put redis-server on PATH"
        ):
            find_program("redis-server")
