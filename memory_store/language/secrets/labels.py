"""Secrets that a label announces, as in "my password is ...", or that a question asks for."""

import re
from collections.abc import Iterator
from functools import cache

from memory_store.language.secrets.numbers import OTHER_LABEL
from memory_store.text import HAN

_Span = tuple[int, int]
_FLAGS = re.IGNORECASE | re.ASCII

_LABELS = {
    "password": r"pass(?:[ _-]?(?:word|code|phrase)|wd)|pwd?|密[码碼]|口令|パスワード|비밀번호"
    r"|(?u:[a-z]{0,20}(?:passwort|kennwort|wachtwoord)|contrase[ñn]a|mot de passe|mdp|senha"
    r"|(?:(?<=mi )|(?<=[ts]u )|(?<=la ))clave"
    r"|palavra.passe|parola d.(?:ordine|accesso)|парол[ья]|hasło|şifre(?:m|si|niz)?|kata sandi|mật khẩu"
    r"|كلمة (?:المرور|السر)|पासवर्ड|পাসওয়ার্ড|پاس ورڈ)",
    "phrase": r"(?:seed|recovery|mnemonic)[ _-]phrase|助[记記][词詞]",
    "code": r"pin(?:[ _-](?:code|number))?|cv[vc]2?|otp"
    r"|(?:security|verification|one.time|2fa|door|alarm)[ _-]code"
    r"|(?:pin|cvv|安全|验证|驗證)[码碼]|背面[后後]?三位数?|暗証番号",
    "key": r"(?:api|access|secret|private|licen[cs]e|signing|encryption|account)[ _-]?key|secret|token"
    r"|key(?= is [\w-]{20})|(?<=my )pass(?= is)|密[钥鑰]|[秘私][钥鑰]|令牌",
    "id": r"(?:ssn|social[ _]security|social[ _]insurance|national[ _-]?(?:id|insurance|identity)|passport"
    r"|(?:id|identity)[ _]?card|driver['’]?s?[ _]licen[cs]e|tax[ _]?id|aadhaar|nric|hkid|cpf|dni|itin|nino"
    r"|pas+aporte|passeport|passaporto|reisepass|(?:personal)?ausweis|steuer.?id|s[ée]curit[ée] sociale"
    r"|(?:ni|nhs|sin|medicare)(?= number))"
    r"(?:[ _]?(?:number|nummer|num|no\.?|#))?"
    r"|(?:身[份分][证證]|居留[证證]|[证證]件|[护護]照|社保卡?)(?:字?[号號][码碼]?)?|マイナンバー",
}
_ANY_LABEL = "|".join(f"(?P<{kind}>{words})" for kind, words in _LABELS.items())
_LABEL = re.compile(
    r"(?! )(?:(?<![a-z])|(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])|(?<=PG)))"
    rf"(?:{_ANY_LABEL})(?:(?![a-z_])|(?<=[{HAN}]))",
    _FLAGS,
)
_PAGING = re.compile(r"(?:page|next|continuation|cursor|sync|[eb]os|pad)[ _-]?$", _FLAGS)
_LETTER = "[A-Za-zÀ-ÖØ-öø-ɏ]"
_ROMANCE_IS = "(?:[éè]|es|est|c['’]est)"
_FOREIGN_IS = re.compile(rf" (?:{_ROMANCE_IS}|ist|lautet)\b", re.IGNORECASE)
_LINK = re.compile(
    r"(?:(?: (?:for|to|on|of|at|from|I use|I set|d[aeiou][a-z]{0,3}|d(?:ell)?['’]\S{1,30}"
    r"|para|per|pour|für|vo[mn]|zu[mr])"
    r"(?: [^\s,;:=]{1,40}){0,5}?| \([^()\n]{1,30}\))??"
    rf"(?:, [a-z' ]{{1,40}},|(?:,| {_LETTER}{{1,20}})(?= {_ROMANCE_IS} ))??"  # an adjective follows its noun
    rf"(?P<verb>(?:,? it)?(?:['’]s| (?:is|was|(?:should|will|would) be|{_ROMANCE_IS}|ist|lautet))"
    r"(?: (?:now|still|just|actually))?(?: (?:set|changed|reset) to)?| (?:to|as|from))"
    rf"(?!{_LETTER})[:：,]?"
    rf"|(?:(?![号號单單名话話箱])[{HAN}，, ]){{0,6}}?(?P<han>[是为為成叫は은는])了?[:：]?"
    rf"(?:我[{HAN}]{{1,6}}(?=[A-Za-z\d]))?"
    r"|\\?[\"'*\]]{0,2} {0,3}(?P<sign>=>|[:：=]|[-–—](?= ))(?!=)\*{0,2})?\s{0,4}",
    _FLAGS,
)
_TOKEN = rf"[^\s\"`，。；、！？（）“”「」\u3040-\u30ff{HAN}]"
_VALUE = re.compile(
    rf"\\?[\"'`“‘「](?P<quoted>[^\s\"'`”’」,:][^\n\"'`”’」]{{0,200}}?)\\?[\"'`”’」]|{_TOKEN}{{1,200}}"
)
_REST_OF_VALUE = re.compile(f"{_TOKEN}*")
_NUMBER = re.compile(
    r"(?!\d{4}-\d\d-\d\d(?!\d))[A-Z]{0,5} ?\d(?:[ .-]?\d){2,19}(?: ?[A-Z]\b|[A-Za-z\d]{0,6})(?:\([\dA]\))?"
)
_DIGITS = re.compile(r"(?:\d(?:[ -]\d){3,7}|\d{3}[ -]\d{3}|\d{3,8})(?![\dA-Za-z]|[-/]\d)")
_NEW_ONE = re.compile(rf" to ({_TOKEN}{{4,200}})")
_IS_MY = re.compile(
    r"(?:(?:is|as) (?:my|the|our) (?:[\w-]+ )?|就?是我的?\S{0,4}"
    rf"|(?<= )(?:{_ROMANCE_IS}|ist|als|com[eo]|comme) (?:\w{{1,6}} ){{0,2}})$"
)
_BACKWARDS = re.compile(rf"({_TOKEN}{{4,100}})\"? ?{_IS_MY.pattern}")
_MIXED = re.compile(
    r"(?<![^\s\"'`(:=“‘«\u2e80-\uffff])(?=[^\s]{0,40}\d)"
    r"[0-9A-Za-zÀ-ɏ_!@#$%^&*?+-]{7,40}+(?![!-~]\w)"
)
"""A word with a digit, which is no part of an address, a URL or a path."""
_STRONG = re.compile(r"(?=.*\d)(?=.*[A-Za-z].*[A-Za-z]).+[!#$%^&*@]")
"""Letters, digits and a sign: a password on either side of its label."""
_WORD_AND_DIGITS = re.compile(r"(?=.*[a-z])(?=.*\d.*\d)(?=(?:.*?[^\W\d_]){4})[^\W_]+[?]?$")
"""Such as Sommer2024: a password only after its label, in the same sentence."""
_NAMES_A_THING = re.compile(r"\b(?:for|on|of|at|in|with|from) (?:my|the|your|our) $", _FLAGS)
"""What follows is a thing, as in "the password on my iPhone15"."""
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？]|\n\n")
_NEAR = 80
_ENGLISH_PASSWORD = re.compile(r"pass(?!wort)|pw", _FLAGS)
_YEAR = re.compile(r"(?:19|20)\d\d\b")
_CODE = re.compile(
    r"[A-Za-z_.][\w.]*+(?:\(|\[(?:['\w]|$))|[a-z_]+(?:\.[a-zA-Z_]+)+$|\$[{(]|\$[A-Z_]+$|[<{\[]|%[s(]|[*x.•]+$|https?:"
    r"|[A-Z]+(?:_[A-Z]+)+$|(?i:your|[a-z_-]*(?:password|secret|token|key)[a-z_-]*$)|\d{1,3}(?:[-+]|$)"
)
_WORDS = re.compile(rf"{_LETTER}++(?: {_LETTER}++){{0,23}}(?=[^'’ -]| ?$| (?!{_LETTER}|\d))")
_WORD = re.compile(rf"({_LETTER}{{1,20}}) ")
_JOINING = re.compile(r" (?:and|but|so|if|please|thanks|btw)\b.*", _FLAGS)
_PLAIN = re.compile(
    r"(?:an?|the|my|your|his|her|our|their|its?|i|you|we|this|that|these|what|which|how|why|when|where|is|are"
    r"|be|not?|yes|yeah|yep|nope|sure|sorry|thanks|please|hello|too|very|so|to|in|on|at|of|for|from|with|by|as"
    r"|or|and|can|will|do|all|one|only|also|still|again|now|here|there|never|always|just|about|some\w*|any\w*"
    r"|wait|cancel|skip|later|same|forgot|log|login|reset|change|work|use|access|\w{2,}(?:ed|ing|ly))",
    _FLAGS,
)
_STATE = re.compile(
    r"(?:(?:in)?(?:correct|valid|secure|active)|wrong|right|weak|strong|long|short|empty|blank|fine|ok|okay|good"
    r"|bad|safe|unsafe|old|new|lost|gone|stolen|broken|forgotten|hidden|unknown|known|set|sent|shown|simple|easy"
    r"|hard|complex|unique|secret|private|optional|mandatory|necessary|different|important|sensitive|ready|due"
    r"|null|none|true|false|str|string|text|varchar|bytes|undefined|await|default|random|\w+(?:[ai]ble|less|er))",
    _FLAGS,
)
_HAN_VALUE = re.compile(
    rf"(?![{HAN}]{{0,12}}[不没沒错錯对對什啥多哪吗嗎呢了的空忘样樣必我你您])"
    rf"[{HAN}]{{4,12}}(?![{HAN}])"
)

