"""Words that name one thing in a person's life: "Dad lives in Porto" and "My father died" share no other."""

import re
from collections import defaultdict

from memory_store.text import HAN

_TOPICS = {
    "mother": "mother mom mum mama mommy mummy mam parent 妈 母亲 父母",
    "father": "father dad daddy papa parent 爸 父亲 父母",
    "grandmother": "grandmother grandma granny gran nan nana grandparent 奶奶 外婆 姥姥 阿嬷",
    "grandfather": "grandfather grandpa granddad grandad grandparent 爷爷 外公 姥爷 阿公",
    "sibling": "brother sister sibling twin 哥 弟 姐 妹",
    "child": "kid child children son daughter baby toddler twins 孩子 小孩 儿子 女儿 宝宝 娃 二胎",
    "dog": "dog puppy puppies pup pet beagle labrador retriever terrier poodle husky corgi spaniel bulldog "
    "collie dachshund 狗 犬 宠物 金毛 柯基 泰迪 哈士奇",
    "cat": "cat kitten kitty tabby pet 猫 宠物 英短",
    "car": "car drive driving truck van suv vehicle motorbike motorcycle 车 辆",
    "smoking": "smoke smoker smoking cigarette cigar vape vaping nicotine tobacco 烟 菸",
    "alcohol": "alcohol drink drinking drinker beer wine whisky whiskey booze sober teetotal 酒",
    "coffee": "coffee espresso latte caffeine decaf 咖啡",
    "study": "student study studying college university uni school degree phd thesis graduate graduated "
    "graduation dropped 学生 在读 大学 读研 读博 研究生 毕业 退学 休学 上学",
    "medicine": "medication meds medicine pill tablet dose dosage prescription mg doctor 药 剂量 医生",
    "money": "budget salary income earn raise 预算 工资 月薪 年薪 收入 加薪 降薪",
    "language": "english french german spanish portuguese italian dutch russian chinese mandarin cantonese "
    "japanese korean arabic hindi 中文 英文 英语 日文 日语 法语 德语 韩语 繁体 简体 粤语 普通话",
    "length": "brief short shorter concise long longer detail detailed verbose 简短 简洁 详细",
    "units": "metric imperial celsius fahrenheit units 公制 英制",
    # These widen the themes of the same names.
    "home": "home house flat apartment rent renting landlord city town 人在 房子 租 城市",
    "work": "job company boss career business shop freelance freelancing startup "
    "公司 老板 单位 不干 被优化 开店 创业",
    "partner": "relationship ex 脱单 对象 恋爱 前任 复合",
    "diet": "eat eating diet fish steak chicken beef pork bacon burger dairy 肉 荤 鱼",
}
OF_REPLIES = frozenset({"language", "length", "units"})
"""The topics of standing orders."""
_OF_WORD: dict[str, set[str]] = defaultdict(set)
for _topic, _words in _TOPICS.items():
    for _word in _words.split():
        _OF_WORD[_word].add(_topic)
_WORD = re.compile("|".join(["[a-z]+", *(word for word in _OF_WORD if re.match(f"[{HAN}]", word))]))


def topics_in(plain: str) -> set[str]:
    """Of `comparable` text."""
    words = {form for word in _WORD.findall(plain) for form in (word, word.removesuffix("s"))}
    return {topic for word in words & _OF_WORD.keys() for topic in _OF_WORD[word]}
