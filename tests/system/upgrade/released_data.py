"""What the released client and worker store before an upgrade.

| Session | Owner | At the upgrade |
|---|---|---|
| support | ana | Compacted, pinned, with erased and rewound messages, and an unarchived end |
| 客服 | mei | Compacted under a configured policy, and all archived |
| expired | ana | Compacted, and only in MongoDB |
| resumed | ana | Expired from Redis, then appended to with no worker running |
| waiting | ana | Only in Redis |
| anonymous | | Only in Redis |
| deleted | ana | Deleted |

The namespace "other" has a "support" and an "ana" of its own. The namespace "more" has what `More` describes.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone

from memory_store import Policy
from tests.formats.talk import FORMATS, tool_round
from tests.support.chat import assistant, call, entries, result, rounds, system, user, words
from tests.system.upgrade.release import FIRST

POLICY = Policy(max_tokens=1500)
CONFIGURED = Policy(max_tokens=1200, strategy="summary", encoding="cl100k_base", retention=timedelta(days=90))
OWNERS = {
    "support": "ana",
    "客服": "mei",
    "expired": "ana",
    "resumed": "ana",
    "waiting": "ana",
    "anonymous": None,
}
PINS = {"system": "You are the shop's agent.", "plan": "The customer has a gold plan. 金卡会员。"}
ERASED_WORDS = ("zanzibar", "quokka", "marzipan")
"""One each from an erased message, a rewound one and the deleted session."""
_MARCH = datetime(2025, 3, 4, 9, 30, tzinfo=timezone(timedelta(hours=8)))


@dataclass
class More:
    """Other providers' formats and, from the second release on, agents and forks."""

    talks: dict = field(default_factory=dict)
    """By the name of a format, a session in it. The last two of its rounds are unarchived."""
    forked: list = field(default_factory=list)
    """The messages of the session "fork". Its parent is "parent", and both are zoe's."""
    export: str = ""
    """The namespace before the unarchived appends."""

    async def write(self, release, memory):
        for name in ["anthropic"] if release.commit == FIRST else FORMATS:
            self.talks[name] = []
            await self._talk(memory, name, range(3))
            await memory.flush(name, until="summarized")
        if release.commit == FIRST:
            return
        await memory.append("coach", [user("I am allergic to walnuts.")], user_id="zoe", agent_id="coach")
        await memory.remember("Trains on Mondays.", user_id="zoe", agent_id="coach")
        self.forked = [user("The ticket is TK-88213."), *rounds(2)]
        ids = (await memory.append("parent", [*self.forked, *rounds(1, start=2)], user_id="zoe")).ids
        await memory.fork("parent", "fork", before=ids[-2])
        for session in ("coach", "parent", "fork"):
            await memory.flush(session, until="profiled")

    async def leave_unarchived(self, memory):
        for name in self.talks:
            await self._talk(memory, name, range(3, 5))
        if self.forked:
            await memory.append("tutor", [user("My exam code is EX-5521.")], user_id="zoe", agent_id="tutor")
            await memory.append("fork", [user("Only in the fork.")])
            self.forked.append(user("Only in the fork."))

    async def _talk(self, memory, name, numbers):
        said = [each for n in numbers for each in tool_round(name, found=f"code KX-40{n}", call_id=f"c{n}")]
        await memory.append(name, said)
        self.talks[name] += said


@dataclass
class Data:
    more: More = field(default_factory=More)
    entries: dict = field(default_factory=lambda: defaultdict(list))
    """By session, the fields of each `Entry` that it should have, taken from the arguments of `append`."""
    keyed: list = field(default_factory=list)
    """Session, messages, options and ids of each append that had an idempotency key."""
    notes: dict = field(default_factory=dict)
    """By session, the notes that the release read back, ended ones included."""
    user_notes: dict = field(default_factory=dict)
    stats: dict = field(default_factory=dict)
    """By compacted session, as the release read them before the unarchived appends."""
    removed_note: object = None
    export: str = ""
    """The namespace before the unarchived appends."""
    exported: dict = field(default_factory=dict)
    """By session, how many messages `export` has."""
    _last_seq: dict = field(default_factory=lambda: defaultdict(int))

    async def append(self, memory, session, messages, **options):
        options = {"user_id": OWNERS.get(session, "ana"), **options}
        ids = (await memory.append(session, messages, **options)).ids
        given = {"metadata": None, "importance": 1.0} | {
            name: options[name] for name in ("at", "metadata", "importance") if name in options
        }
        for message_id, message in zip(ids, messages, strict=True):
            self._last_seq[session] += 1
            self.entries[session].append(
                {"id": message_id, "seq": self._last_seq[session], "message": message, **given}
            )
        if "idempotency_key" in options:
            self.keyed.append((session, messages, options, ids))
        return ids

    def erase(self, session, ids):
        self.entries[session] = [entry for entry in self.entries[session] if entry["id"] not in ids]

    def messages(self, session):
        return [entry["message"] for entry in self.entries[session]]

    def seqs(self, session):
        return [entry["seq"] for entry in self.entries[session]]

    async def assert_history(self, memory, session):
        found, expected = await entries(memory, session), self.entries[session]
        assert [entry.id for entry in found] == [entry["id"] for entry in expected], session
        for entry, fields in zip(found, expected, strict=True):
            assert {name: getattr(entry, name) for name in fields} == fields
            assert entry.at.utcoffset() == fields.get("at", datetime.now(UTC)).utcoffset()


