"""The blocking client: the same calls, from threads, forked children and a process that is ending."""

import asyncio
import gc
import inspect
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis.asyncio

from memory_store import (
    FlushTimeout,
    Forbidden,
    InvalidInput,
    Memory,
    MemoryTools,
    Policy,
    SyncMemory,
    SyncMemoryTools,
)
from tests.support.chat import assistant, call, eventually, result, user


@pytest.fixture
def blocking(urls):
    with SyncMemory(*urls) as client:
        yield client


def public(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


@pytest.mark.parametrize(("twin", "original"), [(SyncMemory, Memory), (SyncMemoryTools, MemoryTools)])
def test_it_has_the_calls_of_the_async_client(twin, original):
    assert public(twin) == public(original)
    for name, theirs in inspect.getmembers(original, inspect.isfunction):
        if name in public(original):
            ours = getattr(twin, name)
            blocking = {"tools": "SyncMemoryTools", "export": "Iterator"}
            returns = {"return_annotation": blocking[name]} if name in blocking else {}
            assert inspect.signature(ours) == inspect.signature(theirs).replace(**returns), name
            assert not inspect.iscoroutinefunction(ours), name
            assert getattr(ours, "__wrapped__", theirs) is theirs


def test_it_takes_and_hands_on_the_options_of_the_async_client():
    def options(cls):
        return list(inspect.signature(cls).parameters.values())[2:]

    assert options(SyncMemory) == options(Memory)
    for option in options(Memory):
        with pytest.raises(InvalidInput, match=option.name):
            SyncMemory("redis://127.0.0.1:1", "mongodb://127.0.0.1:1", **{option.name: object()})


def test_a_ready_client_is_refused(urls):
    with pytest.raises(InvalidInput, match="takes URLs"):
        SyncMemory(redis.asyncio.Redis(port=1), urls[1])


def test_results_and_errors_come_through(urls):
    with SyncMemory(*urls, policy=Policy(max_tokens=900), namespace="shop") as memory:
        ids = memory.append("s", [user("你好"), assistant("Hello")], user_id="ann").ids
        memory.rewind("s", before=ids[1])
        context = memory.context(session_id="s")
        assert (context.messages, context.budget) == ([user("你好")], 900)
        with pytest.raises(Forbidden):
            memory.history("s", user_id="bob")
        with memory.with_namespace("other") as other:
            assert (other.namespace, other.context("s").messages) == ("other", [])


def test_search_and_its_tools_block_too(blocking):
    blocking.append("s", [user("The locker code is zebra."), assistant("Noted.")], user_id="ann")
    assert blocking.search("locker", user_id="ann")[0].seq == 1
    tools = blocking.tools("new", user_id="ann", recall_from="user")
    blocking.append("new", [user("Hi")], user_id="ann")
    found = tools.run("search_memory", {"query": "locker"})
    assert "zebra" in found
    (asked,) = call("a", name="search_memory", arguments='{"query": "locker"}')["tool_calls"]
    assert tools.answer(asked) == result("a", found)
    with pytest.raises(InvalidInput, match="max_tokens"):
        blocking.tools("s", max_tokens=0)


async def test_it_works_in_a_thread_that_runs_a_loop(blocking, memory):
    blocking.append("s", [user("hi")])
    assert blocking.context("s").messages == (await memory.context("s")).messages == [user("hi")]


def test_threads_share_one_client(urls):
    def chat(name):
        for index in range(10):
            memory.append("s", [user(f"{name} {index}")])
            assert user(f"{name} {index}") in memory.context("s").messages

    memory = SyncMemory(*urls)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(chat, range(8)))
    assert len(memory.history("s").items) == 80
    memory.close()


async def test_a_slow_call_holds_up_no_other_and_outlasts_a_close(blocking, start_worker, raw_redis):
    blocking.append("s", [user("hi")])
    with pytest.raises(FlushTimeout):
        blocking.flush("s", timeout=0.05)
    raw_redis.config_resetstat()
    flush = asyncio.create_task(asyncio.to_thread(blocking.flush, "s", timeout=60))
    await eventually(lambda: "cmdstat_mget" in raw_redis.info("commandstats"))
    assert blocking.context("s").messages == [user("hi")]
    close = asyncio.create_task(asyncio.to_thread(blocking.close))
    await start_worker()
    await asyncio.gather(flush, close)
    assert len(blocking.history("s").items) == 1


@pytest.mark.parametrize("closed", [True, False])
async def test_connections_end_with_a_close_or_with_the_client(urls, raw_redis, closed):
    def connected():
        nodes = getattr(raw_redis, "_nodes", [raw_redis])  # in a cluster it needn't be on the busiest
        return "probe" in [client["name"] for node in nodes for client in node.client_list()]

    memory = SyncMemory(f"{urls[0]}?client_name=probe", urls[1])
    memory.context("s")
    memory.with_namespace("other").close()
    assert connected()
    if closed:
        memory.close()
    else:
        del memory
        gc.collect()
    await eventually(lambda: not connected())


