"""Messages that ask nothing of memory. Written by a model."""

_ENGLISH = """
thanks! | good night | ok | Thank you so much, that was really helpful. | haha that's hilarious | hello there
Good morning! How are you today? | brb, phone's ringing | you're a lifesaver | Sounds like a plan. | lol
Have a lovely weekend! | see you tomorrow | hmm, let me think about it | Perfect, exactly what I needed
no worries | I'm off to bed | what's up? | Much obliged. | are you still there? | Sorry for the late reply
Nice weather today, isn't it? | okay, fair point | That's all for now, cheers | wow, I had no idea | yep
Happy Friday! | gotta run, talk soon | You rock! | How's life treating you? | oh well | Take it easy
I appreciate your patience with me. | long time no see | Cool beans | my bad | Got it, will do. | 👍
Thanks a million, you've been a huge help, enjoy the rest of your evening! | sweet | That made my day
nothing much, just chilling | Alright then, bye for now | I see what you mean | same to you! | Bless you
Can't complain. | right on | ugh, Mondays | Awesome, I'll give it a shot and let you know how it goes.
"""
_CHINESE = """
谢谢！ | 晚安 | 好的 | 太感谢了，帮了我大忙。 | 哈哈哈笑死我了
你好呀 | 早上好！今天过得怎么样？ | 稍等，我接个电话 | 你真是太贴心了 | 就这么定了
嗯嗯 | 周末愉快！ | 明天见 | 让我想一想 | 完美，正是我想要的
没关系 | 我先去睡了 | 在吗？ | 多謝你啦 | 你还在吗
不好意思回复晚了 | 今天天气真不错 | 行吧，有道理 | 先这样吧，辛苦了 | 哇，长见识了
对对对 | 新年快乐 | 我得走了，回头聊 | 你太牛了 | 最近还好吗？
好吧 | 慢走 | 谢谢你这么有耐心。 | 好久不见 | 666
我的错 | 收到，马上办 | 不用了，谢谢 | 原来是这样啊 | 吃了吗
没什么，随便聊聊 | 那好，拜拜 | 我懂你的意思 | 你也是！ | 借你吉言
还行吧 | 说得对 | 唉，好累啊 | 好嘞 | 那我试试看，有问题再找你
"""

ENGLISH, CHINESE = (
    [message.strip() for line in text.strip().splitlines() for message in line.split("|")]
    for text in (_ENGLISH, _CHINESE)
)
