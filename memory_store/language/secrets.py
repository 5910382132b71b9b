"""Taking secrets out of text. Every pattern is bounded or possessive, so the time is linear in the text."""

import json
import re
from collections.abc import Iterator

from memory_store.text import HAN

REDACTED = "[redacted]"
_Span = tuple[int, int]
_FLAGS = re.IGNORECASE | re.ASCII

# Secrets that their form gives away. Where a pattern has a group, that is the secret.
_FORMS = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version): [\w,. -]++))*+"
    r"(?:(?:[\sA-Za-z0-9+/=]|\\[nr]){0,40}+-----END [A-Z ]{1,50}-----)?"
    r"|(?<![\w-])(?:"
    r"(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|xai-|pplx-|whsec_|shpat_"
    r"|GOCSPX-|pypi-|dop_v1_)(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}+"
    r"|(?:hf|npm|gsk|r8)_[A-Za-z0-9]{30,}+|A[KS]IA[A-Z0-9]{16}\b|(?:LTAI|AKID)[A-Za-z0-9]{12,}+"
    r"|AIza[\w-]{30,}+|(?:ya29|SG)\.[\w.-]{30,}+|\d{8,10}:AA[\w-]{30,}+|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"
    r"|(?:[Bb]earer|(?i:authorization)\W{1,4}(?:Basic|Token)) (?=[\w.~+/=-]{0,40}[\d=])([\w.~+/=-]{12,}+))"
    r"|://[^\s/:@\"]{0,100}+:(?![$<{])([^\s/\"]{1,200})@(?=[\w\[])"
    r"|(?<=[?&])(?i:key|sig|signature|x-amz-signature|auth)=([\w.%~+/-]{16,}+)"
    r"|(?i:log ?in|sign ?in|credentials)(?: with| as| is| are|:) [\w.@-]{1,60}+ ?/ ?(?=\S{0,40}\d)(\S{6,100})"
    r"|hooks\.slack\.com/services/([\w/]{20,}+)|curl [^\n]{0,200}?(?:-u|--user) ['\"]?[\w.@-]++:([^\s'\"]++)",
    re.ASCII,
)

