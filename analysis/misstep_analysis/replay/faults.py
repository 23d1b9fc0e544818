"""The faults that can be injected, and which of them each tool has had."""

from collections import Counter
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from misstep.model import Error
from misstep_analysis.cases.model import Reply
from misstep_analysis.content import text_of
from misstep_analysis.grouping.points import fault_of
from misstep_storage.contract import Store, TraceFilter

Kind = Literal["timeout", "rate_limit", "unreachable", "server_error", "truncation", "empty"]

_FAILURES_READ = 5000
_BY_SIGNATURE: dict[str | None, Kind] = {"partial_output": "truncation", "knowledge_gap": "empty"}
_TYPICAL_ERRORS: dict[Kind, Error] = {
    "timeout": Error("TimeoutError", "The request timed out"),
    "rate_limit": Error("RateLimitError", "429 Too Many Requests", 429),
    "unreachable": Error("ConnectionError", "Connection refused"),
    "server_error": Error("InternalServerError", "500 Internal Server Error", 500),
}


class Injection(NamedTuple):
    """`error_type` and `status_code` are those that the tool really failed with, if it has."""

    tool: str
    kind: Kind
    error_type: str | None = None
    status_code: int | None = None

    def spoil(self, reply: Reply) -> Reply:
        if typical := _TYPICAL_ERRORS.get(self.kind):
            status_code = self.status_code or typical.status_code
            return replace(reply, raises=Error(self.error_type or typical.type, typical.message, status_code))
        if self.kind == "empty":
            emptied = type(reply.output)() if isinstance(reply.output, str | list | dict) else None
            return replace(reply, output=emptied, raises=None)
        text = text_of(reply.output)
        return replace(reply, output=text[: len(text) * 2 // 3], raises=None)


def seen_in_production(store: Store, where: TraceFilter) -> Counter[Injection]:
    """How many of the latest failures began with each fault."""
    seen: Counter[Injection] = Counter()
    for failure in store.summaries(replace(where, outcome="failure"), _FAILURES_READ):
        if (signature := failure.signature) and signature.tool:
            fault = _BY_SIGNATURE.get(signature.kind) or fault_of(signature)
            for kind in get_args(Kind):
                if kind == fault:
                    seen[Injection(signature.tool, kind, signature.error_type, signature.status_code)] += 1
    return seen
