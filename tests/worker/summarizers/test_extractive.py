"""What the built-in summarizer keeps."""

import pytest

from memory_store.notes.record import Record
from memory_store.notes.render import render
from memory_store.search.passages import CLOSE, OPEN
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
        task = Task(scope, record.notes, messages, "o200k_base", user_notes=record.notes)
        changes = (await Extractive().summarize(task)).changes
        changes += extract_values(messages, 2000, "o200k_base") if scope == "session" else []
        record = merge(record, changes, 2000, "o200k_base")
    return record


def memory(record):
    return render(record.notes, [], 2000, "o200k_base").text


@pytest.mark.parametrize("scope", ["session", "user"])
@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("I live in Paris", "I moved to Berlin last month"),
        ("I work at Brightwell", "I got laid off today"),
        ("I have a dog named Max", "Max didn't make it through the night"),
        ("I drive a Subaru", "The Subaru got totaled"),
        ("I love coffee", "No more coffee, doctor's orders"),
        ("我养了一只猫叫咪咪", "咪咪上周走丢了"),
        ("我住在南京", "現在人在深圳定居了"),
    ],
)
async def test_a_statement_is_never_replaced_nor_shown_without_a_later_one_on_its_subject(first, then, scope):
    chatter = [text for n in range(25) for text in (f"I once saw Town{n} from Hill{n} by Lake{n}.", "Oh.")]
    record = await folded([first], [then], chatter, scope=scope)
    whole = render(record.notes, [], 2000, "o200k_base")
    assert whole.text.index(first) < whole.text.index(then)
    for cap in range(20, 300, 12):
        for shown in (render(record.notes, [], cap, "o200k_base"), whole.within(cap, "o200k_base")):
            assert then in shown.text or first not in shown.text


async def test_a_remark_on_a_noted_subject_is_no_news_if_it_leads_up_to_a_request():
    task = "I was thinking of tidying the allotment. Which beans should I sow first?"
    record = await folded(["I have an allotment."], [task], ["The allotment flooded."], scope="user")
    assert [note.text for note in record.notes] == [
        "user: I have an allotment",
        "user: The allotment flooded",
    ]


@pytest.mark.system
async def test_health_identity_and_orders_outlast_tastes_and_chatter():
    lasting = ["I'm allergic to penicillin", "My name is Ana", "Always answer in French", "以後請叫我小陳"]
    rest = [[f"I love Band{n}. I enjoy Game{n}." for n in range(k, k + 40)] for k in range(0, 600, 40)]
    record = await folded(*([text] for text in lasting), *rest, scope="user")
    assert all(text in render(record.notes, [], 150, "o200k_base").text for text in lasting)


async def test_speakers_keep_their_own_notes_in_a_session():
    messages = [said("I'm allergic to nuts.", seq=n, name=name) for n, name in enumerate(["Ana", "Bob"], 1)]
    changes = (await Extractive().summarize(Task("session", [], messages, "o200k_base"))).changes
    notes = merge(Record(), changes, 2000, "o200k_base").notes
    assert [note.text for note in notes] == ["Ana: I'm allergic to nuts", "Bob: I'm allergic to nuts"]


async def test_a_session_marks_what_is_said_in_a_role():
    text = memory(await folded(["Let's role-play."], ["I am Thorin."], ["Stop the role-play. I am Tom."]))
    assert {"- user (in role): I am Thorin.", "- user: I am Tom"} <= set(text.splitlines())


async def test_answered_questions_and_advice_leave_no_note():
    advice = "Try these:\n- The soil has been tested first\n- Water often\nOnce it has been watered, wait."
    record = await folded(["Hi", "Hello", "Hi", "Hello", "How should basil be grown indoors?", advice])
    assert not record.notes


async def test_our_own_blocks_are_never_noted():
    block = memory(await folded(["I live in Paris. My order is A-12345."]))
    recalled = f"{OPEN}user: I live in Rome, order B-2002.\n{CLOSE}"
    for scope in ("session", "user"):
        record = await folded([f"{block}\n{recalled}\nI keep bees."], scope=scope)
        assert [note.text for note in record.notes] == ["user: I keep bees"]


