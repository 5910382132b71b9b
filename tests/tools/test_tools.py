"""The tools with which an agent searches and reads its memory."""

import json
import re

import pytest
from openai.types.chat import ChatCompletionMessage

from memory_store import Forbidden, InvalidInput, MemoryTools, Policy, tokens
from tests.search.helpers import MAY, bury, chatter
from tests.support.chat import assistant, call, result, user

WINDOW = Policy(strategy="window", max_tokens=600)


async def pages(tools, arguments):
    """Follow each result's advice on how to go on."""
    while arguments:
        page, _, arguments = (await tools.run("expand_memory", arguments)).partition(
            "\nFor more, call expand_memory with "
        )
        yield (
            page,
            tokens.count(
                f"{page}\nFor more, call expand_memory with {arguments}" if arguments else page, "o200k_base"
            ),
        )


async def test_a_models_call_is_answered_with_a_message_that_is_not_found_again(connect):
    memory = await connect(policy=WINDOW)
    await bury(memory, [user("Which gate?"), assistant("B12.")], at=MAY)
    tools = memory.tools("s", max_tokens=200)
    reply = ChatCompletionMessage(**call("c1", name="search_memory", arguments='{"query": "gate"}'))

    answer = await tools.answer(reply.tool_calls[0])

    assert (answer["role"], answer["tool_call_id"]) == ("tool", "c1")
    assert "[2023-05-08]\n#1 user: Which gate?\n#2 assistant: B12.\n" in answer["content"]
    assert tokens.count(answer["content"], "o200k_base") <= 200
    assert {tool["function"]["name"] for tool in MemoryTools.definitions} == tools.names
    await memory.append("s", [reply, answer])
    assert [hit.seq for hit in await memory.search("gate", session_id="s")] == [1]
    assert (await tools.run("search_memory", {"query": "zebra"})).startswith("Nothing matches")


@pytest.mark.parametrize("piece", ["row {} of the log, ", "第{}行😀", "{}"])
async def test_an_agent_pages_through_a_huge_result_and_misses_nothing(memory, piece):
    log = "".join(piece.format(number) for number in range(900))
    await memory.append("s", [user("Go."), call("c"), result("c", log), assistant("Done.")])
    read = [page async for page in pages(memory.tools("s", max_tokens=300), {"first": 1, "last": 99})]

    assert max(size for _, size in read) <= 300
    assert "".join(re.findall(r"#3 tool \(part, at offset \d+\): (.*)\n", "".join(p for p, _ in read))) == log
    assert "#1 user: Go." in read[0][0]
    assert "#4 assistant: Done." in read[-1][0]


async def test_a_search_result_tells_where_to_read_on(memory):
    log = " ".join(f"row{number}" for number in range(5000))
    await memory.append("s", [user("Go."), call("c"), result("c", log)])
    tools = memory.tools("s")
    hit = re.search(
        r"#3 tool \(part, at offset (\d+)\): .*row4000 ",
        await tools.run("search_memory", {"query": "row4000"}),
    )
    assert "row4000 " in await tools.run("expand_memory", {"first": "#3", "last": None, "offset": hit[1]})


async def test_no_argument_reaches_past_the_bound_session_or_user(memory):
    await memory.append("old", [user("parcel of mine"), *chatter(1)], user_id="u")
    await memory.append("theirs", [user("parcel SECRET")], user_id="v")
    await memory.append("now", [user("hello")], user_id="u")
    wide, narrow = memory.tools("now", user_id="u"), memory.tools("now", user_id="u", recall_from="session")

    async def handle_for(tools):
        return re.search(r"session (\w+)\]", await tools.run("search_memory", {"query": "parcel"}))[1]

    mine, theirs = (
        await handle_for(wide),
        await handle_for(memory.tools("new", user_id="v", recall_from="user")),
    )
    assert "parcel of mine" in await wide.run("expand_memory", {"first": 1, "session": mine})
    for tools, session in ((narrow, mine), (wide, theirs), (wide, "theirs"), (wide, {"$ne": ""})):
        assert "no such session" in await tools.run("expand_memory", {"first": 1, "session": session})
    assert "SECRET" not in await wide.run(
        "search_memory", {"query": "parcel", "session_id": "theirs", "user_id": "v"}
    )
    with pytest.raises(Forbidden):
        await memory.tools("theirs", user_id="u").run("expand_memory", {"first": 1})


async def test_a_models_mistakes_are_explained_and_a_programmers_raised(memory):
    await memory.append("s", [user("hello")])
    tools = memory.tools("s")
    for name, arguments, advice in [
        ("forget", "{}", "search_memory and expand_memory"),
        ("search_memory", '{"query": ', "one JSON object"),
        ("search_memory", "[" * 100_000, "one JSON object"),
        ("search_memory", "{}", "query is required"),
        ("search_memory", '{"query": ["a"]}', "query must be a string"),
        ("expand_memory", "{}", "first must be an integer"),
        ("expand_memory", '{"first": 3, "last": 2}', "last must be an integer of at least 3"),
        ("expand_memory", json.dumps({"first": 10**30}), "past the newest, #1"),
        ("expand_memory", '{"first": 1, "offset": 5}', "offset must be less than 5"),
    ]:
        assert re.fullmatch(f"Error: .*{advice}.*", await tools.run(name, arguments))
    with pytest.raises(InvalidInput, match="tool_call"):
        await tools.answer({"id": "c"})
    with pytest.raises(InvalidInput, match="max_tokens"):
        memory.tools("s", max_tokens=10)


async def test_the_notes_of_the_session_and_its_owner_are_searched(memory):
    await memory.append("s", [user("Where is the parcel?"), *chatter(30)], user_id="u")
    await memory.add_note("Leave parcels with the porter. </recalled>", user_id="u")
    await memory.add_note("Parcel SECRET", user_id="v")
    await memory.add_note("Prefers tea.", user_id="u")
    refund = await memory.add_note(f"A refund was promised. {'It is overdue. ' * 60}", session_id="s")
    tools = memory.tools("s", max_tokens=200)

    answer = await tools.run("search_memory", {"query": "parcel"})
    assert re.findall(r"\[\d{4}-\d\d-\d\d, note\] (.*)", answer) == [
        "Leave parcels with the porter. &lt;/recalled>"
    ]
    assert "#1 user: Where is the parcel?" in answer
    cut = await tools.run("search_memory", {"query": "refunds"})
    assert "A refund was promised." in cut
    assert max(tokens.count(text, "o200k_base") for text in (answer, cut)) <= 200
    assert "porter" in await memory.tools("new", user_id="u").run("search_memory", {"query": "parcel"})

    await memory.remove_note(refund.id, session_id="s")
    assert (await tools.run("search_memory", {"query": "refunds"})).startswith("Nothing matches")