_ASKING = re.compile(
    r"(?:\bwhat(?:['’]s| is| was)?|\b(?:provide|enter|type|tell|give|send|share|confirm|verify|need|have"
    r"|choose|read)\b(?: \w+){0,5}?|^\W*(?:and)?) ?(?:(?:your|the|a) )?(?:[\w'-]+ ){0,3}$"
    r"|(?:提供|[输輸]入|告[诉訴知]|[请請][问問]|[确確][认認]|[设設]置|[发發报報说說]一下|[你您]的).{0,15}$|^$",
    _FLAGS,
)
_NOT_ASKING = re.compile(
    r"\b(?:never|not|did|forgot\w*|reset\w*|tried)\b|n['’]t\b|不要|勿|忘|是否|已", _FLAGS
)
_LONGEST_ANSWER = 300


def labelled_in(text: str) -> Iterator[_Span]:
    done = 0
    for label in _LABEL.finditer(text):
        kind, before = label.lastgroup or "", text[max(label.start() - 60, 0) : label.start()]
        link = _LINK.match(text, label.end())
        if label.start() < done or not link or _PAGING.search(before[-15:]):
            continue
        if not link[0] and label[0].isascii() and re.search("[A-Za-z0-9+/]$", before):
            continue  # letters amid encoded data
        if kind == "password":
            yield from _near_password(text, label)
        verb = (link["verb"] or "").strip().lower()
        stated = bool(link.lastgroup) and verb not in ("as", "from")
        if verb == "to":  # "changed my password to ...", but not "a password to continue"
            stated = bool(re.search(r"(?i)\b(?:chang|set|reset|updat)\w* (?:\w+ ){1,2}$", before))
        start = link.end()
        if _FOREIGN_IS.search(link[0]) or (label["password"] and not _ENGLISH_PASSWORD.match(label[0])):
            start = _after_stop_words(text, start)
        if start == link.end():
            spans = list(_value(text, start, kind, stated=stated))
        else:  # "est le 4821", but neither "es muy débil" nor "seit 2024"
            is_year = not stated and _YEAR.match(text, start)
            spans = [] if is_year else list(_value(text, start, kind, stated=False))
        for start, end in spans:
            rest = _REST_OF_VALUE.match(text, end) if end - start > 190 else None
            done = rest.end() if rest else end
            yield start, done
        if spans and (new := _NEW_ONE.match(text, spans[0][1])):
            yield from _value(text, new.start(1), kind, stated=False)
        if _IS_MY.search(before[-30:]) and (found := _BACKWARDS.search(before)):
            yield from _value(text, label.start() - len(before) + found.start(), kind, stated=False)


