"""Seeded rounds of a support chat, a third of them in Chinese.

The peers' process imports this, and has none of our packages.
"""

import random

Message = dict[str, str]
Round = list[Message]

_ENGLISH = (
    "the order was shipped to my old address and I would like to change it before delivery please check "
    "whether a refund can go back to the same card your parcel left our warehouse on Monday so it should "
    "arrive within three working days I have updated the account and sent a confirmation by email"
)
_CHINESE = "订单 已经 发货 请 帮我 修改 收货 地址 退款 会在 三个 工作日 内 原路 退回 仓库 确认 发票 快递"


def _text(rng: random.Random, words: int, chinese: bool) -> str:
    if chinese:
        return "".join(rng.choices(_CHINESE.split(), k=words * 3 // 4)) + "。"
    return " ".join(rng.choices(_ENGLISH.split(), k=words)).capitalize() + "."


def rounds(count: int, seed: object = 0, *, pastes: bool = False) -> list[Round]:
    """About 100 tokens each. With `pastes`, one user message in 25 is a text of 1,000 to 5,000 tokens."""
    rng = random.Random(str(seed))
    made = []
    for index in range(count):
        chinese = index % 3 == 2
        words = rng.randint(1000, 5000) if pastes and index % 25 == 24 else rng.randint(15, 35)
        question = f"#{seed}-{index} {_text(rng, words, chinese)}"
        answer = _text(rng, rng.randint(40, 80), chinese)
        made.append([{"role": "user", "content": question}, {"role": "assistant", "content": answer}])
    return made
