"""Rationing recall in a chat whose every message is a query, so that the provider's cache still pays.

Recalled text is new in each request, so none of it is cached. With each turn a session earns the uncached
tokens that its target leaves over, and spends them on the messages that ask for something. Each process
keeps its own accounts. It earns and spends on the turns that it sees, so their number doesn't matter.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from memory_store.context.layout import Layout
from memory_store.context.result import Context
from memory_store.formats import USER
from memory_store.text import sentences

if TYPE_CHECKING:
    from memory_store.search.query_text import Query

_FIRST_CREDIT = 1500
"""A session can save up this many tokens, or as many as its prompt has if that is more."""
_FOR_A_QUESTION, _FOR_A_LIKELY_ONE = 200, 100
"""Tokens that these may recall even with no credit. A smaller block would be mostly its fence."""
_SURPLUS = 0.75
"""Other messages may spend only the credit above this share of the most."""
_JUDGED_SENTENCES = 3
_MOST_ACCOUNTS = 20_000


@dataclass(slots=True)
class _Account:
    credit: float = _FIRST_CREDIT
    question: int = 0
    """The seq of the last question. A retry or a tool loop asks it again, and recalls the same for free."""
    limit: int = 0


_accounts: dict[str, _Account] = {}


class Ration:
    """For one request. `reuse` is the share of the prompts' tokens that should be an unchanged prefix."""

    def __init__(self, reuse: float) -> None:
        self._reuse = reuse
        self._owing: _Account | None = None

    def limit(self, query: "Query", layout: Layout) -> int:
        """The most tokens that the query may recall."""
        window, key = layout.window, layout.target.session
        asked = window.kinds.rfind(USER)
        before = window.kinds.rfind(USER, 0, max(asked, 0))
        if not self._reuse or before < 0:  # with one round, nothing of the chat is cached
            return layout.budget
        account = _accounts[key] = _accounts.pop(key, _Account())
        if len(_accounts) > _MOST_ACCOUNTS:
            del _accounts[next(iter(_accounts))]
        if (question := window.seqs[asked]) != account.question:
            most = max(layout.tokens, _FIRST_CREDIT)
            # A round is uncached once when it is new, and about once more as its share of a compaction.
            growth = sum(window.costs[before + 1 : asked + 1])
            # Rounds that are too long for the target still earn a little.
            earned = max((1 - self._reuse) * layout.tokens - 2 * growth, growth / 4)
            account.credit = min(account.credit + earned, most)
            account.question, account.limit = question, _limit(query, account.credit, most)
            self._owing = account
        return account.limit

    def charge(self, context: Context) -> None:
        """The question counts too: it stands after the block, so the next request has it in another place."""
        if self._owing and context._recalled:
            window = context._layout.window
            spent = context._recalled.tokens + window.costs[window.kinds.rfind(USER)]
            self._owing.credit = max(self._owing.credit - spent, 0)


def _limit(query: "Query", credit: float, most: int) -> int:
    match _signs_of_asking(query.whole):
        case 3:
            return int(max(credit / 2, _FOR_A_QUESTION))
        case 2:
            return int(max(credit / 4, _FOR_A_LIKELY_ONE))
    surplus = int(credit - _SURPLUS * most)
    return surplus if surplus >= _FOR_A_LIKELY_ONE else 0


def _signs_of_asking(text: str) -> int:
    """Of three: it has a question mark, one of its sentences is a request, and most of it is."""
    from memory_store.language.scorer import score  # these load numpy, which a query has done by now
    from memory_store.search.traits import asks

    judged = {each: score(each).request for each in sorted(sentences(text), key=len)[-_JUDGED_SENTENCES:]}
    is_mostly = sum(len(each) * (request - 0.5) for each, request in judged.items()) > 0
    return asks(text) + any(request > 0.5 for request in judged.values()) + is_mostly
