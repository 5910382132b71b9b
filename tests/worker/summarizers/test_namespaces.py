"""`MEMORY_NAMESPACES`: a tenant's own model, key and prompt, or none."""

import json

import pytest

from memory_store import Policy
from memory_worker.cli.connect import load_settings
from memory_worker.cli.errors import CommandError
from tests.notes.helpers import reply, say, texts, with_llm
from tests.support.chat import eventually, rounds, user
from tests.support.llm import ScriptedLLM, hang, unauthorized

POLICY = Policy(max_tokens=600)
GOOD = reply("They talked about rain.")


@pytest.mark.system
async def test_each_namespace_gets_its_own_settings_and_no_others_key(connect, start_worker, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.setenv("OPENAI_ORG_ID", "sk-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "api-key: sk-secret\nauthorization: Bearer sk-secret")
    memory = await connect(policy=POLICY)
    with ScriptedLLM(default=GOOD) as general, ScriptedLLM(default=GOOD) as own:
        namespaces = {
            "prompted": {"llm_model": "large", "llm_prompt": "Keep SKUs."},
            "keyed": {"llm_api_key": "sk-keyed"},
            "hosted": {"llm_base_url": own.url},
            "private": {"llm_model": None},
        }
        await start_worker(**with_llm(general, llm_options={"api_key": "sk-secret"}), namespaces=namespaces)
        seen = {}
        for name in (*namespaces, "unlisted"):
            tenant = memory.with_namespace(name)
            await say(tenant, [user("I live in Porto."), *rounds(15)], until="profiled", user_id="u")
            asked = [(llm, request) for llm in (general, own) for request in llm.requests]
            seen[name] = {
                (llm, r.body["model"], r.headers["authorization"], "Keep SKUs." in str(r.body))
                for llm, r in asked
            }
            stats, days = await tenant.stats("s"), await tenant.usage()
            await tenant.delete_user("u")
            assert await tenant.usage() == days
            spent = [
                sum(getattr(day, field) for day in days)
                for field in ("llm_calls", "llm_input_tokens", "llm_output_tokens")
            ]
            assert spent == [len(asked), stats.llm_input_tokens, stats.llm_output_tokens]
            assert stats.summarized_through
            assert all(spent) == (name != "private")
            assert "sk-secret" not in str(own.requests)
            assert name != "keyed" or "sk-secret" not in str([r.headers for r in general.requests])
            general.requests.clear(), own.requests.clear()
    assert seen == {
        "prompted": {(general, "large", "Bearer sk-secret", True)},
        "keyed": {(general, "scripted", "Bearer sk-keyed", False)},
        "hosted": {(own, "scripted", "Bearer none", False)},
        "private": set(),
        "unlisted": {(general, "scripted", "Bearer sk-secret", False)},
    }


@pytest.mark.system
@pytest.mark.parametrize("fault", [hang, unauthorized])
async def test_one_tenants_backlog_on_a_bad_key_holds_up_no_other(connect, start_worker, fault):
    good = await connect(policy=POLICY, namespace="good")
    bad = good.with_namespace("bad")
    for number in range(12):
        await bad.append(f"s{number}", rounds(15), user_id=f"u{number}")
    with ScriptedLLM(default=fault()) as broken, ScriptedLLM(default=GOOD) as working:
        namespaces = {"bad": with_llm(broken, llm_timeout=600), "good": with_llm(working)}
        worker = await start_worker(worker_slots=2, idle_after=0.1, namespaces=namespaces)
        await eventually(lambda: len(broken.requests) >= 4)  # it has every slot of both jobs
        await say(good, rounds(15), until="profiled", user_id="u")
        assert "They talked about rain." in await texts(good, session_id="s")
        if fault is unauthorized:

            async def last_error():
                return (await bad.stats("s0")).last_error

            cause = await eventually(last_error)
            assert "MEMORY_NAMESPACES" in cause
            assert "sk-secret" not in cause
        await worker.stopped()
    assert not (await bad.stats("s0")).summarized_through


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ('{"shop": {"llm_api_key": "sk-secret",}}', "not JSON, at character"),
        ('["sk-secret"]', "expected an object"),
        ('{"llm_api_key": "sk-secret"}', "expected an object"),
        ('{"shop": {"llm_key": "sk-secret"}}', "'shop' has an unknown setting 'llm_key'; it takes llm_model"),
        ('{"shop": {"sk-secret": "llm_api_key"}}', "unknown setting; it takes"),
        ('{"shop": {"llm_base_url": "sk-secret@host"}}', "'shop', llm_base_url: String should match"),
        ('{"shop": {"llm_api_key": ["sk-secret"]}}', "'shop', llm_api_key: "),
        ('{"shop": {"llm_window": 5}}', "llm_window: Input should be greater"),
        ('{"shop": {"llm_model": null}, "shop": {}}', "given twice"),
        ('{"": {}}', "1 to 256 characters"),
    ],
)
def test_a_bad_setting_is_named_and_no_key_is_shown(monkeypatch, given, cause):
    monkeypatch.setenv("MEMORY_NAMESPACES", given)
    with pytest.raises(CommandError, match=r"^bad setting: MEMORY_NAMESPACES: ") as raised:
        load_settings()
    assert cause in str(raised.value)
    assert "secret" not in str(raised.value)


def test_it_is_read_from_a_file_and_never_printed(tmp_path):
    given = json.dumps({"银行": {"llm_api_key": "sk-secret"}})
    (tmp_path / ".env").write_text(f"MEMORY_NAMESPACES={given}\n")
    settings = load_settings()
    assert settings.namespaces.get_secret_value() == given
    assert "sk-secret" not in repr(settings) + settings.model_dump_json()