def is_secret_field(key: str, value: str) -> bool:
    """Whether the key of a JSON object says that its whole value is a secret."""
    label = _LABEL.search(key)
    if not (value and label and label.end() == len(key)) or _PAGING.search(key[: label.start()]):
        return False
    return label.lastgroup == "password" or any(_value(value, 0, label.lastgroup or "", stated=True))


def asked_for_in(text: str, question: str) -> Iterator[_Span]:
    """The secret that the question asked for, which has no label of its own in the answer."""
    if len(text) > _LONGEST_ANSWER:
        return
    question, shaped = question[-600:], []
    if any(label.lastgroup == "password" for label in _LABEL.finditer(question)):
        # In any language, a word of this shape in a reply to talk of a password is one.
        words = (found for found in _MIXED.finditer(text) if not OTHER_LABEL.search(text[: found.start()]))
        shaped = [w.span() for w in words if _STRONG.match(w[0]) or _WORD_AND_DIGITS.match(w[0])]
        yield from shaped
    for kind in _asked_for(question):
        lead = re.match(r"(?i)\s*(?:(?:sure|ok|okay|yes|好的?)\W+)?(?:it['’]?s |it is |就?是)?", text)
        yield from _value(text, lead.end() if lead else 0, kind, stated=not shaped)
        for word in re.finditer(rf"(?<!{_TOKEN}){_TOKEN}", text):
            if not OTHER_LABEL.search(text[: word.start()]):
                yield from _value(text, word.start(), kind, stated=False)


