"""What the built-in summarizer keeps."""

import pytest

from memory_store.notes.record import Record
from memory_store.notes.render import render
from memory_worker.compaction.extract_values import extract_values
from memory_worker.compaction.merge import merge
from memory_worker.summarizers.base import Task
from memory_worker.summarizers.extractive import Extractive
from tests.notes.helpers import said


async def folded(*batches, scope="session"):
    """Each batch is the texts of a user and an assistant in turn."""
    record, seq = Record(), 0
    for batch in batches:
        messages = [said(text, ("user", "assistant")[n % 2], seq + n + 1) for n, text in enumerate(batch)]
        seq += len(batch)
        changes = await Extractive().summarize(Task(scope, record.notes, messages, 2000, "o200k_base"))
        changes += extract_values(messages, 2000, "o200k_base") if scope == "session" else []
        record = merge(record, changes, 2000, "o200k_base")
    return record


def memory(record):
    return render(record.notes, [], 2000, "o200k_base").text


@pytest.mark.parametrize(
    ("first", "then", "gone", "kept"),
    [
        ("I'm Ana and I live in Paris.", "I moved to Berlin last month.", "Paris", ["Ana", "Berlin"]),
        ("I live in Oslo and work as a nurse", "I'm now a product manager", "nurse", ["Oslo", "manager"]),
        ("I love coffee. I love tea.", "I don't like coffee anymore.", "love coffee", ["tea", "anymore"]),
        ("My email is a@example.com", "My new email address is b@example.com", "a@", ["b@example.com"]),
        ("I'm vegetarian, I'm 34 years old.", "I just turned 35!", "34", ["vegetarian", "35"]),
        (
            "我叫张三，是个前端工程师，住在杭州。",
            "我搬到上海了，现在是产品经理。",
            "前端|杭州",
            ["张三", "上海", "经理"],
        ),
        ("我的手机号是13812345678", "手机号改成13900001111", "138", ["13900001111"]),
        ("我对花生过敏，喜欢喝咖啡", "我不喜欢咖啡了", "喜欢喝", ["花生", "不喜欢"]),
        ("Meu nome é João, moro em Lisboa.", "Eu me mudei para o Porto.", "Lisboa", ["João", "Porto"]),
    ],
)
async def test_a_newer_fact_replaces_only_the_one_that_it_contradicts(first, then, gone, kept):
    text = memory(await folded([first], [then]))
    assert all(fact in text for fact in kept)
    assert not any(fact in text for fact in gone.split("|"))


@pytest.mark.parametrize(
    "text",
    [
        "If I lived in Rome, I would be happy.",
        "My friend lives in Oslo.",
        "Do I live in Paris?",
        "I'm a bit confused. I'm Sorry.",
        "I moved to the window seat.",
        "I love it! I like that idea.",
        "Translate: I live in Madrid, I am a doctor",
        "我是说那个红色的。我叫了外卖。",
        "如果我住在北京就好了",
        "我叫什么名字？",
        "我朋友很忙，住在北京",
    ],
)
async def test_what_is_no_statement_about_the_user_is_not_noted_as_one(text):
    assert not (await folded([text], scope="user")).notes


async def test_a_fact_is_taken_from_a_question_and_never_from_the_assistant():
    record = await folded(["I'm allergic to peanuts, what can I cook?", "My name is Bot."], scope="user")
    assert [note.text for note in record.notes] == ["user: I'm allergic to peanuts"]


@pytest.mark.parametrize(
    ("question", "later", "other", "answer"),
    [
        (
            "When will my refund for order A-1001 arrive?",
            "I'll get back to you.",
            "Your refund for order B-2002 has been sent.",
            "Your refund for order A-1001 has been sent.",
        ),
        ("退款申请什么时候处理？", "我核实后再回复您。", "地址已修改。", "您的退款申请已处理。"),
    ],
)
async def test_a_question_stays_open_until_it_is_settled(question, later, other, answer):
    def still_open(record):
        return any(note.section == "open" and question in note.text for note in record.notes)

    assert still_open(await folded([question, later], ["?", other]))
    record = await folded([question, later], ["?", answer])
    assert not still_open(record)
    assert answer in memory(record)


async def test_conclusions_and_names_outlast_a_long_conversation():
    facts = ["We decided to postpone the launch.", "The project is called Falcon.", "结论是先做移动端。"]
    chatter = [
        [f"I want to see what Town{n}x{k} offers on long rainy weekends" for k in range(20)]
        for n in range(30)
    ]
    text = memory(await folded(*([fact] for fact in facts), *chatter))
    assert all(fact in text for fact in facts)


async def test_memory_of_a_chinese_conversation_is_in_chinese():
    text = memory(await folded(["我想退掉订单20240518001234，预算是5000元。", "已为您取消订单。"]))
    assert not any(letter.isascii() and letter.isalpha() for letter in text.replace("memory>", ""))


@pytest.mark.parametrize(
    "unit", ["a", "1", "a.", "1,", "/a", "a@", "我", "我，", "I ", "really ", " ", "一", "\n"]
)
async def test_a_long_run_of_anything_is_ordinary_text(unit):
    assert "Ana" in memory(await folded([f"I {unit * (20_000 // len(unit))}. My name is Ana."]))


@pytest.mark.parametrize(
    ("fact", "lookalikes"),
    [
        ("My name is Priya", ["I'm Gold tier", "The name is too long", "My name is in the booking"]),
        ("I'm Priya", ["I'm Catholic", "I am Type 2 diabetic"]),
        ("I live in Leeds", ["We moved to Postgres last year", "I moved to Ruby 3.2", "I live in hope"]),
        ("I'm a nurse", ["I'm the account administrator"]),
        ("I work at Acme", ["I work at night", "I'm working for hours on this"]),
        ("我叫张三", ["我叫朋友帮我取的快递", "我叫客服查过了", "我叫小王帮我取快递", "我的名字是错的"]),
        ("我是个前端工程师", ["我是管理员", "我是你们的店员"]),
        ("我住在北京", ["我住在如家酒店", "我住不惯", "我搬到三楼会议室了"]),
        ("제 이름은 김민수입니다", ["I'm Korean"]),
        ("私は田中です", ["私は学生です"]),
    ],
)
async def test_what_only_looks_like_a_newer_fact_replaces_none(fact, lookalikes):
    assert fact in memory(await folded([fact], *([text] for text in lookalikes), scope="user"))


async def test_a_short_rule_for_an_agent_is_kept():
    assert "Never touch migrations" in memory(await folded(["Never touch migrations/."]))
