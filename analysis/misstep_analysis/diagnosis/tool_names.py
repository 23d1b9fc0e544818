"""What a tool's name says about its job."""

import re
from functools import lru_cache

from misstep_analysis.content import name_parts


def _stems(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _stems(
    "get list search find lookup look fetch read query retrieve check load describe view show browse "
    "calculate compute verify validate poll count scan download preview"
)
_UNDOES = _stems(
    "rollback roll undo revert refund release cancel void compensate restore reverse delete remove"
)
_WRITES = _UNDOES | _stems(
    "create update write save insert upsert put post set add book reserve charge pay send submit commit "
    "transfer debit credit deploy apply modify change edit exchange return place issue schedule publish "
    "upload record register assign mark close approve provision ship capture deduct withdraw deposit merge "
    "store "
    "push notify append persist allocate grant revoke move confirm decrement increment migrate purchase"
)
_WRITES_IN_CHINESE = re.compile("创建|更新|写|保存|提交|删除|取消|支付|扣|发送|预订|退款|下单")
_STANDS_IN = _stems("fallback backup cache cached secondary mirror replica alt alternate alternative standby")
_SEEKS = _stems("search retrieve retriever retrieval kb knowledge faq docs doc documents wiki rag vector")
_QUOTES = _stems("log logs grep tail stacktrace")
_FILLER = _READS | _stems("api tool call run execute service by for from to of v data info primary")


@lru_cache(maxsize=4096)
def writes(name: str) -> bool:
    """Whether it changes something. The first verb in the name decides."""
    verb = next((part for part in name_parts(name) if part in _READS or part in _WRITES), None)
    return verb in _WRITES or bool(_WRITES_IN_CHINESE.search(name))


def reads(name: str) -> bool:
    return not _READS.isdisjoint(name_parts(name))


def undoes(name: str) -> bool:
    return not _UNDOES.isdisjoint(name_parts(name))


def stands_in(name: str) -> bool:
    """Whether it is a second source for what another tool gives."""
    return not _STANDS_IN.isdisjoint(name_parts(name))


def seeks_knowledge(name: str) -> bool:
    return not _SEEKS.isdisjoint(name_parts(name)) or "搜索" in name or "检索" in name


def quotes_errors(name: str) -> bool:
    """Whether error text is its ordinary result."""
    return not _QUOTES.isdisjoint(name_parts(name))


@lru_cache(maxsize=4096)
def same_job(first: str, second: str) -> bool:
    """Whether two names suggest two ways to one end, as `rates_api` and `get_rates_v2` do."""
    if writes(first) != writes(second):
        return False
    one, other = (set(name_parts(name)) for name in (first, second))
    if writes(first):
        return bool(one & other & _WRITES) and (stands_in(second) or one <= other or other <= one)
    return stands_in(first) or stands_in(second) or bool((one & other) - _FILLER)


def hands_over(name: str) -> bool:
    """Whether it passes the job to a person or another agent."""
    return bool(re.search(r"human|hand_?off|escalat|transfer_to", name, re.IGNORECASE))
