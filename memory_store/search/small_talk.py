"""Telling small talk, which needs no memory, from a message that is about something. English and Chinese."""

import re
from itertools import chain

from memory_store.language.stems import stem
from memory_store.language.terms import STOP_WORDS
from memory_store.text import HAN

# Greetings, thanks and reactions: they mark a message as sociable.
_COURTESIES = """
    hello hi hey heya hiya yo howdy greetings goodnight nite bye goodbye farewell cya ttyl brb gtg gotta
    thanks thank thx ty tysm cheers appreciate grateful welcome sorry apologies pardon excuse worries np ok
    okay okey kk alright yes yeah yea yep yup nope nah gotcha roger noted good great nice cool awesome
    amazing wonderful fantastic excellent brilliant perfect lovely neat terrific splendid superb incredible
    impressive hilarious glad happy merry enjoy luck congrats congratulations wow whoa oh ah aw aww oops ugh
    hm huh um uh meh phew yay lol lmao omg gosh haha hmm anyway
"""
_HAN_COURTESIES = """
    你好 您好 大家好 哈喽 哈啰 早上好 晚上好 早安 午安 晚安 再见 拜拜 回见 好久不见 保重 愉快 快乐 谢谢 多谢
    感谢 感激 辛苦 费心 客气 对不起 抱歉 不好意思 打扰 没事 没关系 好的 好吧 行吧 收到 明白 没错 不错 厉害
    完美 笑死 加油 恭喜 稍等 天哪 天啊 嗨 嘿 嗯 哦 噢 哈哈 呵呵 嘻嘻 哇 哎 唉 棒 祝
"""
# Words that small talk is padded with. They are no subject, but mark nothing.
_PADDING = """
    morning afternoon evening night tonight today tomorrow day weekend later soon see ya gonna wanna go
    going head heading back bed sleep dreams sweet tight rest take care catch talk talking chat chatting
    speak next time appreciated pleasure please pls worry problem bother help helps helpful useful lot lots
    bunch ton million k right sure maybe perhaps probably definitely absolutely certainly exactly indeed
    totally really actually honestly seriously pretty quite super course true correct agree agreed fair
    enough understood understand got get know think guess suppose hope wish sense makes sounds seems looks
    works worked done deal clear idea point fine well beautiful interesting funny fun best better bad love
    like kind job work er god goodness anyways anything everything nothing something else thing things stuff
    one way also still always ever never mind nevermind whatever let wait hold hang moment minute second sec
    ready continue carry keep ahead try need meet hear say said mean feel friend buddy mate dude man guys
    everyone dear u ur im thats whats long bit little even though yet already around reply answer response
    explanation explaining advice tips info patience late huge big make made shot plan complain obliged easy
    safe
"""
_HAN_PADDING = """
    早上 上午 中午 下午 晚上 今天 明天 周末 回头 下次 改天 待会儿 待会 一会儿 一会 以后 最近 睡觉 休息 早点
    好梦 做个 开心 高兴 顺利 认识 麻烦 帮忙 帮助 大忙 有用 关系 问题 可以 知道 了解 清楚 理解 同意 确实 的确
    当然 原来 如此 道理 这样 那样 这么 那么 怎么样 怎么 什么 为什么 优秀 靠谱 给力 有意思 有趣 好玩 搞笑
    喜欢 非常 特别 十分 真是 真的 实在 其实 应该 可能 也许 好像 觉得 感觉 听起来 看起来 差不多 随便 无所谓
    算了 继续 等等 一下 马上 暂时 现在 已经 还是 但是 不过 而且 然后 所以 就是 我们 你们 咱们 这个 那个 这些
    别的 其他 一天 需要 搞定 解决 试试 回答 解答 耐心 一切 朋友 早 喂 恩 喔 啊 呀 哈 呵 嘻 啦 了 吧 吗 呢 嘛
    哟 咯 喽 呗 滴 哒 好 行 对 是 的 得 地 我 你 您 这 那 很 太 真 挺 超 蛮 赞 牛 不 没 有 在 也 都 还 就 先
    再 又 去 来 走 睡 忙 聊 说 见 谢 懂 请 帮 用 要 会 能 想 看 等 多 个 点 给 和 到 过 啥 极 拜 儿 事 么 错
    吃饭 吃 意思 回复 解释 贴心 嘞 正 办 挺好 晚
"""
_PLEASANTRIES = frozenset(stem((_COURTESIES + _PADDING).split()))
# "Good job" is small talk, but "job" alone, "my job" and "the job" are not.
_NOUNS = (
    "(?:job|work|sleep|bed|head|idea|deal|problem|course|dream|plan|answer|advice|tip|safe|care|weekend|buddy"
    "|mate|point|friend)s?"
)
_AS_A_SUBJECT = re.compile(
    rf"\b(?:my|our|the|his|her|their|(?:was|were) your) (?!friend\W*$)({_NOUNS})\b|^({_NOUNS})\W*$"
)
_HAN_PLEASANTRY = re.compile(
    "|".join(sorted((_HAN_COURTESIES + _HAN_PADDING).split(), key=len, reverse=True))
)
_SOCIABLE = re.compile(
    rf"\b(?:you|{'|'.join(_COURTESIES.split())})\b|你|您|{'|'.join(_HAN_COURTESIES.split())}", re.ASCII
)
_HAN_RUN = re.compile(f"[{HAN}]+")
_WORD = re.compile(r"[^\W_]+")
_NOISE = re.compile(r"a?(?:h[aeio])+h?|(?:lo)+l|[hm]+|6+|23+|8+")
_STRETCHED = re.compile(r"([a-z])\1{2,}")


def subjects(text: str) -> list[str]:
    """The words of a folded text that aren't small talk. Chinese is cut into pairs of characters."""
    text, found = text.lower(), []
    if not text.isascii():
        runs = _HAN_RUN.findall(_HAN_PLEASANTRY.sub(" ", text))
        found = [run[start : start + 2] for run in runs for start in range(0, len(run), 2)]
        text = _HAN_RUN.sub(" ", text)
    found += filter(None, chain.from_iterable(_AS_A_SUBJECT.findall(text)))
    words = [word for word in _WORD.findall(_STRETCHED.sub(r"\1", text)) if word not in STOP_WORDS]
    pairs = zip(words, stem(words), strict=True)
    return found + [word for word, root in pairs if root not in _PLEASANTRIES and not _NOISE.fullmatch(word)]


def is_sociable(text: str) -> bool:
    """Whether a folded text in lower case greets, thanks, reacts, or is a word to the assistant."""
    return bool(_SOCIABLE.search(text))
