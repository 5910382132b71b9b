"""What users say about themselves, found by patterns.

English and Chinese have a full set. A few other languages have name, home, work and allergies.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_store.notes.said import HAN


class Statement(NamedTuple):
    text: str
    weight: float
    topic: str | None
    """A later statement on the same topic replaces it."""


_ADVERBS = r"(?:(?:now|currently|actually|also|still|just|recently|really|finally|absolutely|usually|do) )*"
_I = rf"(?:i|we)(?:'ve| have)? {_ADVERBS}"
_I_AM = rf"(?:i'?m|i am) {_ADVERBS}"
_NOT = r"(?:(?:don't|do not|no longer|not|never) (?:really )?)?"
_PLACE = r"(?!(?:a|an|my|our|another|this|that|fear)\b|the (?-i:[a-z]))\w"
_THING = (
    r"(?!(?:it|that|this|these|those|you|your|how|what|the (?:way|idea|sound)|them|not)\b)(?P<about>\w.*)"
)
_JOBS = (
    r"engineer|developer|programmer|designer|manager|teacher|professor|student|doctor|nurse|lawyer|accountant|analyst"
    r"|architect|consultant|researcher|writer|editor|chef|cook|driver|pilot|officer|director|founder|freelancer|ceo|cto"
    r"|technician|electrician|plumber|mechanic|farmer|assistant|administrator|librarian|physician|surgeon|paramedic"
    r"|translator|photographer|recruiter|barista|carpenter|firefighter|vet|dev|\w+(?:olog|ap|ent|ac|nal|nom)ist"
)
_ATTRIBUTE = (
    r"(?:favou?rite \w+(?: \w+)?|(?:[\w'-]+ ){0,2}(?:name|e-?mail|address|phone|birthday|birth|size|time ?zone"
    r"|language|pronouns|anniversary|major|hometown)|(?:phone|mobile|cell) number|blood type)"
)
_WO = "我们?(?:现在|目前|已经|最近|刚刚?|其实|一直|平时|也|还|上个?[月周]|去年|今年|后来){0,3}"
_HAN_JOBS = "师|(?<![会党成])员|医生|学生|究生|士生|护士|经理|总监|主管|[作画学]家|司机|会计|记者|编辑|教授|警察|顾问|开发|运营|销售|前端|后端"
_HAN_ATTRIBUTE = "名字|手机号?码?|电话(?:号码)?|邮箱|地址|生日|血型|[尺鞋]码|母语|专业|老家|家乡"
_KIN = "老婆|老公|妻子|丈夫|[男女]朋友|儿子|女儿|孩子|[爸妈哥姐弟妹]{1,2}|[父母]亲|[猫狗]"

_RULES = [
    (re.compile(pattern, re.IGNORECASE), weight, topic)
    for weight, topic, pattern in (
        (9, "name", r"my (?:full |first )?name(?: is|'s) |(?:you can |please |just )?call me (?-i:[A-Z])"),
        (9, "name", r"(?:i'?m|i am) (?-i:(?!\w+(?:an|ese|ish|ing|ed)\b|Sorry|French|Dutch|Not)[A-Z][a-z]+)\b(?!')"),
        (9, "name", "我的?(?:名字|姓名)[是叫]|我叫(?![了你他她的]|外卖|车)|(?:你可以|请|就)?叫我(?![去来])|我姓"),
        (9, "name", "我是(?:[小老阿]?[王李张刘陈杨赵吴周徐孙朱胡郭何林罗郑梁谢宋唐韩冯邓曹彭].{0,2})$"),
        (9, "name", r"(?:o )?meu nome é|(?:eu )?me (?:chamo|llamo)|mi nombre es|je m'appelle|ich hei(?:ß|ss)e"),
        (9, "name", r"mein name ist|私の名前は|.{1,12}と申します"),
        (9, "allergy", rf"{_I_AM}{_NOT}(?:\w+ )?(?:allergic|intolerant) to (?P<about>.+)"),
        (9, "allergy", rf"{_I}(?:have )?an? (?:severe |mild |serious )?(?P<about>.{{1,30}}) (?:allergy|intolerance)"),
        (9, "allergy", rf"{_WO}(?:不再?)?[对吃](?P<about>.{{1,20}}?)(?:严重|有点|已经|会|不再?)*过敏"),
        (9, None, rf"(?:i|my|我).{{0,40}}(?:allerg|过敏|intoleran|diabet|asthma|coeliac|celiac|pregnant|糖尿病|高血压|哮喘|怀孕)"),
        (9, None, r"(?:eu )?(?:sou|soy|tenho|tengo|je suis|ich bin) .{0,30}al+[eé]rg"),
        (8, "diet", rf"{_I_AM}{_NOT}(?:an? )?(?:vegan|vegetarian|pescatarian)|{_I}(?:went|became) (?:an? )?veg"),
        (8, "diet", f"{_WO}(?:不再?)?(?:吃素|是.{{0,2}}素食)"),
        (8, "home", rf"(?:{_I}{_NOT}live|{_I_AM}(?:living|based)) in {_PLACE}"),
        (8, "home", rf"{_I}(?:moved|relocated) (?:back |from .{{1,30}} )?to {_PLACE}"),
        (8, "home", rf"{_WO}家?(?:不再?)?(?:住在|定居|(?:从.{{1,8}})?搬家?[到去来回]了?|在.{{1,10}}(?:生活|定居|住)了?$)|我家在"),
        (8, "home", r"(?:eu )?(?:moro|vivo) (?:em|en|n[oa]) |(?:eu )?(?:me mudei|mudei-me|me mudé) |j'habite|ich wohne"),
        (8, "job", rf"{_I}{_NOT}work as |{_I_AM}(?:working as |retired|unemployed)|my (?:job|profession) is "),
        (8, "job", rf"(?:{_I_AM}{_NOT}|{_I}became )an? (?:[\w/+#-]+ ){{0,3}}(?:{_JOBS})\b"),
        (8, "job", rf"{_I}(?:got|started|have) a (?:new )?job as "),
        (8, "job", rf"{_WO}(?:在.{{1,12}})?(?:不?是|做|当|成了)(?![不否说想在因来要])[^的]{{0,16}}(?:{_HAN_JOBS})了?$"),
        (8, "job", rf"{_WO}(?:转行|改行|退休|从事|是做.{{1,10}}的$)|我的(?:职业|工作)是"),
        (8, "job", r"(?:eu )?(?:trabalho|trabajo) como|je travaille comme|ich arbeite als"),
        (7, "employer", rf"(?:{_I}{_NOT}work|{_I_AM}working|{_I}started (?:working|a new job)) (?:at|for) "),
        (7, "employer", rf"{_WO}(?:不?在.{{1,14}}(?:工作|上班|任职)|跳槽|入职)"),
        (7, "age", rf"(?:{_I_AM}|{_I}turned )\d\d?(?: years? old|\W*$)|{_WO}[\d一二三四五六七八九十]{{1,3}}岁"),
        (7, "origin", rf"{_I_AM}(?:originally )?from |{_WO}(?:来自|是.{{2,4}}(?<![个的好坏])人$)"),
        (7, "partner", rf"{_I_AM}(?:married|single|divorced|engaged)\b|{_I}got (?:married|divorced|engaged)"),
        (7, "partner", f"{_WO}(?:[结离订]婚|是?单身)"),
        (7, "my", rf"my (?:new |current )?(?P<about>{_ATTRIBUTE}) (?:is|are|has changed|changed) "),
        (7, "my", rf"我的?新?(?P<about>.{{0,4}}?(?:{_HAN_ATTRIBUTE})|最喜欢的.{{1,6}}?)(?:是|为|叫|[改换][成为])"),
        (6, None, r"(?:please )?(?:always|never(?! mind| heard| been| thought)) (?!\w+(?:ed|ing)\b|an? |here|good|great|nice|happy)\w"),
        (6, None, r"from now on|in (?:the )?future,? please|(?:以后|今后|从现在起)[请都别不你回用]|请(?:始终|一直|总是)"),
        (6, "reply language", r"(?:please )?(?:reply|answer|respond|speak|talk)(?: to me)? in (?-i:[A-Z])|请?用.{1,4}[文语](?:回[答复]|和我|跟我)"),
        (5.5, "taste", rf"{_I}{_NOT}(?:like|love|enjoy|prefer|hate|dislike|can't stand|eat|drink|can't eat) {_THING}"),
        (5.5, "taste", rf"{_WO}(?:[很最更挺超不太再]|特别|非常|比较){{0,3}}(?:喜欢|讨厌|偏好|爱|不能?[吃喝])[吃喝]?(?![你这那它他她的])(?P<about>.{{1,30}})"),
        (5.5, None, r"(?:eu )?(?:não )?(?:gosto de|prefiro)|(?:no )?me gusta|prefiero|j'aime|je préfère|ich mag"),
        (5.5, None, rf"{_I}(?:have|got|adopted) (?:an?|one|two|three|four|\d) (?:[\w-]+ ){{0,2}}(?:kid|child|children|son|daughter|dog|cat|puppy|kitten|brother|sister)s?\b"),
        (5.5, None, r"my (?:wife|husband|partner|son|daughter|dog|cat|mom|mother|dad|father)(?:'s \w+)? (?:is (?:an? |called|named|\d|(?-i:[A-Z]))|works|lives)"),
        (5.5, None, rf"{_WO}(?:有|养了?)[一两三四]?[个只条].{{0,8}}(?:{_KIN})|我家?的?(?:{_KIN})(?:叫|今年|是|在)"),
        (5, None, rf"{_I_AM}an? (?!bit|little|lot|tad)\w|{_I}(?:was born|grew up|used to|speak|study|studied|graduated|live|own|drive|play)\b"),
        (5, None, rf"{_I_AM}(?:moving to|learning|studying|training for|afraid of|scared of)|i (?:always|never|usually) (?!thought|said|knew|got|received)"),
        (5, None, rf"{_WO}(?:是一?[个名位]|出生|毕业|以前|正?在学|习惯|每天|经常|会说|信仰)|(?:eu )?sou |soy |je suis |ich bin "),
    )
]  # fmt: skip

_OPENERS = re.compile(
    r"(?:(?:hi|hello|hey|well|oh|ok|okay|yes|yeah|no|sure|so|and|but|also|actually|btw|by the way|fyi|anyway|now|sorry"
    r"|update|correction|(?:please )?(?:remember|note)(?: that)?|just so you know|last (?:week|month|year)|recently"
    r"|these days|because|since|olá|oi|hola|e|y|et|und)\b[ ,:!-]*"
    r"|(?:你好|您好|对了|另外|还有|其实|不过|但是|而且|因为|现在|目前|最近|请?记住|顺便说一下|上个?[月周])[，：, ]*(?=我)){0,4}",
    re.IGNORECASE,
)
_VERBS = r"(?:work|live|love|like|hate|prefer|have|speak|am|moved|don't)\b"
_CLAUSE = re.compile(
    rf"[，；]|,(?=[{HAN}])|(?:[,;]| -| —)? (?:and|but|so|e|y|et|und) (?=(?:now )?(?:i|my)\b|{_VERBS}|sou |moro |trabalho |tenho |soy |vivo |je |j'|ich )"
    r"|(?:[,;]| -| —) (?=(?:i|my|an?|what|which|how|where|can|could|do|is|any|please|so|sou|moro|soy|vivo|je|ich)\b)",
    re.IGNORECASE,
)
_ASKS = re.compile(r"[?？吗呢]\W*$|什么|哪[里儿个些]|多少|是不是|[谁几]\W*$")
_SUPPOSES = re.compile(r"(?i)(?:if|suppose|imagine|pretend|translate)\b|如果|假[如设]|要是|翻译")
_SOMEONE_ELSE = re.compile(f"[你您他她它这那请帮]|我的|我?(?:{_KIN}|朋友|同事)")
_FILLER = re.compile(r"(?i)\b(?:any ?more|now|too|a lot|very much|at all|though)\b|[了啊呀的]+\W*$|\W")


def statements(sentence: str) -> Iterator[Statement]:
    """One for each fact in the sentence, so that a new job doesn't replace the name that came with the old."""
    if _SUPPOSES.match(sentence):
        return
    own = False
    last: Statement | None = None
    for raw in _CLAUSE.split(sentence):
        clause = raw.strip(" .。!！")
        opener = _OPENERS.match(clause)
        bare = clause[opener.end() if opener else 0 :].replace("’", "'")
        # "我叫张三，是个工程师": a clause with no subject has that of the one before.
        subjects = ("", "我", "I ", "I am ") if own else ("",)
        asks = bool(_ASKS.search(clause))
        found = None if asks else next(filter(None, (_match(s, bare, clause) for s in subjects)), None)
        own = bool(found) or bare.startswith("我") or own
        own = own and not _SOMEONE_ELSE.match(bare)
        if found or asks or not own or not last or clause.isascii() or "我" in clause or last.topic == "name":
            yield from [last] if last else ()
            last = found
        elif len(last.text) < 40:
            last = last._replace(text=f"{last.text}，{clause}")
    yield from [last] if last else ()


def _match(subject: str, bare: str, clause: str) -> Statement | None:
    for pattern, weight, topic in _RULES:
        if found := pattern.match(subject + bare):
            if about := found.groupdict().get("about"):
                topic = f"{topic} {_FILLER.sub('', about).casefold()[:40]}"
            return Statement(clause, weight, topic)
    return None
