"""Keys and tokens, which their form gives away."""

import re
import sys
from collections.abc import Iterator

import redact_secret

_NO_LIMITS = redact_secret.WholeInputLimits(max_input_bytes=sys.maxsize, max_findings=sys.maxsize)
_SHORTEST = 8
_BY_LABEL = "generic-token"
"""The library's detector for `password = ...`. It takes placeholders in source code for secrets."""

# What the library's patterns pass over: keys that were pasted in part, the "sk-" that many providers have
# adopted, Chinese clouds' keys, and credentials in URLs and commands. A pattern's group is the secret.
_MORE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version): [\w,. -]++))*+"
    r"(?:(?:[\sA-Za-z0-9+/=]|\\[nr]){0,40}+-----END [A-Z ]{1,50}-----)?"
    r"|(?<![\w-])(?:"
    r"(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|xox[a-z]-|hf_)(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}+"
    r"|A[KS]IA[A-Z0-9]{16}\b|(?:LTAI|AKID)[A-Za-z0-9]{12,}+|ya29\.[\w.-]{30,}+"
    r"|(?:[Bb]earer|(?i:authorization)\W{1,4}(?:Basic|Token)) (?=[\w.~+/=-]{0,40}[\d=])([\w.~+/=-]{12,}+))"
    r"|://[^\s/:@\"]{0,100}+:(?![$<{])([^\s/\"]{1,200})@(?=[\w\[])"
    r"|(?<=[?&])(?i:key|sig|signature|x-amz-signature|auth)=([\w.%~+/-]{16,}+)"
    r"|(?i:log ?in|sign ?in|credentials)(?: with| as| is| are|:) [\w.@-]{1,60}+ ?/ ?(?=\S{0,40}\d)(\S{6,100})"
    r"|hooks\.slack\.com/services/([\w/]{20,}+)|curl [^\n]{0,200}?(?:-u|--user) ['\"]?[\w.@-]++:([^\s'\"]++)",
    re.ASCII,
)


def keys_in(text: str) -> Iterator[tuple[int, int]]:
    if len(text) < _SHORTEST:
        return
    # The library refuses lone surrogates. A question mark for each keeps the positions.
    for finding in redact_secret.scan(text.encode(errors="replace").decode(), limits=_NO_LIMITS):
        if finding.detector != _BY_LABEL:
            yield finding.start, finding.end
    yield from (found.span(found.lastindex or 0) for found in _MORE.finditer(text))
