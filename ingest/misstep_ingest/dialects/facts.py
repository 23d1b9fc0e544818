"""What a span and its resource say about the whole run."""

from typing import Any, get_args

from msgspec.structs import replace

from misstep.model import Outcome, TraceInfo
from misstep_ingest.dialects.dialect import Fields
from misstep_ingest.dialects.plan import plan_for
from misstep_ingest.values import as_name, as_number

_NAMES = ("project", "user_id", "session_id", "release", "commit", "prompt_version")
_FACTS = frozenset((*_NAMES, "outcome", "business_value"))


class RunFacts:
    """The facts of one resource's spans. Spans that add none share one object."""

    def __init__(self, resource: dict[str, Any]) -> None:
        self.resource = resource
        self._attributes = dict(resource)
        self._shared = _stated(TraceInfo(), plan_for(tuple(resource)).take(self._attributes))
        if (self._shared.project or "").startswith("unknown_service"):
            self._shared.project = None

    def of(self, fields: Fields, is_root: bool) -> TraceInfo:
        # The resource's other attributes ride on the root alone, so that they are stored once a run.
        info = replace(self._shared, attributes=self._attributes) if is_root else self._shared
        return info if _FACTS.isdisjoint(fields) else _stated(info, fields)


def _stated(known: TraceInfo, fields: Fields) -> TraceInfo:
    stated: dict[str, Any] = {
        name: value for name in _NAMES if name in fields and (value := as_name(fields[name]))
    }
    if "outcome" in fields and fields["outcome"] in get_args(Outcome):
        stated["outcome"] = fields["outcome"]
    if "business_value" in fields:
        stated["business_value"] = as_number(fields["business_value"])
    return replace(known, **stated)
