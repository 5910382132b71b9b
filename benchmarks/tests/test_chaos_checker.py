"""Each of the checker's rules can fail. The evidence is one sound session, damaged in one way at a time."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.chaos.checker import RULES, Evidence, check
from benchmarks.chaos.checker.tokens import tokens_of
from benchmarks.chaos.talk import POISON, tag_of
from tests.support.chat import assistant, call, result, user

A, B, C, D, E, F, G = (f"zq0w0a{a}m{m}q" for a, m in [(1, 0), (1, 1), (2, 0), (2, 1), (2, 2), (3, 0), (4, 0)])
H = "zq0w0a3m1q"
ANA, LEFT, HERE, PRIVATE = "member-0-0", "zk0w0ua0k", "zk0w0ua1k", "zk0w0ux2k"
APPENDS = [
    [user(A), assistant(B)],
    [user(f"{C} 你好"), call("x", arguments=f'"{D}"'), result("x", E)],
    [assistant(F)],
    [user(G)],
]


def append(messages, began, ended):
    ids = [f"id-{tag_of(message)}" for message in messages]
    return {"kind": "append", "session": 0, "began": began, "ended": ended, "messages": messages, "ids": ids}


def erasure(kind, tags, began, ended):
    return {"kind": kind, "session": 0, "began": began, "ended": ended, "tags": tags}


class Run:
    """Four appends, of which the first is summarized and the last rewound; then one read."""

    def __init__(self):
        self.appends = [append(messages, 2 * n, 2 * n + 1) for n, messages in enumerate(APPENDS)]
        self.erasures = [erasure("rewind", [G], 10, 11)]
        kept = [message for messages in APPENDS[:3] for message in messages]
        self.entries = [
            {"id": f"id-{tag_of(message)}", "seq": seq, "message": message}
            for seq, message in enumerate(copy.deepcopy(kept), 1)
        ]
        self.messages = [{"role": "system", "content": "Receipt zr0r"}, *copy.deepcopy(kept[2:])]
        self.coverage = {"verbatim": [(3, 6)], "shortened": [], "summarized": [(1, 2)], "omitted": []}
        self.context = {
            "kind": "context",
            "session": 0,
            "began": 20,
            "ended": 21,
            "limit": 500,
            "tokens": 400,
        }
        self.context |= {"messages": self.messages, "coverage": self.coverage, "degraded": []}
        self.final = {"session": 0, "format": "openai", "entries": self.entries, "notes": ["Receipt zr0r"]}
        self.final |= {"pending": [], "summary": "", "user_notes": []}
        self.final["coverage"] = copy.deepcopy(self.coverage)
        self.calls = {"zr0r": {"shown": [A, B], "parents": [], "forgot": [], "outcome": "answered"}}
        self.marks = {A: "MongoDB", "zr0r": "MongoDB"}
        self.keys = {"memory:swept": None, "memory:s:0a:once:1b": 80_000}
        self.faults = {"kill": 1}
        self.failovers = []
        then = {"session": 0, "began": 20}
        self.search = {"kind": "search", **then, "query": B, "marks": [B, A]}
        self.fork = {"kind": "fork", **then, "before": D, "marks": [A, B, C]}
        self.request = {"kind": "request", **then, "marks": [C], "refusal": None, "tokens": 9, "limit": 9}
        self.pins = {"kind": "pins", **then, "shown": ["zp1p"], "pinned": ["zp1p"]}
        self.version = {"kind": "version", **then, "outdated": True, "accepted": False}
        self.group_messages = [user(f"<memory>Keeps {HERE}</memory>"), user(HERE, name=ANA)]
        self.group_history, self.member_notes = [(HERE, ANA)], [HERE, PRIVATE]
        self.groups = [
            {"kind": "said", "mark": LEFT, "ended": 1},
            {"kind": "member_deleted", "member": ANA, "ended": 2},
            *({"kind": "said", "mark": mark, "ended": 3} for mark in (HERE, PRIVATE)),
            {"kind": "group_context", "place": "a", "began": 4, "messages": self.group_messages, "limit": 99},
            {"kind": "group_history", "session": "group:a", "place": "a", "stored": self.group_history},
            {"kind": "group_history", "session": "own", "place": "x", "stored": [(PRIVATE, None)]},
            {"kind": "member_notes", "session": ANA, "marks": self.member_notes},
        ]

    def broken(self):
        events = [*self.appends, *self.erasures, self.context]
        events += [self.search, self.fork, self.request, self.pins, self.version, *self.groups]
        stores = self.marks, self.keys
        return set(
            check(Evidence(events, self.calls, [self.final], *stores, self.faults, [], self.failovers))
        )

    def store(self, *tags):
        """Put the history in this order."""
        sent = {tag_of(message): message for each in self.appends for message in each["messages"]}
        self.entries[:] = [{"id": f"id-{t}", "seq": n, "message": sent[t]} for n, t in enumerate(tags, 1)]

    def ask(self, shown, parents=(), outcome="answered"):
        self.calls["zr1r"] = {"shown": shown, "parents": parents, "forgot": [], "outcome": outcome}
        return "zr1r"


DAMAGE = {
    "private": {
        "in a group's context": lambda run: run.group_messages.append(user(f"<recalled>{PRIVATE}")),
        "from another group": lambda run: run.group_messages.append(user("<recalled>zk0w0ub9k")),
        "in a summarizer's request": lambda run: run.calls["zr0r"].update(
            is_group=True, spoken=[HERE, PRIVATE]
        ),
    },
    "speaker": {
        "in a context": lambda run: run.group_messages[-1].pop("name"),
        "in history": lambda run: (run.group_history.clear(), run.group_history.append((HERE, "member-0-1"))),
        "in notes": lambda run: run.member_notes.append("zk0w1ua5k"),
    },
    "forgotten": {
        "in the user's notes": lambda run: (
            run.calls["zr0r"].update(forgot=["zs0w0a1s"]),
            run.final["user_notes"].append("Has zs0w0a1s"),
        ),
        "in the summary": lambda run: (
            run.calls["zr0r"].update(forgot=["zs0w0a1s"]),
            run.final.update(summary="Told zs0w0a1s."),
        ),
    },
    "lost": {
        "in a group": lambda run: run.group_history.clear(),
        "a message": lambda run: run.entries.pop(),
        "before a rewind's start": lambda run: (run.entries.pop(), run.erasures[0].update(began=4.5)),
    },
    "doubled": {
        "in a group": lambda run: run.group_history.append((HERE, ANA)),
        "in history": lambda run: run.store(A, B, C, D, E, F, F),
        "in a context": lambda run: run.messages.append(assistant(F)),
    },
    "reordered": {
        "appends": lambda run: run.store(A, B, F, C, D, E),
        "within an append": lambda run: run.store(B, A, C, D, E, F),
        "in a context": lambda run: run.messages.insert(1, run.messages.pop()),
        "a split append": lambda run: (run.appends[2].update(began=2), run.store(A, B, C, F, D, E)),
        "half an append": lambda run: (run.appends[1].update(ids=None), run.store(A, B, C, F)),
        "seqs": lambda run: run.entries[-1].update(seq=1),
    },
    "altered": {
        "text": lambda run: run.entries[0].update(message=user(f"{A}!")),
        "format": lambda run: run.final.update(format="gemini"),
        "id": lambda run: run.entries[0].update(id="other"),
        "another session's": lambda run: run.messages.append(user("zq1w0a1m0q")),
        "from nowhere": lambda run: run.entries.append({"id": "x", "seq": 9, "message": user("hello")}),
    },
    "budget": {
        "in a group": lambda run: run.group_messages.append(user("word " * 99)),
        "over": lambda run: run.context.update(limit=399),
        "undercounted": lambda run: run.context.update(tokens=tokens_of(run.messages) - 1),
    },
    "unsendable": {
        "in another format": lambda run: run.request.update(refusal="it opens on a result"),
        "no call": lambda run: run.messages.pop(2),
        "no result": lambda run: run.messages.pop(3),
        "empty": lambda run: run.messages.append(assistant(None)),
        "arguments": lambda run: run.messages[2]["tool_calls"][0]["function"].update(arguments=D),
    },
    "stale": {
        "a write unseen": lambda run: (run.messages.pop(), run.coverage.update(verbatim=[(3, 5)])),
        "a write omitted": lambda run: (
            run.messages.pop(),
            run.coverage.update(verbatim=[(3, 5)], omitted=[(6, 6)]),
        ),
        "not verbatim": lambda run: run.messages[-1].update(content=f"{F}…"),
        "covered twice": lambda run: run.coverage.update(summarized=[(1, 2), (2, 2)]),
        "no coverage": lambda run: run.context.update(coverage=None),
        "no user message": lambda run: (
            run.messages.pop(1),
            run.coverage.update(verbatim=[(4, 6)], omitted=[(3, 3)]),
        ),
    },
    "unfound": {"its message": lambda run: run.search.update(marks=[A])},
    "fork": {
        "too few": lambda run: run.fork.update(marks=[A, C]),
        "too many": lambda run: run.fork.update(marks=[A, B, C, D]),
    },
    "pin": {"an older one": lambda run: run.pins.update(pinned=["zp2p"])},
    "version": {"accepted": lambda run: run.version.update(accepted=True)},
    "gap": {
        "never shown": lambda run: run.calls["zr0r"].update(shown=[A]),
        "shown in a failed call": lambda run: (
            run.calls["zr0r"].update(shown=[A]),
            run.ask([B], outcome="failed"),
        ),
        "answer not committed": lambda run: (run.calls["zr0r"].update(shown=[A]), run.ask([B], ["zr0r"])),
    },
    "twice": {"committed twice": lambda run: run.final.update(notes=[run.ask([B], ["zr0r"])])},
    "poison": {
        "stored": lambda run: run.marks.update({POISON: "MongoDB"}),
        "shown": lambda run: run.messages[0].update(content=POISON),
    },
    "erased": {
        "a member, in a context": lambda run: run.group_messages.append(user(LEFT, name=ANA)),
        "a member, in history": lambda run: run.group_history.append((LEFT, ANA)),
        "a member, in their notes": lambda run: run.member_notes.append(LEFT),
        "a member, in a store": lambda run: run.marks.update({LEFT: "MongoDB"}),
        "in history": lambda run: run.store(A, B, C, D, E, F, G),
        "in a context": lambda run: run.messages[0].update(content=G),
        "in a search": lambda run: run.search["marks"].append(G),
        "in another format": lambda run: run.request["marks"].append(G),
        "in a store": lambda run: run.marks.update({G: "Redis"}),
        "in a note shown": lambda run: run.messages[0].update(content=run.ask([G])),
        "in a note stored": lambda run: run.marks.update({run.ask([G]): "MongoDB"}),
        "after a delete": lambda run: run.erasures.append(erasure("delete", [], 1.5, 1.6)),
    },
    "leak": {
        "for ever": lambda run: run.keys.update({"memory:s:0a:state": None}),
        "for too long": lambda run: run.keys.update({"memory:s:0a:window": 86_400}),
        "a job": lambda run: run.keys.update({"arq:job:1": 5}),
    },
    "error": {
        "of a writer": lambda run: run.appends.append({"kind": "error", "session": 0, "error": "KeyError"})
    },
    "idle": {"never struck": lambda run: run.faults.update(pause=0)},
}


def test_a_sound_run_passes():
    assert not Run().broken()


@pytest.mark.parametrize(("rule", "how"), [(rule, how) for rule in RULES for how in DAMAGE[rule]])
def test_damage_breaks_its_rule(rule, how):
    run = Run()
    DAMAGE[rule][how](run)
    assert rule in run.broken()


@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("doubt", [{"ids": None}, {"began": 10.5, "ended": 12}])
def test_an_append_in_doubt_may_go_either_way(doubt, kept):
    run = Run()
    run.appends.append(append([assistant("zq0w1a1m0q")], 30, 31) | doubt)
    if kept:
        run.entries.append({"id": "id-zq0w1a1m0q", "seq": 8, "message": assistant("zq0w1a1m0q")})
        run.context.update(began=11.5)
    assert not run.broken()


@pytest.mark.parametrize(("failover", "excused"), [(31.5, True), (30.5, False), (33, False)])
def test_a_failover_may_lose_only_the_appends_just_before_it(failover, excused):
    run = Run()
    run.appends.append(append([assistant("zq0w1a1m0q")], 30, 31))
    run.failovers.append(failover)
    assert run.broken() == (set() if excused else {"lost"})


@pytest.mark.parametrize(("text", "broken"), [(f"{F}\n{H}", set()), (f"{F}\n{H} more", {"stale"})])
def test_conversion_may_join_texts_to_a_call(text, broken):
    run = Run()
    run.appends[2] = append([assistant(F), assistant(H)], 4, 5)
    run.entries.append({"id": f"id-{H}", "seq": 7, "message": assistant(H)})
    run.appends[1]["messages"] = run.appends[1]["messages"][:2]
    run.appends[1]["ids"].pop()
    del run.entries[4], run.messages[3:]
    run.messages[2] = run.messages[2] | {"content": text}
    run.context["converted"] = True
    for coverage in (run.coverage, run.final["coverage"]):
        coverage["verbatim"] = [(3, 7)]
    assert run.broken() == broken


def test_stored_instructions_need_not_be_found():
    run = Run()
    instructions = {"role": "system", "content": A}
    run.appends[0]["messages"] = [instructions, assistant(B)]
    run.entries[0]["message"] = instructions
    run.search.update(query=A, marks=[])
    assert run.broken() == set()


def test_the_fallback_may_cover_what_the_llm_rejected():
    run = Run()
    run.final["notes"] = []
    run.ask([A], outcome="rejected")
    assert not run.broken()


def test_the_checker_imports_none_of_the_product():
    script = (
        "import sys; from benchmarks.chaos.checker import tokens; tokens.tokens_of([{'content': 'a'}]);"
        "print([name for name in sys.modules if name.startswith('memory_')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) == b"[]\n"
