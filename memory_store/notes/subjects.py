"""What a statement is about, and which later statements must be read with it.

Nothing here decides that a statement is out of date. A wrong guess only shows one sentence more.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from memory_store.notes.record import Note, Record, speaker_and_words
from memory_store.notes.topics import OF_REPLIES, topics_in
from memory_store.text import HAN, comparable

_EMPTY_WORDS = """
a about actually after again ago all almost also always am amazing an and another any anymore anything are
around as asked assistant at awesome back be beautiful because been before being both but by can cannot cool
could day days did do does doing done dont down each enjoy even ever every feel few for from fun get gets
getting glad go goes going gonna good got great had happy has have having he hello her here hey hi him his how
i if im in into is it its ive just kind kinda know last let like little ll look looks lot love made make many
may maybe me might mine month more most much must my myself need never new next nice no not now of off oh ok
okay on once one only or other our out over please prefer pretty quite re really right same see she should
since so some something sorry still such super sure take than thank thanks that the their them then there
these they thing things think this those though time to today too true try trying under up us use used user
using ve very want was way we week well were what when where which while who why will with wonderful would wow
yeah year years yes yesterday yet you your
"""
_VAGUE_WORDS = """
appreciate appreciated better best big bit change changed changes difference everyone everything excited
exciting experience feeling feels felt forward gotta grateful hope hoping idea impact important incredible
inspired inspiring journey keep keeping keeps kept life lots lovely makes making matter matters mean
meaningful means moment moments positive positivity progress remind reminded reminds rewarding said say
someone special stuff talk talked talking support thankful proud thinking thought together totally vibes wanna
ways whatever whole worth
"""
"""They fill friendly talk, and tell nothing of what it is about."""
_EMPTY = frozenset((_EMPTY_WORDS + _VAGUE_WORDS).split())
_EMPTY_HAN = re.compile(
    "用户|助手|已经|现在|最近|[昨今明前][天年晚]|[上下]个?[周月]|去年|可以|什么|喜欢|觉得|知道|非常|特别|比较"
    "|真的|谢谢|没有|了解|厉害|不错|确实|一下|一定|应该|这里|那里|还是|[上下]个?(?:礼拜|星期)"
    "|(?<!吉)他|[我你您她它们的了着是在有和与也都就还又很太不没这那一个只把被给对叫想要吗呢吧啊呀哦嗯哇好]"
)
_TERM = re.compile(rf"([{HAN}]+)|([^\W{HAN}]+)(?:'(\w+))?")
_ADDRESSING = re.compile(r"^(?:(?:Hey|Hi|Hello|Yeah|Yep|Yes|Wow|Thanks|Oh),? )[A-Z][a-z]+(?=[,!.]|$)")
_NAME = re.compile(r"(?<=\w )[A-Z][a-z]+")

_THEMES = {
    "name": (
        r"my (?:\w+ )?name|name's|call(?:ing)? me|go by|nickname|your (?:\w+ )?name|pronouns|who am i \w+ing",
        "我叫(?![了你他她])|[我贵]姓|名字|姓名|叫我|改名|称呼",
    ),
    "age": (r"years? old|(?:i'?m|i am|turned) \d\d\b|my birthday|was born|how old", r".岁|生日|出生|多大"),
    "home": (
        (
            r"(?:live|living|based|i'?m|i am|we're) in|moved|moving to|settled in|relocat\w+"
            r"|address|you live|you based"
            r"|new (?:flat|apartment|house|home|place)"
        ),
        "住在|我住|搬[到去来回家]|定居|安顿|落户|(?:[我你您]的?|家|新|收[货件]|把)地址|地址.{0,2}[改换变]|住哪|我家在|现在在|坐标",
    ),
    "origin": (
        r"(?:i'?m|i am|originally|are you) from|grew up|hometown|native language",
        "来自|老家|家乡|母语|我是.{2,3}人(?![员])",
    ),
    "work": (
        (
            r"work(?:s|ing)? (?:at|for|as|in)|(?:my|a|new) job|employer|laid off|fired|the sack|sacked"
            r"|let (?:me )?go"
            r"|redundant|resigned|my notice"
            r"|retired|promoted|unemployed|hired|profession|for a living|what do you do|(?:i'?m"
            r"|i am) (?:now )?an?"
            r"(?! (?:bit|little|lot|big|huge|fan)\b)"
        ),
        (
            "工作|做什么的|上班|任职|职业|裁员|[辞离入升]职|报到|失业|退休|跳槽|[转改]行|开除|解雇|我是一?[名位个]"
            "|(?:(?:我|现在)是|[当做]).{0,8}(?:[师员生士]|经理)(?!的)|哪一?行"
        ),
    ),
    "partner": (
        (
            r"(?:boy|girl)friend|wife|husband|fianc\w+|spouse|my (?:partner|ex)|married|engaged|wedding"
            r"|divorc\w+"
            r"|bro(?:ke|ken) up|split up|dumped|been together|widow\w*|dating|(?:i'?m|i am) single"
            r"|separated|s?he left me"
        ),
        "[男女]朋?友|老[公婆]|妻子|丈夫|[结离订]婚|^离了|分手|单身",
    ),
    "pregnancy": (r"pregnan\w+|miscarr\w+|(?:the|a|our|my) baby|gave birth", "怀孕|流产|宝宝|预产期|孩子没"),
    "diet": (r"vegan|vegetarian|pescatarian|meat|halal|kosher|keto", "吃素|素食|吃肉|吃荤|开荤|清真|忌口"),
    "phone": (
        r"phone|mobile|my (?:new )?(?:cell|number)|reach me",
        "(?:[我你您]的?|新|联系|换了?|把)(?:手机|电话|号码)|手机号|(?:电话|号码).{0,2}[改换变]",
    ),
    "email": (r"my (?:\w+ )?e-?mail|your e-?mail|\w+@\w+", "邮箱"),
}
"""Subjects on which two statements may share no word: "I work at Acme" and "I was laid off"."""
_THEME = {name: re.compile(rf"\b(?:{latin})\b|{han}") for name, (latin, han) in _THEMES.items()}
_CHANGE = re.compile(
    r"(?<!won't )(?<!never )"
    r"\b(?:no longer|any ?more|no more|stopped|quit|left|lost|sold|(?:gave|broke|split) up|died|dead|ended"
    r"|(?:passed|gave|ran) away|moved|switched|changed (?:my|to|jobs)|former|used to|laid off|fired|divorced"
    r"|dropped out|called off|funeral|turn(?:s|ed) out|(?:is|are|was|were|'s|'re) (?:off|over|gone)"
    r"|for good|s?he passed|put (?:\w+ )?to sleep)\b"
    "|[换搬戒死卖丢辞离分走拆停退][掉成到去家职婚]?[了的]|不.{1,2}了|去世|过世|分手|裁员|不再|取消了|误诊"
    "|毕业了"
)
_SIGN_OF_CHANGE = re.compile(
    r"\b(?:now|again|actually|instead|stop|switch|change|update|back to|is out|broke|from here on"
    r"|\w{2,}[^e\W]ed|went|got|gave|ran|fell|took|became|began|bought|found|put)\b"
    r"|(?:\bnot|n't|\bnever) (?!sure|know|wait|believe|only)"
    "|不(?![错过知了太小少])|没(?!错)|现在|还是|[改换搬]|(?<![为除])了(?!解)"
)
"""A negation, a past tense, or the 了 of a new state. Only in a short sentence is that a sign."""
_COMMENT = re.compile(r"\W*(?:\w+, )?(?:(?:but|and|so) )?(?:it|that|this|those|these|they|their)\b")
"""It opens with a pronoun for what went before, on which it comments."""
_POINTS_BACK = re.compile(r"\b(?:it|them|this|that)\W*$")
_FEW = 3
_BRIEF = 7
"""Terms of a short sentence."""


class Subject(NamedTuple):
    terms: set[str]
    names: set[str]
    """Those of the terms that are capitalized."""
    head: str
    """The first term, which is what most sentences are about."""
    themes: set[str]
    topics: set[str]
    """The themes, and what else it speaks of that has several names."""
    change: bool
    """It tells that something is no longer as it was."""

    def is_taken_up_by(self, later: "Subject") -> bool:
        """Whether it has half of this one's words. Fewer will do if it is brief, or tells of a change."""
        shared, brief = self.terms & later.terms, len(later.terms) <= _FEW + 1
        if later.change and self.topics & later.topics and len(later.terms) <= _BRIEF + 2:
            return True
        if brief and self.themes & later.topics:
            return True
        if not shared:
            return False
        if (shared & self.names or later.head in shared) and (later.change or brief):
            return True
        if later.change and len(self.terms) <= _FEW:
            return True
        if later.change:
            return len(shared) * 2 >= min(len(self.terms), len(later.terms))
        return len(shared) * 2 >= len(self.terms)