# Secrets that a label announces.
_LABELS = {
    "password": r"pass(?:[ _-]?(?:word|code|phrase)|wd|wort)|pwd?|senha|contraseña|mot de passe"
    r"|密[码碼]|口令|パスワード|비밀번호",
    "phrase": r"(?:seed|recovery|mnemonic)[ _-]phrase|助[记記][词詞]",
    "code": r"pin(?:[ _-](?:code|number))?|cv[vc]2?|otp"
    r"|(?:security|verification|one.time|2fa|door|alarm)[ _-]code"
    r"|(?:pin|cvv|安全|验证|驗證)[码碼]|背面[后後]?三位数?|暗証番号",
    "key": r"(?:api|access|secret|private|licen[cs]e|signing|encryption|account)[ _-]?key|secret|token"
    r"|key(?= is [\w-]{20})|(?<=my )pass(?= is)|密[钥鑰]|[秘私][钥鑰]|令牌",
    "id": r"(?:ssn|social[ _]security|social[ _]insurance|national[ _-]?(?:id|insurance|identity)|passport"
    r"|(?:id|identity)[ _]?card|driver['’]?s?[ _]licen[cs]e|tax[ _]?id|aadhaar|nric|hkid|cpf|dni|itin|nino"
    r"|(?:ni|nhs|sin|medicare)(?= number))"
    r"(?:[ _]?(?:number|num|no\.?|#))?"
    r"|(?:身[份分][证證]|居留[证證]|[证證]件|[护護]照|社保卡?)(?:字?[号號][码碼]?)?|マイナンバー",
}
_ANY_LABEL = "|".join(f"(?P<{kind}>{words})" for kind, words in _LABELS.items())
_LABEL = re.compile(
    r"(?! )(?:(?<![a-z])|(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])|(?<=PG)))"
    rf"(?:{_ANY_LABEL})(?:(?![a-z_])|(?<=[{HAN}]))",
    _FLAGS,
)
_PAGING = re.compile(r"(?:page|next|continuation|cursor|sync|[eb]os|pad)[ _-]?$", _FLAGS)
_LINK = re.compile(
    r"(?:(?: (?:for|to|on|of|at|from|I use|I set)(?: [^\s,;:=]{1,40}){1,5}?| \([^()\n]{1,30}\))??"
    r"(?:, [a-z' ]{1,40},)??"
    r"(?P<verb>(?:,? it)?(?:['’]s| (?:is|was|(?:should|will|would) be|é|es|est|ist))"
    r"(?: (?:now|still|just|actually))?(?: (?:set|changed|reset) to)?| (?:to|as|from))(?![a-z])[:：,]?"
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
_BACKWARDS = re.compile(
    rf"({_TOKEN}{{4,100}})\"? ?(?:(?:is|as) (?:my|the|our) (?:[\w-]+ )?|就?是我的?\S{{0,4}})$"
)
_STRONG = re.compile(
    r"(?<![!-~])(?=[!-~]{0,40}[A-Za-z])(?=[!-~]{0,40}\d)(?=[!-~]{1,40}[!#$%^&*])[\w!#$%^&*]{7,40}+(?![!-~]\w)",
    re.ASCII,
)
"""Letters, digits and a sign. Near the word "password", that is one, however the sentence goes."""
_NEAR = 80
_CODE = re.compile(
    r"[A-Za-z_.][\w.]*+(?:\(|\[(?:['\w]|$))|[a-z_]+(?:\.[a-zA-Z_]+)+$|\$[{(]|\$[A-Z_]+$|[<{\[]|%[s(]|[*x.•]+$|https?:"
    r"|[A-Z]+(?:_[A-Z]+)+$|(?i:your|[a-z_-]*(?:password|secret|token|key)[a-z_-]*$)|\d{1,3}(?:[-+]|$)"
)
_WORDS = re.compile(r"[A-Za-z]+(?: [A-Za-z]+){0,23}(?=[^A-Za-z'’ -]| ?$| [^A-Za-z\d])")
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

# Secrets that a check digit gives away.
_GROUPS = re.compile(r"\d++(?:(?:[^\S\n]{1,3}|\s?[-–—‑－.,，/_·*\n\u200b] ?)\d++)*+[Xx]?")
_GROUPINGS = ((4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (6, 8, 4), (3, 2, 4))
_ISSUED = re.compile(r"4\d{12}|[46]\d{18}|(?:[45]\d|2[2-7]|35)\d{14}|6\d{15,17}|3[47]\d{13}|3[0689]\d{12}")
_CHINESE_ID = re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dX]")
_SSN = re.compile(r"(?!000|666|9)\d{3}-(?!00)\d\d-\d{4}")
_CARD_LABEL = re.compile(
    r"(?:(?<![a-z])(?:card|visa|mastercard|amex|cc)(?:[ _]?(?:number|num|no))?|卡[号號]?[码碼]?)"
    r"(?:\W| is|[是为為]){0,5}$",
    _FLAGS,
)
_OTHER_LABEL = re.compile(
    r"(?:(?:order|tracking|invoice|booking|reservation|ticket|transaction|serial|imei|phone|ref(?:erence)?|part"
    r"|sku|parcel|case|(?:user|item|product|message).?id)(?:[ _]?(?:number|no|id|code))?"
    r"|[订訂运運][单單]|[单單编編水易][号號]|[电電][话話]|手[机機])"
    r"(?: is|[号號码碼是为為]|[^\w\u3400-\u9fff]){0,5}$"
    r"|(?:[a-z][-_]?|[+#]|\d\.)$",
    _FLAGS,
)
_REST_OF_CARD = re.compile(
    r"[ ,|/，]{1,3}(?:(?:exp\w{0,7}\.?:? )?\d\d ?[/|-] ?\d{2,4}[ ,|/，]{1,3})?"
    r"(\d{3,4})(?![\w/:-]|\.\d| [a-z])",
    _FLAGS,
)

_JSON_PART = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|-?\d[\d.eE+-]*+', re.DOTALL)
_DEEPEST = 4
"""Levels of JSON inside JSON strings."""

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


def redact_secrets(text: str) -> str:
    """The text with `[redacted]` for each card number, password, key and national id. JSON stays valid."""
    return _redact(text, "", _DEEPEST)


def redact_answer(text: str, question: str) -> str:
    """A reply without the secret that the question asked for, which has no label of its own."""
    if len(text) > _LONGEST_ANSWER:
        return text
    spans: list[_Span] = []
    for kind in _asked_for(question[-600:]):
        lead = re.match(r"(?i)\s*(?:(?:sure|ok|okay|yes|好的?)\W+)?(?:it['’]?s |it is |就?是)?", text)
        spans += _value(text, lead.end() if lead else 0, kind, stated=True)
        for word in re.finditer(rf"(?<!{_TOKEN}){_TOKEN}", text):
            if not _OTHER_LABEL.search(text[: word.start()]):
                spans += _value(text, word.start(), kind, stated=False)
    return _without(text, spans)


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


def _redact(text: str, key: str, depth: int) -> str:
    """`key` is the name that the text has in a JSON object."""
    if depth and _is_json(text):
        return _redact_json(text, depth - 1)
    label = _LABEL.search(key)
    if label and label.end() == len(key) and not _PAGING.search(key[: label.start()]):
        kind = label.lastgroup or ""
        if text and (kind == "password" or any(_value(text, 0, kind, stated=True))):
            return REDACTED
    forms = (found.span(found.lastindex or 0) for found in _FORMS.finditer(text))
    return _without(text, [*forms, *_labelled(text), *_numbers(text, key and f"{key}: ")])


def _is_json(text: str) -> bool:
    try:
        return text.lstrip()[:1] in ("{", "[", '"') and bool(json.loads(text, parse_int=str, strict=False))
    except (ValueError, RecursionError):
        return False


def _redact_json(text: str, depth: int) -> str:
    """Only the strings and numbers that hold a secret are written anew."""
    key, key_end = "", -1

    def part(found: re.Match[str]) -> str:
        nonlocal key, key_end
        value = json.loads(found[1], strict=False) if found[1] else found[0]
        own = key if not found[2] and 0 <= found.start() - key_end < 20 else ""
        if own and text[key_end : found.start()].strip(" \t\r\n["):
            own = ""
        if found[2]:
            key, key_end = value[-60:], found.end()
        clean = _redact(value, own, depth)
        if clean == value:
            return found[0]
        return json.dumps(clean, ensure_ascii=found[0].isascii()) + (found[2] or "")

    return _JSON_PART.sub(part, text)


def _without(text: str, spans: list[_Span]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _labelled(text: str) -> Iterator[_Span]:
    done = 0
    for label in _LABEL.finditer(text):
        kind, before = label.lastgroup or "", text[max(label.start() - 60, 0) : label.start()]
        link = _LINK.match(text, label.end())
        if label.start() < done or not link or _PAGING.search(before[-15:]):
            continue
        if kind == "password" and re.search(r"(?i)(?:\b(?:my|our) |我)[^.。\n]{0,20}$", before):
            near = _STRONG.finditer(text, max(label.start() - _NEAR, 0), label.end() + _NEAR)
            yield from (found.span() for found in near if found.end() < label.end() + _NEAR)
        if not link[0] and label[0].isascii() and re.search("[A-Za-z0-9+/]$", before):
            continue  # letters amid encoded data
        verb = (link["verb"] or "").strip().lower()
        stated = bool(link.lastgroup) and verb not in ("as", "from")
        if verb == "to":  # "changed my password to ...", but not "a password to continue"
            stated = bool(re.search(r"(?i)\b(?:chang|set|reset|updat)\w* (?:\w+ ){1,2}$", before))
        spans = list(_value(text, link.end(), kind, stated=stated))
        for start, end in spans:
            rest = _REST_OF_VALUE.match(text, end) if end - start > 190 else None
            done = rest.end() if rest else end
            yield start, done
        if spans and (new := _NEW_ONE.match(text, spans[0][1])):
            yield from _value(text, new.start(1), kind, stated=False)
        if re.search("is |as |是我", before[-30:]) and (found := _BACKWARDS.search(before)):
            yield from _value(text, label.start() - len(before) + found.start(), kind, stated=False)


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


def _numbers(text: str, key: str) -> Iterator[_Span]:
    """Card numbers, Chinese ids and social security numbers, alone or among other groups of digits."""
    for run in _GROUPS.finditer(text):
        if len(run[0]) < 11:
            continue
        groups = [(run.start() + g.start(), run.start() + g.end()) for g in re.finditer(r"\d+[Xx]?", run[0])]
        sizes = tuple(end - start for start, end in groups)
        for index, (start, _) in enumerate(groups):
            counts = [len(each) for each in _GROUPINGS if sizes[index : index + len(each)] == each]
            counts += [1] * (13 <= sizes[index] <= 19)
            if not index and 13 <= sum(sizes) <= 19 and not re.search(r"[.,/]", run[0]):
                counts.append(len(groups))
            for end in (groups[index + count - 1][1] for count in counts):
                before = (key + text[max(start - 40, 0) : start])[-40:]
                if _is_secret(text[start:end], before, text[end : end + 2]):
                    yield start, end
                    if rest := _REST_OF_CARD.match(text, end):
                        yield rest.span(1)
                    break


def _is_secret(number: str, before: str, after: str) -> bool:
    digits = "".join(str(int(c)) if c.isdecimal() else c.upper() for c in number if c.isalnum())
    if re.match(r"[-_]?[A-Za-z]", after) and not re.match(r"(?i)cv|ex", after):
        return False
    if len(digits) >= 13 and _CARD_LABEL.search(before) and (len(digits) in (15, 16, 19) or _luhn(digits)):
        return True  # also with a typing mistake
    if _SSN.fullmatch(number):
        checked = not re.search(r"\d-$", before) and not re.match(r"-\d", after)
    elif _CHINESE_ID.fullmatch(digits):
        checked = sum((10 if c == "X" else int(c)) << n for n, c in enumerate(reversed(digits))) % 11 == 1
    else:
        checked = bool(_ISSUED.fullmatch(digits)) and _luhn(digits)
    return checked and not _OTHER_LABEL.search(before)


def _luhn(digits: str) -> bool:
    doubled = (int(digit) << (place % 2) for place, digit in enumerate(reversed(digits)))
    return digits.isdigit() and sum(value // 10 + value % 10 for value in doubled) % 10 == 0