async def write(release, released, urls, raw_redis):
    data, memory = Data(), await released.connect(policy=POLICY)
    await released.start_worker()
    await data.append(memory, "expired", [user("The locker code is LK-55017."), *rounds(40)], at=_MARCH)
    await data.append(memory, "resumed", [user("The invoice is INV-20931."), assistant("Noted.")])
    for session in ("expired", "resumed"):
        await memory.flush(session, until="profiled")
    expiring = [key.removesuffix(b"state") for key in raw_redis.keys("memory:s:*:state")]
    assert len(expiring) == 2
    await _write_support(data, memory)
    await _write_chinese(data, memory)
    await memory.append("deleted", [user("I am allergic to marzipan.")], user_id="ana")
    await memory.flush("deleted", until="profiled")
    await memory.delete("deleted")
    other = await released.connect(namespace="other")
    await other.append("support", [user("Another tenant's walrus.")], user_id="ana")
    await other.flush("support")
    more = await released.connect(namespace="more")
    await data.more.write(release, more)
    for session in data.entries:
        await memory.flush(session, until="profiled")
    await released.stop_worker()

    await _read_back(data, memory)
    data.export = await release.command(urls, "export")
    data.more.export = await release.command(urls, "export", "--namespace", "more")
    data.exported = {session: len(written) for session, written in data.entries.items()}
    for prefix in expiring:  # idempotency keys have a lifetime of their own
        raw_redis.delete(*(key for key in raw_redis.keys(prefix + b"*") if b":once:" not in key))
    await _leave_unarchived(data, memory)
    await other.append("waiting", [user("Another tenant's narwhal.")], user_id="ana")
    assert len(raw_redis.keys("memory:s:*:pending")) == 5
    await data.more.leave_unarchived(more)
    return data


async def _write_support(data, memory):
    opening = [
        system(PINS["system"]),
        user("My name is Ana. I live in Paris. Where is order A-12345?", name="ana"),
        call("c1", "c2", arguments='{"order": "A-12345"}'),
        result("c1", f'{{"tracking": "1Z999AA1", "log": "{words(300)}"}}'),
        result("c2", "仓库已发货"),
        assistant("It has been sent.", refusal=None, vendor={"$ref": "a.b", "big": 2**70, "nul": "\0"}),
    ]
    metadata = {"channel": "网页", "tags": [1, None]}
    await data.append(memory, "support", opening, idempotency_key="first", at=_MARCH, metadata=metadata)
    await data.append(memory, "support", [user("Never ring the doorbell 🔔")], importance=3.0)
    erased = await data.append(memory, "support", [user("The password is zanzibar.")])
    await data.append(memory, "support", [user("I moved to Berlin. I am vegan."), *rounds(300, size=5)])
    await memory.pin("support", PINS["plan"], name="plan")
    await memory.flush("support", until="profiled")
    await memory.delete_messages("support", erased)
    rewound = await data.append(memory, "support", [user("Draw a quokka."), assistant("I can't.")])
    await memory.rewind("support", before=rewound[0])
    data.erase("support", erased + rewound)
    await memory.flush("support", until="profiled")
    await memory.add_note("Refund promised by Friday.", session_id="support", section="open")
    await memory.add_note("Prefers email to calls.", user_id="ana")
    (data.removed_note,) = [note for note in await memory.notes(user_id="ana") if "vegan" in note.text]
    assert await memory.remove_note(data.removed_note.id, user_id="ana")


async def _write_chinese(data, memory):
    await memory.configure("客服", CONFIGURED, user_id="mei")
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
    opening = [
        user("我叫李梅，对花生过敏。请查一下订单号B-67890的状态。"),
        assistant("您的订单已经发货。"),
        user([{"type": "text", "text": "这是破损的包装箱。"}, picture]),
    ]
    await data.append(memory, "客服", opening, idempotency_key="第一条")
    talk = [say(f"第{n}句：今天天气不错，我们随便聊聊吧。") for n in range(40) for say in (user, assistant)]
    await data.append(memory, "客服", talk)


async def _read_back(data, memory):
    for session in data.entries:
        data.notes[session] = await memory.notes(session_id=session, history=True)
    for session in ("support", "客服", "expired"):
        data.stats[session] = await memory.stats(session)
        assert data.stats[session].summarized_through
        assert data.notes[session]
    for owner in ("ana", "mei"):
        data.user_notes[owner] = await memory.notes(user_id=owner, history=True)
        assert any(note.sources for note in data.user_notes[owner])


async def _leave_unarchived(data, memory):
    step = [user("Is parcel PX-77120 insured?"), call("c3"), result("c3", "已投保"), assistant("It is.")]
    await data.append(memory, "support", step, idempotency_key="last", metadata={"n": 2}, at=_MARCH)
    await data.append(memory, "resumed", [user("Please resend voucher VC-31337.")], idempotency_key="again")
    await data.append(memory, "waiting", [system("Be brief."), user("我的会员号是M-40412。", extra=[1.5])])
    await data.append(memory, "waiting", [assistant("好的。")], importance=2.0, idempotency_key="reply")
    await data.append(memory, "anonymous", [user("Do you sell umbrellas?")])


class Snapshot:
    """A copy of both stores, so that the release writes once for all tests."""

    def __init__(self, raw_redis, raw_mongo):
        self._keys = {key: (raw_redis.pttl(key), raw_redis.dump(key)) for key in raw_redis.scan_iter()}
        self._collections = {
            name: (list(raw_mongo[name].list_indexes()), list(raw_mongo[name].find()))
            for name in raw_mongo.list_collection_names()
        }
        assert self._collections["segments"][1], "the release wrote no search index"

    def restore(self, raw_redis, raw_mongo):
        for key, (lifetime, value) in self._keys.items():
            if value is not None:
                raw_redis.restore(key, max(lifetime, 0), value)
        for name, (indexes, documents) in self._collections.items():
            raw_mongo.command("createIndexes", name, indexes=indexes)
            if documents:
                raw_mongo[name].insert_many(documents)
