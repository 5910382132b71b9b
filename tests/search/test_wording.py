"""The same thing written another way, small talk, changed facts, and chats with long answers."""

import json
import random
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from memory_store import Note, Policy
from memory_store.search.corpus import Corpus
from memory_store.search.query_text import Query
from memory_store.search.rank import rank
from memory_store.search.recall import _not_quoted
from tests.search.helpers import MAY, bury, chatter, found, now_in_a_lasting_day, recalled, segment
from tests.support.chat import assistant, call, result, user

SMALL = Policy(strategy="window", max_tokens=600)
CASES = json.loads(Path(__file__).with_name("recall_cases.json").read_bytes())
"""Model-labelled."""
SPELLINGS = [
    ("Call (415) 555 0132 after six", "415.555.0132"),
    ("Her number is 020 7946 0958", "+44 20 7946 0958"),
    ("It cost €7.250,00 in all", "7250"),
    ("The loan is 380000", "380,000.00"),
    ("The postcode is SW1A 1AA", "sw1a1aa"),
    ("Flight LH 4412 was late", "LH4412"),
    ("Ticket ZQ88123 is open", "zq 88123"),
    ("Invoice INV/2031/77 is paid", "inv_2031_77"),
    ("Pay to DE89 3704 0044 0532 0130 00", "DE89370400440532013000"),
    ("The MAC is 3C:22:FB:9A:10:7E", "3c22fb9a107e"),
    ("मेरा पिन ५६००३४ है", "560034"),
    ("Room 90417", "۹۰۴۱۷"),
    ("It calls parseHTTPHeader twice", "http header"),
    ("Raise the retry limit", "retryLimit"),
    ("Send an email", "e-mail"),
    ("Vi bor i Tromsø", "tromso"),
    ("Anh ấy ở Đà Nẵng", "Da Nang"),
    ("I was in Wroclaw", "Wrocław"),
    ("שָׁלוֹם לכולם", "שלום"),
    ("護照放在抽屜裡", "护照"),
    ("Я говорил с мамой", "мама"),
    ("Ο σκύλος κοιμάται", "σκύλου"),
    ("Wir haben die alten Häuser verkauft", "Haus"),
    ("Avain on siellä talossa", "talo"),
    ("Anahtarlar evlerde kaldı", "ev"),
    ("Ayer comimos en el puerto", "comer"),
    ("Nous avons acheté des tapis pour les yeux de ma fille", "filles"),
    ("Ik heb de boeken gelezen", "boek"),
    ("लड़कियों ने गाना गाया", "लड़की"),
    ("That was kind of her", "kind"),
]


def small_talk(rounds):
    lines = ["How are you?", "Fine, thanks.", "Nice weather today.", "It is!", "你好", "你好呀"]
    return [(user, assistant)[number % 2](lines[number % 6]) for number in range(2 * rounds)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["query"])
async def test_a_fact_amid_small_talk_is_found_by_another_wording(connect, case):
    memory = await connect(policy=SMALL)
    said = user(case["said"]) if isinstance(case["said"], str) else case["said"]
    then = await now_in_a_lasting_day() - timedelta(days=case.get("days_ago", 100))
    await memory.append("s", [*small_talk(10), said, *small_talk(5)], at=then)
    await memory.append("s", small_talk(25))

    assert 21 in [hit.seq for hit in await memory.search(case["query"], session_id="s", limit=3)]
    context = await memory.context("s", query=case["query"], recall_tokens=200, max_tokens=400)
    assert "\n#21 " in recalled(context)


def test_each_spelling_finds_its_own_message_first():
    corpus = Corpus([[segment([user(said) for said, _ in SPELLINGS] + chatter(5))]])
    firsts = [rank(corpus, Query.of(query)).own for _, query in SPELLINGS]
    missed = [SPELLINGS[at] for at, own in enumerate(firsts) if not own[at] or own.argmax() != at]
    assert missed == []


