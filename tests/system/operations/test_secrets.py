"""TLS and passwords, and that neither a secret nor a message's text is ever shown."""

import json
import os
import subprocess
import sys
import traceback
from urllib.parse import quote

import pytest

from memory_settings import Settings
from memory_store import Memory, MemoryStoreError, Unavailable
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, free_port
from tests.support.chat import eventually, transcript, user
from tests.support.faults import events
from tests.system.operations.servers import PASSWORD, Certificates, admin

SECRET = quote(PASSWORD, safe="")
PATIENT, HASTY = "serverSelectionTimeoutMS=9000", "serverSelectionTimeoutMS=2000"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates.issue(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def urls(tmp_path_factory, certificates):
    """Servers that take only TLS and a login, with the permissions that the docs name."""
    folder, port, authority = tmp_path_factory.mktemp("guarded"), free_port(), certificates.authority
    rights = ["~memory:*", "~arq:*", "+@all", "-@dangerous", "+info"]
    users = ["--user", "default", "off", "--user", "chat", "on", f">{PASSWORD}", *rights]
    with (
        RedisServer(folder / "redis", port, [*users, *certificates.for_redis(port)]),
        MongoServer(folder / "mongo", extra_args=["--auth", *certificates.for_mongo()]) as mongo,
    ):
        with admin(mongo, tlsCAFile=str(authority)) as database:
            database.command("createUser", "root", pwd="root", roles=["root"])
        with admin(mongo, tlsCAFile=str(authority), username="root", password="root") as database:
            database.command("createUser", "chat", pwd=PASSWORD, roles=[{"role": "readWrite", "db": "chat"}])
        options = f"authSource=admin&tlsCAFile={authority}&{PATIENT}"
        yield (
            f"rediss://chat:{SECRET}@127.0.0.1:{port}?ssl_ca_certs={authority}",
            f"mongodb://chat:{SECRET}@127.0.0.1:{mongo.port}/chat?{options}",
        )


def status(redis_url, mongo_url):
    env = os.environ | {"MEMORY_REDIS_URL": redis_url, "MEMORY_MONGO_URL": mongo_url}
    command = [sys.executable, "-m", "memory_worker", "status"]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


async def test_client_worker_and_status_work_over_tls_and_show_no_secret(urls):
    with WorkerProcess(*urls, env={"MEMORY_LOG_LEVEL": "debug"}) as worker:
        async with Memory(*urls) as memory:
            await memory.append("s", [user("zebra text")], user_id="zebra user")
            await memory.flush("s", until="profiled")
            assert await transcript(memory, "s") == [user("zebra text")]
            await memory.delete_user("zebra user")
            reprs = repr([memory, vars(memory), vars(memory._stores.redis), vars(memory._stores.mongo)])
        shown = status(*urls)
    assert shown.returncode == 0, shown.stdout
    assert events(worker, "job_ended")
    assert not events(worker, "redis_unsafe") + events(worker, "upkeep_failed")
    settings = Settings(redis_url=urls[0], mongo_url=urls[1], llm_api_key="zebra key")
    assert "zebra" not in worker.output() + shown.stdout + shown.stderr + reprs + f"{settings} {settings!r}"


@pytest.mark.parametrize("store", [0, 1], ids=["redis", "mongodb"])
@pytest.mark.parametrize("fault", ["wrong password", "unknown authority", "other host name", "not encoded"])
async def test_a_refused_connection_names_its_cause_and_no_secret(urls, certificates, tmp_path, store, fault):
    old, new, cause = {
        "wrong password": (SECRET, "zebra-wrong", "(?i)invalid username-password|authentication failed"),
        "unknown authority": (certificates.authority, Certificates.issue(tmp_path).authority, "certificate"),
        "other host name": ("127.0.0.1", "localhost", "(?i)hostname mismatch"),
        "not encoded": (SECRET, "zebra:zebra/zebra@zebra", "percent-encoded"),
    }[fault]
    changed = [*urls]
    changed[store] = changed[store].replace(str(old), str(new))
    if fault != "wrong password":  # the driver names a certificate's fault only once it has given up
        changed[1] = changed[1].replace(PATIENT, HASTY)
    with pytest.raises(MemoryStoreError, match=cause) as caught:
        async with Memory(*changed) as memory:
            await memory.history("s")
    shown = traceback.TracebackException.from_exception(caught.value, limit=0)
    assert "zebra" not in "".join(shown.format())


@pytest.mark.parametrize("login", ["1/zebra", "1?zebra", "1#zebra", "/zebra"])
@pytest.mark.parametrize("scheme", ["redis", "redis+sentinel", "mongodb"])
def test_a_password_that_cuts_the_url_short_is_not_taken_for_an_address(urls, scheme, login):
    url = f"{scheme}://127.0.0.1:{login}@127.0.0.1:1/0"
    with pytest.raises(MemoryStoreError, match="percent-encoded") as caught:
        Memory(*((urls[0], url) if scheme == "mongodb" else (url, urls[1])))
    assert not isinstance(caught.value, Unavailable)
    assert "zebra" not in str(caught.value)


async def test_a_worker_with_wrong_passwords_says_so_and_keeps_trying(urls):
    wrong = [url.replace(SECRET, "zebra-wrong") for url in urls]
    worker = WorkerProcess(*wrong).start(wait=False)
    try:
        await eventually(
            lambda: "Authentication failed" in worker.output() and events(worker, "claim_failed")
        )
        assert worker.running
    finally:
        worker.stop()
    shown = status(*wrong)
    assert shown.returncode == 1
    assert "zebra" not in worker.output() + shown.stdout + shown.stderr


LIBRARY_LOGS = """
import asyncio, logging
from memory_settings import Settings
from memory_worker.runtime import logs

logs.configure(Settings(log_level="debug"))
logging.getLogger("pymongo").setLevel(logging.DEBUG)
logging.getLogger("pymongo").debug("zebra text")

async def fail():
    raise ValueError("zebra text")

async def main():
    asyncio.create_task(fail())
    await asyncio.sleep(0)

asyncio.run(main())
"""


def test_other_libraries_log_as_events_without_their_exceptions_text():
    output = subprocess.run(
        [sys.executable, "-c", LIBRARY_LOGS], capture_output=True, text=True, check=True
    ).stderr
    event = json.loads(output)
    assert (event["event"], event["level"], event["logger"]) == ("library_message", "error", "asyncio")
    assert event["cause"].startswith("ValueError at ")
    assert "zebra" not in output