def subject_of(text: str) -> Subject:
    text = _ADDRESSING.sub("", text)
    plain = comparable(text)
    terms, themes = list(_terms(plain)), _themes(plain)
    names = terms_in(" ".join(_NAME.findall(text)))
    head = terms[0] if terms else ""
    return Subject(set(terms), names, head, themes, themes | topics_in(plain), _is_change(plain, len(terms)))


def themes_in(text: str) -> set[str]:
    return _themes(comparable(text))


def says_changed(text: str) -> bool:
    """Whether it says outright that something has ended or changed."""
    return bool(_CHANGE.search(comparable(text)))


def is_news(text: str) -> bool:
    return len(terms_in(text)) <= _BRIEF and says_changed(text)


def is_comment(text: str) -> bool:
    """Whether it only makes sense beside another sentence, like "It was so worth it"."""
    plain = comparable(text)
    return bool(_COMMENT.match(plain) or (len(terms_in(text)) <= 2 and _POINTS_BACK.search(plain)))


def is_of_life(text: str) -> bool:
    """Whether it names something that people have in their lives: kin, a pet, a home, a job."""
    plain = comparable(text)
    return bool(_themes(plain) or topics_in(plain) - OF_REPLIES)


def tells_of_change(text: str) -> bool:
    return _is_change(comparable(text), len(terms_in(text)))


