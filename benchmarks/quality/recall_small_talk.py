"""Messages that ask nothing of memory. Written by a model. The rules were adjusted on them, too."""

_ENGLISH = """
thanks! | good night | ta, much appreciated | Great, that answers it. | haha fair | hey, me again
Good evening! | hang on, kettle's boiling | you're a star | Fine by me. | rofl | Have a safe trip!
see you Monday | huh, neat | Spot on, thank you | no harm done | coffee break | anyone home?
Thanks for the quick reply. | Oops, wrong window | What a lovely day | Yes, I follow | That'll be all
wow, small world | mm-hmm | Happy birthday to me! | signing off | Top marks | How are things? | touch wood
Back in a bit | ❤️ | You explained that beautifully, thanks a lot. | forget it | noted, cheers
I'm exhausted | What a relief | don't mention it | Sure, I'll think it over and see how I feel. | indeed
"""
_CHINESE = """
谢谢！ | 晚安 | 多谢多谢 | 好，问题解决了 | 哈哈，也对 | 嘿，又是我 | 下午好！ | 等等，水开了
你真行 | 我都可以 | 一路顺风！ | 周一见 | 哦，挺新鲜 | 说到点子上了，谢谢 | 不要紧 | 歇会儿
有人吗？ | 回复真快，感谢 | 哎呀，发错了 | 天气真好啊 | 嗯，我跟得上 | 就到这里吧 | 哇，太巧了 | 元旦快乐
下线了 | 满分 | 你好吗？ | 希望吧 | 马上回来 | 辛苦妳了 | 当我没说 | 记下了，谢啦
累坏了 | 总算放心了 | 别客气 | 好，我再考虑考虑 | 确实 | 懂了懂了 | 注意身体 | 失陪一下
"""

ENGLISH, CHINESE = (
    [message.strip() for line in text.strip().splitlines() for message in line.split("|")]
    for text in (_ENGLISH, _CHINESE)
)
