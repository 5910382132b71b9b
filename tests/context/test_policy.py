import pytest

from memory_store import InvalidInput, Policy
from tests.support.chat import assert_sound, least_tokens, rounds, system, user


@pytest.mark.parametrize(
    ("limits", "kept"),
    [({"max_rounds": 3}, 6), ({"max_messages": 4}, 4), ({"max_messages": 5}, 4), ({"max_tokens": 250}, 8)],
)
async def test_a_window_slides_and_is_never_summarized(connect, worker, limits, kept):
    memory = await connect(policy=Policy(strategy="window", **limits))
    await memory.append("s", [system("Be brief."), *rounds(30)], user_id="u")
    await memory.flush("s", until="profiled")
    context = await memory.context("s")
    assert context.messages == [system("Be brief."), *rounds(30)[-kept:]]
    assert (context.coverage.summarized, context.coverage.omitted) == ([], [(2, 61 - kept)])
    assert await memory.notes(session_id="s") == []


async def test_a_session_follows_its_last_writer_until_it_is_configured(connect, worker):
    small, large = [await connect(policy=Policy(strategy="window", max_tokens=n)) for n in (200, 2000)]
    plain = await connect()
    await small.append("s", rounds(30))
    await plain.append("s", rounds(1))
    assert (await plain.context("s")).budget == 200
    await large.append("s", rounds(1))
    await large.flush("s", until="summarized")
    assert len((await plain.context("s")).messages) == 64

    await plain.configure("s", Policy(strategy="window", max_tokens=500))
    await large.append("s", rounds(1))
    context = await plain.context("s")
    assert_sound(context, range(1, 67))
    assert 440 < context.tokens <= context.budget == 500


async def test_a_larger_budget_refills_a_window_that_was_never_read(connect, worker):
    small, large = [await connect(policy=Policy(strategy="window", max_tokens=n)) for n in (200, 2000)]
    await small.append("s", rounds(30))
    await small.flush("s", until="summarized")
    await large.append("s", rounds(1))
    await large.flush("s", until="summarized")
    assert len((await large.context("s")).messages) == 62


async def test_the_encoding_is_fixed_once_a_session_has_begun(connect):
    older, newer = [await connect(policy=Policy(encoding=name)) for name in ("cl100k_base", "o200k_base")]
    messages = [user("订单的配送地址需要修改"), user("谢谢你的耐心解答")]
    await older.append("s", messages[:1])
    await newer.append("s", messages[1:])
    assert (await newer.context("s")).tokens == least_tokens(messages, "cl100k_base") + 3
    assert least_tokens(messages, "cl100k_base") > least_tokens(messages)
    with pytest.raises(InvalidInput, match="encoding"):
        await newer.configure("s", Policy())


@pytest.mark.parametrize(
    "fields",
    [
        {"strategy": "best"},
        {"max_tokens": 0},
        {"compress_at": 1.5},
        {"reserve": 9000},
        {"max_token": 5},
        {"retention": 0},
    ],
)
def test_a_bad_policy_names_its_field(fields):
    with pytest.raises(InvalidInput, match=next(iter(fields))):
        Policy(**fields)


def test_a_budget_is_derived_from_the_model():
    assert Policy.for_model("gpt-4o-2024-08-06", keep_rounds=2) == Policy(max_tokens=96_000, keep_rounds=2)
    assert Policy.for_model("gpt-4") == Policy(max_tokens=6144, encoding="cl100k_base")
    assert Policy.for_model("qwen", context_window=32_000, reply_tokens=2000).max_tokens == 30_000
    with pytest.raises(InvalidInput, match="context_window"):
        Policy.for_model("gpt-4-unheard-of")


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("claude-haiku-4-5-20251001", 200_000),
        ("anthropic/claude-opus-5-5", 1_000_000),
        ("claude-sonnet-5-9", 1_000_000),
        ("models/gemini-2.5-flash", 1_048_576),
        ("gemini-3.1-pro-preview", 1_048_576),
        ("deepseek-v4-pro", 1_000_000),
        ("qwen3-max", 262_144),
        ("Qwen/Qwen3-32B", 32_768),
    ],
)
def test_other_makers_models_are_known(name, size):
    assert Policy.for_model(name, reply_tokens=0).max_tokens == size


@pytest.mark.parametrize("name", ["claude", "claude-sonnet-99", "qwen", "my-model", "gpt-6.9-sol"])
def test_a_size_is_not_guessed_from_a_makers_name(name):
    with pytest.raises(InvalidInput, match="context_window"):
        Policy.for_model(name)