def terms_in(text: str) -> set[str]:
    """Telling words, and pairs of Chinese characters. Five letters stand in for a stem."""
    return set(_terms(comparable(_ADDRESSING.sub("", text))))


def _themes(plain: str) -> set[str]:
    return {name for name, pattern in _THEME.items() if pattern.search(plain)}


def _is_change(plain: str, terms: int) -> bool:
    return bool(
        _CHANGE.search(plain)
        or (terms <= _BRIEF and not _COMMENT.match(plain) and _SIGN_OF_CHANGE.search(plain))
    )


def _terms(plain: str) -> Iterator[str]:
    for han, word, ending in _TERM.findall(_EMPTY_HAN.sub(" ", plain)):
        if han:
            yield from (han[start : start + 2] for start in range(max(len(han) - 1, 1)))
        elif len(word) > 1 and word not in _EMPTY and ending != "t":
            yield word.removesuffix("s")[:5] if word.isalpha() else word


def sequels(notes: Sequence[Note]) -> dict[str, list[Note]]:
    """By the id of a statement: the later ones, by its speaker and on its subject, that it needs beside it.

    Of a subject that keeps coming up, those are the newest, and all that tell of a change.
    """
    picked = [note for note in notes if note.section == "goals" and note.origin in ("extractive", "fallback")]
    statements = sorted(picked, key=Note.order)[::-1]
    subjects: list[Subject] = []
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    found = {}
    for index, note in enumerate(statements):
        speaker, words = speaker_and_words(note.text)
        subject = subject_of(words)
        keys = [(speaker, key) for key in (*subject.terms, *subject.topics)]
        near = sorted({later for key in keys for later in holders[key]})
        same = [n for n in near if subject.themes & subjects[n].themes or subject.is_taken_up_by(subjects[n])]
        needed = (
            same if len(same) <= _FEW else [each for each in same if each == same[0] or subjects[each].change]
        )
        if needed:
            found[note.id] = [statements[later] for later in needed]
        subjects.append(subject)
        for key in keys:
            holders[key].append(index)
    return found


def from_elsewhere(record: Record, is_own: Callable[[str], bool]) -> list[Note]:
    """What a session shows of its owner's record: all that it didn't say alone, and the sequels of that.

    `is_own` tells by a session's id whether it is this one, or one that this was forked from.
    """
    notes = (*record.notes, *record.current_account)
    shown = {
        note.id
        for note in notes
        if not (note.sources and all(is_own(each.session_id) for each in note.sources))
    }
    later = sequels(record.notes) if any(note.id not in shown for note in record.notes) else {}
    for note in sorted(record.notes, key=Note.order):
        shown.update(sequel.id for sequel in later.get(note.id, ()) if note.id in shown)
    return [note for note in notes if note.id in shown]
