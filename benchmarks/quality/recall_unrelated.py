"""Questions and tasks that need nothing from any history. Every other one is held out."""

import json
from pathlib import Path

_ENGLISH = """
What is the capital of Mongolia? | How do vaccines work? | Who painted the Night Watch?
Why is the sky blue? | How many ounces are in a gallon? | Explain inflation in simple terms
When did the Roman Empire fall? | What's the difference between a frog and a toad?
Translate "good harvest" into Swedish | Define osmosis | How far away is the moon?
Write a limerick about a penguin | what does a notary do | Is Pluto a planet?
How do I reverse a string in Rust? | Who invented the telephone? | What causes earthquakes?
Tell me a riddle | Convert 90 Fahrenheit to Celsius | How long do elephants live?
What is the square root of 1764? | Can you explain how a jet engine works?
Which river is the longest in Asia? | how are pearls formed | Summarize the plot of Macbeth
What language is spoken in Suriname? | Why do onions make people cry?
How do you spell the plural of cactus? | What is a black hole made of? | List the noble gases
Who won the battle of Hastings? | What's the boiling point of ethanol? | How does a sewing machine work?
Could you give me a synonym for tedious? | Where do penguins live? | Is a tomato a fruit?
How do I get rust off a wrench? | What does the Latin phrase ad hoc mean?
Prove that there is no largest prime | What time zone is Nairobi in? | Why do leaves turn red in autumn?
How is cheese made? | Name three volcanoes | What are the rules of cricket? | How tall is the Eiffel Tower?
who wrote moby dick | How do tides work? | Write a haiku about fog | What is the speed of sound?
How many bones does a snake have? | Can you tell me what a mortgage bond is?
When was the printing press invented? | Do fish sleep? | What's 17% of 340? | Describe the water cycle
How do I calculate the area of a trapezoid? | Which metal conducts heat best?
What is the population of Uruguay? | Why do we have leap years? | How does a bill become law in Canada?
What was the Silk Road? | Are bats blind? | What is a palindrome?
"""
_CHINESE = """
蒙古的首都是哪里？ | 疫苗的原理是什么？ | 天空为什么是蓝色的？ | 一加仑等于多少升？ | 用简单的话解释通货膨胀
罗马帝国是什么时候灭亡的？ | 青蛙和蟾蜍有什么区别？ | 把“丰收”翻译成英文 | 什么是渗透压 | 月球离地球有多远？
写一首关于企鹅的打油诗 | 公证员是做什么的？ | 冥王星算行星吗？ | 怎么用Rust反转字符串？ | 电话是谁发明的？
地震是怎么形成的？ | 出个谜语吧 | 大象能活多少年？ | 1764的平方根是多少？ | 喷气发动机是怎么工作的？
亚洲最长的河是哪条？ | 珍珠是怎么形成的 | 切洋葱为什么会流泪？ | 黑洞是由什么组成的？ | 列出所有稀有气体
乙醇的沸点是多少？ | 番茄是水果吗？ | 扳手生锈了怎么除锈？ | 证明质数有无穷多个 | 树叶秋天为什么变红？
奶酪是怎么做的？ | 板球的规则是什么？ | 潮汐是怎么回事？ | 声速是多少？ | 鱼会睡觉吗？ | 梯形的面积怎么算？
哪种金属导热最好？ | 为什么会有闰年？ | 蝙蝠是瞎子吗？ | 什么叫回文？
"""

ENGLISH_QUESTIONS, CHINESE_QUESTIONS = (
    [question.strip() for line in text.strip().splitlines() for question in line.split("|")]
    for text in (_ENGLISH, _CHINESE)
)
"""General knowledge, written by a model."""


def tasks(folder: Path) -> list[str]:
    """Real people's one-off tasks from Arena-Hard, cut to the length that a query has at most."""
    cases = json.loads((folder / "arena-hard.json").read_bytes())
    return [case["sessions"][0]["messages"][0]["content"][:2000] for case in cases]