@pytest.mark.parametrize(
    "text",
    [
        "If I lived in Rome, I would be happy.",
        "Do I live in Paris?",
        "I'm a bit confused. I'm sorry.",
        "I'm not allergic to penicillin, am I?",
        "I need a poem about autumn. Fix my code.",
        "My password is [redacted].",
        "I love it! I like that idea.",
        "Translate: I live in Madrid, I am a doctor",
        "我是说那个红色的。",
        "如果我住在北京就好了",
        "我叫什么名字？",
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


@pytest.mark.system
async def test_conclusions_and_names_outlast_a_long_conversation():
    facts = ["We decided to postpone the launch.", "The project is called Falcon.", "结论是先做移动端。"]
    chatter = [
        [f"I want to see what Town{n}x{k} offers on long rainy weekends" for k in range(20)]
        for n in range(30)
    ]
    text = memory(await folded(*([fact] for fact in facts), *chatter))
    assert all(fact[:-1] in text for fact in facts)


async def test_memory_of_a_chinese_conversation_is_in_chinese():
    text = memory(await folded(["我想退掉订单20240518001234，预算是5000元。", "已为您取消订单。"]))
    assert not any(letter.isascii() and letter.isalpha() for letter in text.replace("memory>", ""))


@pytest.mark.parametrize(
    "unit", ["a", "1", "a.", "1,", "/a", "a@", "我", "我，", "I ", "really ", " ", "一", "\n"]
)
async def test_a_long_run_of_anything_is_ordinary_text(unit):
    assert "Ana" in memory(await folded([f"I {unit * (20_000 // len(unit))}.", "Oh.", "My name is Ana."]))


async def test_a_short_rule_for_an_agent_is_kept():
    assert "Never touch migrations" in memory(await folded(["Never touch migrations/."]))


@pytest.mark.parametrize(
    "sentence",
    [
        "I teach at a school near Mt. Hood",
        "I can't digest pulses, incl. lentils and peas",
        "I unwind with yoga, which is three times a week",
    ],
)
async def test_a_note_is_a_whole_sentence(sentence):
    assert [note.text for note in (await folded([sentence], scope="user")).notes] == [f"user: {sentence}"]


@pytest.mark.parametrize("scope", ["session", "user"])
async def test_a_retraction_in_a_later_batch_stays_with_what_it_takes_back(scope):
    record = await folded(["I own a vineyard in Chile.", "How lovely!"], ["Just kidding."], scope=scope)
    (note,) = record.notes
    assert note.text == 'user: I own a vineyard in Chile (then the user said "Just kidding.")'
    assert (note.first, note.last) == (1, 3)


@pytest.mark.parametrize(
    ("reply", "named", "unnamed"),
    [("b", "Lyon", "Nice"), ("Option 3 please", "Nice", "Lyon"), ("The last one.", "Nice", "by train")],
)
async def test_a_pick_names_its_option(reply, named, unnamed):
    marks = "abc" if reply == "b" else "123"
    offer = "\n".join(
        f"{mark}) {city}: by train" for mark, city in zip(marks, ["Metz", "Lyon", "Nice"], strict=True)
    )
    text = memory(await folded(["Where to?", offer, reply]))
    assert (named in text, unnamed in text) == (True, False)


@pytest.mark.parametrize(
    ("request_", "hidden"),
    [
        ("Please forget that I have HIV.", "user: I have HIV"),
        ("请忘掉我对花生过敏这件事。", "用户：我对花生过敏"),
        ("Please forget what I just told you.", "user: I keep bees"),
    ],
)
async def test_a_request_to_forget_names_its_notes_and_is_not_noted(request_, hidden):
    record = await folded(
        ["I have HIV.", "I see."], ["我对花生过敏。", "好。"], ["I keep bees.", "Oh."], scope="user"
    )
    task = Task("user", [], [said(request_, seq=7)], "o200k_base", user_notes=record.notes)
    reading = await Extractive().summarize(task)
    (forget,) = reading.forgets
    assert ([note.text for note in forget.notes], forget.is_guess, reading.changes) == ([hidden], True, [])


@pytest.mark.parametrize(
    ("request_", "hidden"),
    [
        ("Please forget my address.", ["user: I live at 12 Elm St"]),
        ("请忘掉我的职业。", ["user: I'm a pharmacist"]),
        ("Please forget my medical details.", ["user: I have gout"]),
        ("Please forget that I have measles.", []),
    ],
)
async def test_a_request_to_forget_a_whole_topic_needs_no_word_in_common(request_, hidden):
    facts = ["I live at 12 Elm St.", "I'm a pharmacist.", "I have gout.", "I love opera."]
    record = await folded(*([fact] for fact in facts), scope="user")
    task = Task("user", [], [said(request_, seq=7)], "o200k_base", user_notes=record.notes)
    (forget,) = (await Extractive().summarize(task)).forgets
    assert (len(record.notes), [note.text for note in forget.notes]) == (len(facts), hidden)


@pytest.mark.parametrize(
    "text", ["别忘了拿证件", "Do you have any special memories of that summer?", "I forgot my ticket number."]
)
async def test_talk_of_forgetting_or_memories_is_no_request_to_forget(text):
    assert not (await Extractive().summarize(Task("user", [], [said(text)], "o200k_base"))).forgets
