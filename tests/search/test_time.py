"""Dates in a query."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone

import pytest

from memory_store import Policy
from memory_store.language.dates import DATE, find_date
from tests.search.helpers import chatter, found, now_in_a_lasting_day, recalled
from tests.support.chat import user

WEDNESDAY = date(2024, 3, 13)
PERIODS = {
    "on 8 May, 2023?": "2023-05-08",
    "by Sep 3rd": "2024-09-03",
    "in March 2021": "2021-03-01 2021-03-31",
    "during June": "2024-06-01 2024-06-30",
    "2024-02-29": "2024-02-29",
    "25/12/2023": "2023-12-25",
    "2023年5月8日说了什么": "2023-05-08",
    "十二月二十一号": "2024-12-21",
    "Yesterday": "2024-03-12",
    "the day before yesterday": "2024-03-11",
    "three days ago": "2024-03-10",
    "a couple of days ago": "2024-03-10 2024-03-11",
    "2 weeks ago": "2024-02-25 2024-03-02",
    "last week": "2024-03-04 2024-03-10",
    "last weekend": "2024-03-09 2024-03-10",
    "last Wednesday": "2024-03-06",
    "on Monday": "2024-03-11",
    "in the past 5 days": "2024-03-08 2024-03-13",
    "last month": "2024-02-01 2024-02-29",
    "4 months ago": "2023-11-01 2023-11-30",
    "this morning": "2024-03-13",
    "前天": "2024-03-11",
    "十二天前": "2024-03-01",
    "两个月前": "2024-01-01 2024-01-31",
    "上周": "2024-03-04 2024-03-10",
    "上周一起聊的": "2024-03-04 2024-03-10",
    "上上个星期": "2024-02-26 2024-03-03",
    "上周五": "2024-03-08",
    "去年": "2023-01-01 2023-12-31",
    "May I march on?": "",
    "order 12345": "",
    "31 February 2023": "",
    "the last day of term": "",
    "以前天天跑步": "",
    "下周五": "",
    "每周三": "",
    "说一下周一的会": "2024-03-11",
    "马上周末了": "",
    "晚上月亮很圆": "",
}


def test_a_text_names_its_period():
    def read(text):
        period = (mention := find_date(text)) and mention.period(WEDNESDAY)
        return " ".join(map(str, dict.fromkeys(period or ())))

    assert {text: read(text) for text in PERIODS} == PERIODS


def test_the_pattern_for_written_dates_takes_each_whole():
    dates = ["2024-03-15T10:00:00Z", "15.3.2024", "March 15th, 2024", "3 of May", "2024年3月15日"]
    assert re.findall(DATE, " or ".join(dates), re.ASCII) == dates


@pytest.mark.parametrize("hours", [-11, 13])
@pytest.mark.parametrize("query", ["What did we discuss yesterday?", "我們昨天說了什麼"])
async def test_yesterday_goes_by_the_offset_of_the_newest_message(connect, hours, query):
    memory = await connect(policy=Policy(strategy="window", max_tokens=600))
    now = await now_in_a_lasting_day(timezone(timedelta(hours=hours)))
    midnight = datetime.combine(now.date(), time(), now.tzinfo).astimezone(UTC)
    for text, minutes in (("I said so yesterday", -1450), ("early", -1430), ("late", -10), ("after", 10)):
        await memory.append("s", [user(text)], at=midnight + timedelta(minutes=minutes))
    await memory.append("s", chatter(40), at=now)

    assert sorted(await found(memory, query)) == ["early", "late"]
    assert (await memory.context("s", query=query, recall_tokens=200)).coverage.recalled == [(2, 3)]
    assert re.findall(r"#(\d+)", await memory.tools("s").run("search_memory", {"query": query})) == ["2", "3"]


async def test_a_stored_question_counts_from_its_own_time_and_a_subject_chooses_within_the_period(connect):
    memory = await connect(policy=Policy(strategy="window", max_tokens=600))
    asked, query = datetime(2024, 3, 13, 9, tzinfo=UTC), "Which kayak did I try last week?"
    for colour, days in (("red", 20), ("blue", 7), ("green", 1)):
        await memory.append(
            "s", [user(f"I tried a {colour} kayak."), *chatter(20)], at=asked - timedelta(days)
        )
    await memory.append("s", [user(query)], at=asked)
    assert "blue kayak" in recalled(await memory.context("s", query=query, recall_tokens=50))