@pytest.mark.parametrize("query", ["billing address", "Billing address?", "What is my Billing address?"])
async def test_a_speakers_name_that_is_an_ordinary_word_stays_a_keyword(connect, query):
    memory = await connect(policy=SMALL)
    others = [assistant(f"Which address is that, number {n}?", name="Billing") for n in range(5)]
    await bury(memory, [user("My billing address is 5 Elm Road."), *chatter(10), *others])
    assert (await found(memory, query))[0] == "My billing address is 5 Elm Road."
    assert "5 Elm Road" in recalled(await memory.context("s", query=query, recall_tokens=70))


async def test_small_talk_recalls_little_though_its_words_were_said_before(connect):
    memory = await connect(policy=Policy(strategy="window", max_tokens=4000, max_rounds=3))
    messages = [
        "thanks!",
        "Good night",
        "ok, see you tomorrow",
        "How are you today?",
        "谢谢你",
        "晚安，明天見",
    ]
    await bury(memory, [*map(user, messages), user("Thanks! The code is 4471.")])
    costs = [(await memory.context("s", query=message)).tokens_by_part["recalled"] for message in messages]
    assert costs[0] == 0
    assert sum(costs) < 100 * len(costs)
    assert await found(memory, "thanks")
    assert "4471" in recalled(await memory.context("s", query="Thanks! And the code?"))


async def test_a_short_query_that_matches_is_not_taken_for_small_talk(connect):
    memory = await connect(policy=Policy(strategy="window", max_tokens=4000, max_rounds=3))
    said = {
        "What do I like?": "I like jazz.",
        "When do I go to bed?": "I go to bed at ten.",
        "job": "My job is at the harbour.",
        "And my job?": "My job is at the harbour.",
        "我喜欢什么？": "我喜欢爬山。",
        "猫": "我家的猫叫团子。",
        "ok 4471": "The locker is number 4471.",
        "Anything I'm allergic to": "I'm allergic to sesame.",
    }
    await bury(memory, [user(text) for text in dict.fromkeys(said.values())])
    blocks = {query: recalled(await memory.context("s", query=query)) for query in said}
    assert [query for query, block in blocks.items() if said[query] not in block] == []


@pytest.mark.parametrize("query", ["Play something I like.", "What should I put on for the drive?"])
async def test_a_request_recalls_a_preference_that_shares_no_word_with_it(memory, query):
    said = [user("Fix the typo in my letter. I love old jazz records, by the way."), assistant("Done.")]
    await memory.append("old", [*said, *small_talk(5)], user_id="u")
    block = recalled(await memory.context("new", user_id="u", query=query))
    assert "old jazz records" in block
    assert "Fine, thanks." not in block


@pytest.mark.parametrize("lines", [15, 200])
def test_a_preference_after_a_pasted_list_counts_as_a_fact(lines):
    pasted = "".join(f"Step {n}: check the valve\n" for n in range(lines))
    corpus = Corpus([[segment([user(f"Tidy this up.\n{pasted}I am allergic to peanuts.")])]])
    assert corpus.facts[-1] > 0.8


@pytest.mark.parametrize(("said", "query"), [("The kayak is in shed", "kayak"), ("皮划艇放在仓库", "皮划艇")])
def test_a_bare_keyword_may_recall_more_than_a_line_or_two(said, query):
    corpus = Corpus([[segment([*chatter(20), *(user(f"{said} {n}") for n in range(3))])]])
    assert rank(corpus, Query.of(query)).allowance(Query.of(query)) > 300


async def test_how_much_comes_back_follows_the_match(connect):
    memory = await connect(policy=Policy(strategy="window", max_tokens=8000, max_rounds=3))
    await bury(memory, [user(f"The kayak trip on day {n} took us along the coast.") for n in range(20)])
    queries = ["Nice, it is raining again.", "Where did the kayak trip take us?"]
    remark, question = [
        (await memory.context("s", query=each)).tokens_by_part["recalled"] for each in queries
    ]
    assert remark < 200 < question <= 2000


async def test_a_query_does_not_recall_its_own_neighbours(connect):
    memory = await connect(policy=Policy(strategy="window", max_tokens=4000, max_rounds=1))
    await memory.append("s", [*small_talk(20), user("Where is the zebra?")])
    assert not recalled(await memory.context("s", query="Where is the zebra?"))


