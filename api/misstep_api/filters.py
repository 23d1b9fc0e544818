"""Trace filters as people write them, in a URL or on the command line."""

import re
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from misstep.model import Outcome
from misstep_storage.contract import BadRequest, TraceFilter

if TYPE_CHECKING:
    from misstep_api.wiring import Services

_AGO = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass
class Filters:
    """`since` and `until` take an ISO 8601 time (UTC unless it says otherwise) or an age such as `24h`."""

    project: str | None = None
    since: str | None = None
    until: str | None = None
    outcome: Outcome | None = None
    agent: str | None = None
    tool: str | None = None
    finding: str | None = None
    user: str | None = None
    session: str | None = None
    release: str | None = None
    pattern: str | None = None

    def resolve(self, services: Services) -> TraceFilter:
        """The store's form of the filter. Personal ids are looked up by their pseudonyms."""
        return TraceFilter(
            project=self.project or None,
            since_ns=parse_time(self.since) if self.since else None,
            until_ns=parse_time(self.until) if self.until else None,
            outcome=self.outcome,
            agent=self.agent or None,
            tool=self.tool or None,
            finding=self.finding or None,
            user_id=services.redactor.pseudonym(self.user) if self.user else None,
            session_id=services.redactor.pseudonym(self.session) if self.session else None,
            release=self.release or None,
            signatures=tuple(services.patterns.fingerprints(self.pattern)) if self.pattern else None,
        )


@dataclass
class Scope:
    """The filters that make sense for figures about many runs at once."""

    project: str | None = None
    release: str | None = None
    since: str | None = None
    until: str | None = None

    def resolve(self, services: Services) -> TraceFilter:
        return Filters(**asdict(self)).resolve(services)


def parse_time(text: str) -> int:
    """Nanoseconds since the epoch."""
    if ago := _AGO.fullmatch(text):
        return time.time_ns() - int(float(ago[1]) * _SECONDS[ago[2]] * 1e9)
    try:
        # An unescaped + in a URL arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text))
    except ValueError:
        raise BadRequest(f"{text!r} is not a time; write 2027-01-31T09:00:00Z, or an age like 24h") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