PRELUDE = """
import atexit, gc, os, signal, sys, threading, warnings
from memory_store.sync import SyncMemory

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
memory = SyncMemory(*sys.argv[1:])

def use(session):
    memory.append(session, [{"role": "user", "content": session}])
    assert memory.context(session).messages[-1]["content"] == session
    assert memory.history(session).items

def in_a_child(work):
    if not (pid := os.fork()):
        signal.alarm(40)
        work()
        sys.exit()
    assert os.waitpid(pid, 0)[1] == 0
"""


def start(urls, code):
    """A program in development mode, which reports whatever is left open on stderr."""
    command = [sys.executable, "-X", "dev", "-c", PRELUDE + textwrap.dedent(code), *urls]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run(urls, code):
    with start(urls, code) as program:
        try:
            output, errors = program.communicate(timeout=100)
        finally:
            program.kill()
    # asyncio's own complaint about a slow step only says that the machine is busy.
    assert [line for line in errors.splitlines() if not line.startswith("Executing <")] == []
    assert program.returncode == 0
    return output.split()


@pytest.mark.system
def test_a_client_made_before_a_fork_has_no_thread_and_works_after_it(urls):
    code = """
        print(threading.active_count())
        in_a_child(lambda: use("child"))
        print(memory.context("child").messages[0]["content"])
    """
    assert run(urls, code) == ["1", "child"]


@pytest.mark.system
def test_children_leave_their_parents_connections_alone(urls):
    code = """
        import redis
        def connections():
            found = []
            for address in sys.argv[1].partition("?")[0].partition("//")[2].split(","):
                with redis.Redis.from_url(f"redis://{address}") as client:
                    found += [each["addr"] for each in client.client_list() if each["name"] == "probe"]
            return found
        def drop():
            global memory
            del memory
            gc.collect()
        def grandchild():
            in_a_child(lambda: use("grandchild"))

        use("parent")
        before = connections()
        for work in (lambda: use("child"), lambda: memory.close(), drop, grandchild):
            in_a_child(work)
            use("parent")
        print(len(before), set(before) <= set(connections()))
    """
    count, kept = run((f"{urls[0]}?client_name=probe", urls[1]), code)
    assert (int(count) > 0, kept) == (True, "True")


@pytest.mark.system
def test_a_fork_while_other_threads_make_calls(urls):
    code = """
        done = threading.Event()
        def busy():
            while not done.is_set():
                use("parent")
        use("parent")
        threads = [threading.Thread(target=busy) for _ in range(3)]
        for thread in threads:
            thread.start()
        for index in range(8):
            in_a_child(lambda: (use(f"child-{index}"), os._exit(0)))
        done.set()
        for thread in threads:
            thread.join()
        print(*(len(memory.history(f"child-{index}").items) for index in range(8)))
    """
    assert run(urls, code) == ["1"] * 8


@pytest.mark.system
def test_a_fork_while_the_tokenizer_loads(urls):
    code = """
        from memory_store import tokens
        thread = threading.Thread(target=use, args=["parent"])
        thread.start()
        while not tokens._loading.locked() and thread.is_alive():
            thread.join(0.001)
        in_a_child(lambda: (use("child"), os._exit(0)))
        thread.join()
    """
    assert run(urls, code) == []


@pytest.mark.system
def test_a_fork_while_search_is_imported(urls):
    code = """
        use("s")
        thread = threading.Thread(target=lambda: memory.search("s", session_id="s"))
        thread.start()
        while "numpy" not in sys.modules and thread.is_alive():
            thread.join(0.001)
        in_a_child(lambda: (memory.search("s", session_id="s"), os._exit(0)))
        thread.join()
    """
    assert run(urls, code) == []


@pytest.mark.system
def test_calls_work_after_the_main_thread_has_ended(urls):
    code = """
        def late():
            threading.main_thread().join()
            use("thread")
            print("thread")
        use("main")
        threading.Thread(target=late).start()
        atexit.register(lambda: (use("atexit"), print("atexit")))
    """
    assert run(urls, code) == ["thread", "atexit"]


@pytest.mark.system
def test_ctrl_c_cancels_the_call_and_leaves_the_client_usable(urls):
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        use("s")
        try:
            main = threading.main_thread().ident
            threading.Timer(0.2, signal.pthread_kill, [main, {signal.SIGINT:d}]).start()
            memory.flush("s", timeout=600)
        except KeyboardInterrupt:
            use("s")
            memory.close()  # would wait for a flush that was still running
            print("interrupted")
    """
    assert run(urls, code) == ["interrupted"]
