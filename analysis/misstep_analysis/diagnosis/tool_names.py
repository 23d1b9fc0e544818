"""What a tool's name says about its job."""

import re
from functools import lru_cache

from misstep_analysis.content import name_parts

_remembered = lru_cache(maxsize=4096)


def _stems(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _stems(
    "get list search find lookup look fetch read query retrieve check load describe view show browse "
    "calculate compute verify validate poll count scan download preview"
)
_READS_BY_KEY = _stems("get check lookup list calculate compute verify validate")
_UNDOES = _stems(
    "rollback roll undo revert refund release cancel void compensate restore reverse delete remove"
)
_WRITES = _UNDOES | _stems(
    "create update write save insert upsert put post set add book reserve charge pay send submit commit "
    "transfer debit credit deploy apply modify change edit exchange return place issue schedule publish "
    "upload record register assign mark close approve provision ship capture deduct withdraw deposit merge "
    "store push notify append persist allocate grant revoke move confirm decrement increment migrate "
    "purchase lock freeze enroll dispatch renew enable disable restart upgrade install attach settle "
    "disburse finalize finalise activate reschedule rebook"
)
# In `book_search`, `exchange_rates` and `vector_store`, what looks like a verb is a noun.
_NAMES_A_SOURCE = _stems("search lookup query status rate rates store info details history policy")
_SURELY_WRITES = _stems("create update write save set delete")
_WRITES_IN_CHINESE = re.compile("创建|更新|写|保存|提交|删除|取消|支付|扣|发送|预订|退款|下单")
_STANDS_IN = _stems("fallback backup cache cached secondary mirror replica alt alternate alternative standby")
_KNOWLEDGE = _stems(
    "retriever retrieval kb knowledge faq docs doc documents documentation wiki rag vector web articles help "
    "article manual papers corpus literature passages chunks semantic"
)
# Searching these is looking for knowledge, while fetching one by its id is reading a record.
_WRITINGS = _stems(
    "policy policies guidelines guides handbook runbook runbooks playbooks regulations sources context notes"
)
_SEARCHES = _stems("search retrieve query")
_ANSWERS = _stems("answer response reply result output report")
_PROCESSES = _stems("format render summarize summarise compose draft parse translate log")
_CREATES = _stems("create add register insert")
_WATCHES = _stems("status state poll wait check job build test tests ci health")
_QUOTES = _stems("log logs grep tail stacktrace cat")
_FILLER = _READS | _stems("api tool call run execute service by for from to of v data info primary")


@_remembered
def writes(name: str) -> bool:
    """Whether it changes something. The first verb in the name decides."""
    parts = name_parts(name)
    if parts and parts[-1] in _NAMES_A_SOURCE and parts[0] not in _SURELY_WRITES:
        return False
    verb = next((part for part in parts if part in _READS or part in _WRITES), None)
    return verb in _WRITES or bool(_WRITES_IN_CHINESE.search(name))


@_remembered
def reads(name: str) -> bool:
    return not _READS.isdisjoint(name_parts(name))


@_remembered
def undoes(name: str) -> bool:
    return not _UNDOES.isdisjoint(name_parts(name))


@_remembered
def stands_in(name: str) -> bool:
    """Whether it is a second source for what another tool gives."""
    return not _STANDS_IN.isdisjoint(name_parts(name))


@_remembered
def seeks_knowledge(name: str) -> bool:
    """Whether it looks for something to answer from. Finding no flights, by contrast, is an answer."""
    parts = name_parts(name)
    general = parts in (["search"], ["retrieve"]) or "知识" in name or "检索" in name
    general |= not (_SEARCHES.isdisjoint(parts) or _WRITINGS.isdisjoint(parts))
    return (general or not _KNOWLEDGE.isdisjoint(parts)) and not writes(name)


@_remembered
def gives_answer(name: str) -> bool:
    """Whether it is how the agent hands in its answer."""
    parts = name_parts(name)
    return "final" in parts and not reads(name) and (len(parts) == 1 or not _ANSWERS.isdisjoint(parts))


@_remembered
def watches(name: str) -> bool:
    """Whether it reports how some other piece of work is going."""
    return not _WATCHES.isdisjoint(name_parts(name))


@_remembered
def quotes_errors(name: str) -> bool:
    """Whether error text is its ordinary result."""
    return not _QUOTES.isdisjoint(name_parts(name))


@_remembered
def topic(name: str) -> frozenset[str]:
    """What it is about: `rates_api` and `get_rates_v2` are both about rates."""
    return frozenset(name_parts(name)) - _FILLER - _STANDS_IN


def same_write(first: str, second: str) -> bool:
    """Whether two names suggest two ways to make one change.

    Such are `send_email` and `send_email_smtp`, `acme_charge` and `zeta_charge`, `pay` and `backup_bank`.
    """
    if not writes(first) or reads(second):
        return False
    one, other = topic(first), topic(second)
    verb, parts = name_parts(first)[-1:], name_parts(second)
    providers = verb == parts[-1:] and not _WRITES.isdisjoint(verb)
    spare = parts[:1] in (["fallback"], ["backup"]) or parts[-1:] == ["fallback"]
    return providers or spare or (bool(one & other) and (stands_in(second) or one <= other or other <= one))


def processes(name: str) -> bool:
    """Whether it works on what it is given, and so is no source of anything."""
    return not _PROCESSES.isdisjoint(name_parts(name)[:1])


def creates_what_is_read(reader: str, writer: str) -> bool:
    """Such are `get_user` and `create_user`."""
    creates = not _CREATES.isdisjoint(name_parts(writer))
    return creates and reads(reader) and bool(topic(reader) & topic(writer))


def reads_other_record(first: str, second: str) -> bool:
    """`get_order` and `get_shipping` name two things, and `search_news` and `search_web` two places."""
    one, other = topic(first), topic(second)
    by_key = all(not _READS_BY_KEY.isdisjoint(name_parts(name)) for name in (first, second))
    return by_key and not (one <= other or other <= one)


@_remembered
def hands_over(name: str) -> bool:
    """Whether it passes the job to a person or another agent."""
    return bool(re.search(r"human|hand_?off|escalat|transfer_to", name, re.IGNORECASE))