@pytest.mark.parametrize(
    ("first", "again", "change", "query"),
    [
        (
            "My locker code is 4471.",
            "Is my locker code safe?",
            "I changed the code to 9902.",
            "my locker code?",
        ),
        (
            "My rent is 4471 a month.",
            "My rent is too high.",
            "The rent is 9902 from June on.",
            "What is my rent?",
        ),
        ("I live at 4471 Elm Road.", "I live well.", "We moved to 9902 Oak Lane.", "Where do I live?"),
        ("我住在4471号院。", "住得很舒服。", "上个月搬到9902号院了。", "我住在哪里？"),
        ("我的每月房租是4471。", "每月房租太贵吗？", "房租改成9902了。", "我的每月房租是多少？"),
    ],
)
async def test_a_fact_that_changed_comes_back_with_its_latest_value(connect, first, again, change, query):
    memory = await connect(policy=SMALL)
    await bury(memory, [user(first), *[user(again), assistant(again)] * 8])
    await bury(memory, [user(change)])
    await memory.append("s", [user(query)])
    assert "9902" in recalled(await memory.context("s", query=query, recall_tokens=120))


async def test_long_answers_hide_neither_the_users_facts_nor_their_own(connect):
    rng, tips = (
        random.Random(0),
        ["Tag the sources in your Zotero library.", "Back up the library.", "Sync often."],
    )

    def advice(middle=""):
        return f"{' '.join(rng.choices(tips, k=60))} {middle} {' '.join(rng.choices(tips, k=60))}"

    memory = await connect(policy=SMALL)
    talk = [m for n in range(12) for m in (user(f"Any tips for chapter {n}?"), assistant(advice()))]
    talk[2], talk[16] = (
        user("I have 45 sources in Zotero, any tips?"),
        user("Zotero has 52 sources, and next?"),
    )
    talk[9] = assistant(advice("The export plugin is called Quillfeather."))
    await bury(memory, [*talk, user("Check."), call("c"), result("c", advice("Storage quota: 300 MB."))])

    for query, facts in [
        ("How many sources are in my Zotero library?", ["45 sources", "52 sources"]),
        ("What is the export plugin for my Zotero library?", ["Quillfeather"]),
        ("How large is my Zotero storage quota?", ["300 MB"]),
    ]:
        block = recalled(await memory.context("s", query=query, recall_tokens=300))
        assert [fact for fact in facts if fact not in block] == []


def test_a_fact_that_is_near_in_meaning_comes_ahead_of_other_facts():
    facts = ["I drive an old van.", "I practise the violin daily.", "I am a nurse.", "I live in Leeds."]
    corpus = Corpus([[segment([user(fact)])] for fact in facts])
    assert rank(corpus, Query.of("Which instrument is mine?"), with_facts=True).total.argmax() == 1


@pytest.mark.parametrize(
    ("general", "personal"),
    [
        ("What is the atomic mass of tungsten?", "Where did I go with the kayak?"),
        ("火山喷发的成因是什么？", "我的皮划艇放在哪里了？"),
    ],
)
def test_a_question_of_general_knowledge_recalls_far_less_than_one_about_the_history(general, personal):
    said = [
        "I took the kayak to the coast.",
        "A mass of people came.",
        "我把皮划艇放在仓库了。",
        "成绩出来了。",
    ]
    corpus = Corpus([[segment([*map(user, said), *chatter(30)])]])
    little, much = (
        rank(corpus, query, with_facts=True).allowance(query) for query in map(Query.of, (general, personal))
    )
    assert little < 600
    assert much > max(2 * little, 600)


def test_a_note_is_not_recalled_beside_the_message_that_has_its_words():
    corpus = Corpus([[segment([user("I keep bees. Any tips?"), user("I live in Leeds.")])]])
    told = {"section": "goals", "at": MAY, "origin": "extractive"}
    bees, leeds = (Note(id=text, text=text, **told) for text in ("I keep bees", "I live in Leeds"))
    ended = bees.model_copy(update={"until": MAY, "status": "replaced"})
    assert _not_quoted([bees, leeds, ended], corpus, np.arange(2), 30) == [leeds, ended]
