"""Messages that ask nothing of memory, written by a model: some to measure with, and others to fit on."""

_ENGLISH = """
Cheers, mate. | nighty night | much obliged | Brilliant, that sorts it. | ha, true | hiya, it's me
Good afternoon! | two ticks, doorbell | you legend | Works for me. | Drive safely! | until next week
well I never | Bang on, thanks | no big deal | tea time | hello, anybody? | Thanks for explaining.
Whoops, wrong chat | What a gloomy morning | Yes, that's clear | That's it for now | small mercies | uh-huh
logging off | Full points | How have you been? | knock on wood | Back shortly | 🙂 | scratch that
I'm knackered | Thank goodness | my pleasure | Okay, I'll sleep on it. | quite so | Enjoy your evening
That was quick, thank you. | oh dear | fair play
"""
_CHINESE = """
谢啦！ | 好梦 | 感激不尽 | 行，搞定了 | 哈，真的 | 嗨，是我 | 中午好！ | 稍等，有人敲门 | 你太牛了 | 我没意见
路上小心！ | 下周见 | 哦，有意思 | 正合我意，谢谢 | 没事儿 | 喝口水 | 还在吗？ | 谢谢你的解释 | 哎，点错了
今天真冷啊 | 嗯，清楚了 | 先这样吧 | 哇，真没想到 | 节日快乐 | 我下了 | 点赞 | 你怎么样？ | 但愿如此
一会儿回来 | 有劳了 | 不说了 | 好嘞，记住了 | 困死了 | 这下踏实了 | 不用谢 | 好，我想想 | 可不是嘛
明白了明白了 | 早点休息 | 先忙去了
"""

_ENGLISH_TO_FIT = """
thanks! | good night | ta, much appreciated | Great, that answers it. | haha fair | hey, me again
Good evening! | hang on, kettle's boiling | you're a star | Fine by me. | rofl | Have a safe trip!
see you Monday | huh, neat | Spot on, thank you | no harm done | coffee break | anyone home?
Thanks for the quick reply. | Oops, wrong window | What a lovely day | Yes, I follow | That'll be all
wow, small world | mm-hmm | Happy birthday to me! | signing off | Top marks | How are things? | touch wood
Back in a bit | ❤️ | You explained that beautifully, thanks a lot. | forget it | noted, cheers
I'm exhausted | What a relief | don't mention it | Sure, I'll think it over and see how I feel. | indeed
hi | Hello there! | morning! | thank you so much | ok | okay cool | Got it, thanks. | sounds good | lol
Bye for now | talk later | Perfect, that worked. | How are you today? | how's it going? | you there?
nice one | no worries | Sorry, my bad | hmm | Oh wow | That's really helpful! | Have a good weekend
See you tomorrow | I'm back | one sec | never mind | Makes sense. | yep | nope | good point | Love it!
That's hilarious | ugh, Mondays | Good to know | will do | take care | So tired today | What's up? | 👍
Long time no see! | You're the best | I see what you mean | time for bed | brb, lunch
Lovely weather, isn't it?
Alright, let me give that a go. | Well, that was easy | all good here | piece of cake | fingers crossed
Thanks again, you've been a great help. | Merry Christmas! | no idea | Right you are | Nice to meet you
I guess so | That's a shame | phew | keep it up | gotta run | Hope you're doing well | same here | oh well
"""
_CHINESE_TO_FIT = """
谢谢！ | 晚安 | 多谢多谢 | 好，问题解决了 | 哈哈，也对 | 嘿，又是我 | 下午好！ | 等等，水开了
你真行 | 我都可以 | 一路顺风！ | 周一见 | 哦，挺新鲜 | 说到点子上了，谢谢 | 不要紧 | 歇会儿
有人吗？ | 回复真快，感谢 | 哎呀，发错了 | 天气真好啊 | 嗯，我跟得上 | 就到这里吧 | 哇，太巧了 | 元旦快乐
下线了 | 满分 | 你好吗？ | 希望吧 | 马上回来 | 辛苦妳了 | 当我没说 | 记下了，谢啦
累坏了 | 总算放心了 | 别客气 | 好，我再考虑考虑 | 确实 | 懂了懂了 | 注意身体 | 失陪一下
你好 | 早上好！ | 在吗 | 非常感谢 | 好的 | 嗯嗯 | 收到，谢谢 | 听起来不错 | 哈哈哈 | 拜拜 | 回头聊
今天过得怎么样？ | 最近还好吗 | 厉害 | 没关系 | 不好意思 | 哦哦 | 天哪 | 很有帮助！ | 周末愉快 | 明天见
稍等一下 | 算了 | 有道理 | 对 | 不是 | 真棒 | 笑死我了 | 唉，又是周一 | 原来如此 | 没问题 | 保重 | 好困啊
好久不见！ | 明白你的意思了 | 该睡觉了 | 先去吃饭了 | 行，我试试看 | 小菜一碟 | 新年好 | 不知道 | 很高兴认识你
太好了，成功了 | 我回来了 | 也许吧 | 太可惜了 | 加油 | 我先走了 | 麻烦你了 | 彼此彼此
"""

ENGLISH, CHINESE, ENGLISH_TO_FIT, CHINESE_TO_FIT = (
    [message.strip() for line in text.strip().splitlines() for message in line.split("|")]
    for text in (_ENGLISH, _CHINESE, _ENGLISH_TO_FIT, _CHINESE_TO_FIT)
)