def _asked_for(question: str) -> Iterator[str]:
    for sentence in re.findall(r"[^\n.!?。！？]+[.!?。！？]?", question):
        asks = re.search(r"(?i)[?？:：]|please|need|[请請]|麻[烦煩]", sentence)
        for label in _LABEL.finditer(sentence) if asks else ():
            before, after = sentence[: label.start()], sentence[label.end() :]
            about = re.match(
                r"(?i) ?(?:reset|problem|issue|error|manager|has|was|is|重置|[问問][题題]|已)", after
            )
            if not about and _ASKING.search(before) and not _NOT_ASKING.search(before):
                yield label.lastgroup or ""


def _after_stop_words(text: str, start: int) -> int:
    """Pass over up to two articles, prepositions or adverbs. `_PLAIN` knows only the English ones."""
    for _ in range(2):
        if (word := _WORD.match(text, start)) and word[1].lower() in _stop_words():
            start = word.end()
    return start


@cache
def _stop_words() -> set[str]:
    """Only short ones: the published lists also have nouns, such as "trabajo", which may be a password."""
    import stopwordsiso  # most programs never need its tables

    return {word for word in stopwordsiso.stopwords(["de", "es", "fr", "it", "pt"]) if len(word) <= 4}


def _near_password(text: str, label: re.Match[str]) -> Iterator[_Span]:
    """What has the shape of a password beside the word for one. This needs no grammar of any language."""
    start, end = max(label.start() - _NEAR, 0), label.end() + _NEAR
    sentence_end = _SENTENCE_END.search(text, label.end(), end)
    for found in _MIXED.finditer(text, start, end + 40):
        word = found[0]
        before = text[max(found.start() - 40, 0) : found.start()]
        if found.start() >= end or OTHER_LABEL.search(before):
            continue
        follows = label.end() <= found.start() < (sentence_end.start() if sentence_end else end)
        if _STRONG.match(word) or (
            follows and _WORD_AND_DIGITS.match(word) and not _NAMES_A_THING.search(before)
        ):
            yield found.span()


def _value(text: str, start: int, kind: str, *, stated: bool) -> Iterator[_Span]:
    """The secret of this kind that begins here. Where it is `stated` to be one, plain words count too."""
    found = _VALUE.match(text, start)
    if found and found["quoted"]:
        start, value = found.start("quoted"), found["quoted"]
    else:
        value = re.split(r"[&;,](?=\w+=)", found[0])[0].rstrip(".,;:?)'}\\") if found else ""
    mixed = bool(re.search(r"\d|[a-z][A-Z]|[^\W_][!@#$%^&*+=~_]+[^\W_]|[@#$%^&]", value))
    if kind in ("code", "id"):
        number = (_DIGITS if kind == "code" else _NUMBER).match(text, start)
        least = 6 if kind == "id" else 3 if stated or "cv" in text[max(start - 6, 0) : start].lower() else 4
        if number and sum(map(str.isdigit, number[0])) >= least:
            yield number.span()
    elif _CODE.match(value) or re.fullmatch(r"[\w.+-]+@[\w-]+\.[a-z.]+|\d{4}-\d\d-\d\d", value):
        return
    elif kind == "key":
        if len(value) >= (8 if stated else 16) and re.search(r"\d|(?:[a-z][A-Z].*){3}", value[:60]):
            yield start, start + len(value)
    elif found and found["quoted"] and stated:
        yield start, start + len(value)
    elif mixed and len(value) >= 4 and (stated or re.search(r"\d", value)):
        spaced = _NUMBER.match(text, start) if value.isdigit() else None
        yield spaced.span() if spaced else (start, start + len(value))
    elif stated:
        yield from _words(text, start, value, kind)


def _words(text: str, start: int, value: str, kind: str) -> Iterator[_Span]:
    """A password of plain words, as against words about a password: "is sunshine", but not "is too short"."""
    if other := _HAN_VALUE.match(text, start) or _DIGITS.match(text, start):
        yield other.span()
    elif re.fullmatch(r"[a-z]+(?:-[a-z]+){2,}", value):
        yield start, start + len(value)
    elif found := _WORDS.match(_JOINING.sub("", text[start : start + 300])):
        words = found[0].split()
        about = any(map(_PLAIN.fullmatch, words)) or (len(words) < 4 and any(map(_STATE.fullmatch, words)))
        if len(words) >= 12 if kind == "phrase" else len(found[0]) >= 4 and len(words) <= 6 and not about:
            yield start, start + found.end()
