"""Card numbers and national ids, which a check digit gives away."""

import re
from collections.abc import Iterator

from stdnum import luhn
from stdnum.br import cpf
from stdnum.iso7064 import mod_11_2
from stdnum.it import codicefiscale

_FLAGS = re.IGNORECASE | re.ASCII

_GROUPS = re.compile(r"\d++(?:(?:[^\S\n]{1,3}|\s?[-–—‑－.,，/_·*\n\u200b] ?)\d++)*+[Xx]?")
_GROUPINGS = ((4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (6, 8, 4), (3, 2, 4))
_ISSUED = re.compile(r"4\d{12}|[46]\d{18}|(?:[45]\d|2[2-7]|35)\d{14}|6\d{15,17}|3[47]\d{13}|3[0689]\d{12}")
_CHINESE_ID = re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dX]")
_SSN = re.compile(r"(?!000|666|9)\d{3}-(?!00)\d\d-\d{4}")
_DISTINCTIVE_ID = re.compile(
    r"(?<![\w.-])(?:(?P<brazil>\d{3}\.\d{3}\.\d{3}-\d\d)|(?P<italy>[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]))(?!\w)",
    re.ASCII,
)
"""Ids whose letters or punctuation no order number shares."""
_ID_CHECKS = {"brazil": cpf.is_valid, "italy": codicefiscale.is_valid}
_CARD_WORD = re.compile(
    r"(?:(?<![a-z])(?:card|visa|mastercard|amex|cc)(?:[ _]?(?:number|num|no))?(?![a-z])|卡[号號]?[码碼]?)",
    _FLAGS,
)
_CARD_LABEL = re.compile(_CARD_WORD.pattern + r"(?:\W| is|[是为為]){0,5}$", _FLAGS)
_AS_PRINTED = re.compile(r"\d{4}(?: \d{3,6}){2,4}")
_PART_OF_NAME = re.compile(r"(?:[a-z][-_]?|[+#]|\d\.)$", _FLAGS)
OTHER_LABEL = re.compile(
    r"(?:(?:order|tracking|invoice|booking|reservation|ticket|transaction|serial|imei|phone|ref(?:erence)?|part"
    r"|sku|parcel|case|(?:user|item|product|message).?id)(?:[ _]?(?:number|no|id|code))?"
    r"|[订訂运運][单單]|[单單编編水易][号號]|[电電][话話]|手[机機])"
    r"(?: is|[号號码碼是为為]|[^\w\u3400-\u9fff]){0,5}$"
    f"|{_PART_OF_NAME.pattern}",
    _FLAGS,
)
_REST_OF_CARD = re.compile(
    r"[ ,|/，]{1,3}(?:(?:exp\w{0,7}\.?:? )?\d\d ?[/|-] ?\d{2,4}[ ,|/，]{1,3})?"
    r"(\d{3,4})(?![\w/:-]|\.\d| [a-z])",
    _FLAGS,
)


def numbers_in(text: str, key: str) -> Iterator[tuple[int, int]]:
    """They may stand alone or among other groups of digits. `key` is the text's label in a JSON object."""
    for found in _DISTINCTIVE_ID.finditer(text):
        before = (key + text[max(found.start() - 40, 0) : found.start()])[-40:]
        if _ID_CHECKS[found.lastgroup or ""](found[0]) and not OTHER_LABEL.search(before):
            yield found.span()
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
    labelled = len(digits) >= 13 and _CARD_LABEL.search(before)
    if labelled and (len(digits) in (15, 16, 19) or luhn.is_valid(digits)):
        return True  # also with a typing mistake
    if _SSN.fullmatch(number):
        checked = not re.search(r"\d-$", before) and not re.match(r"-\d", after)
    elif _CHINESE_ID.fullmatch(digits):
        checked = mod_11_2.is_valid(digits)
    else:
        checked = bool(_ISSUED.fullmatch(digits)) and luhn.is_valid(digits)
        # In "the card for my booking is ...", the nearest label is not the number's own.
        if checked and (_AS_PRINTED.fullmatch(number) or _CARD_WORD.search(before)):
            return not _PART_OF_NAME.search(before)
    return checked and not OTHER_LABEL.search(before)
