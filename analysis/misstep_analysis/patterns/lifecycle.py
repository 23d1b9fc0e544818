"""A pattern's status: what people decided, and what has happened since."""

import re

from misstep_analysis.patterns.model import Status, Transition
from misstep_analysis.patterns.records import Decision, Standing
from misstep_storage.contract import DAY_NS, Store, TraceFilter

# How long a pattern stays new, or regressed, before it is merely ongoing.
_FRESH_NS = 7 * DAY_NS
_VERSION = re.compile(r"(\D*)(\d+(?:[.-]\d+)*)")


def resolution(store: Store, release: str | None, now_ns: int) -> Decision:
    """A fix that is live now, or that ships in `release`."""
    known = sorted(
        {tally.release for tally in store.tally(TraceFilter(), ["release"], sums=()) if tally.release}
    )
    unfixed = [other for other in known if release and other != release and not _is_later(other, release)]
    return Decision(
        status="resolved", at_ns=now_ns, release=release, known_releases=known, unfixed_releases=unfixed
    )


def has_returned(store: Store, fingerprints: list[str], decision: Decision) -> bool:
    """Whether a run that should have had the fix failed this way. Late reports of old runs do not count."""
    signatures = tuple(fingerprints)
    since = store.tally(TraceFilter(signatures=signatures, since_ns=decision.at_ns), ["release"], sums=())
    if decision.release is None:
        return bool(since)
    ever = store.tally(TraceFilter(signatures=signatures), ["release"], sums=())
    releases = {tally.release for tally in since}
    releases |= {
        tally.release for tally in ever if tally.release and tally.release not in decision.known_releases
    }
    return any(
        release not in decision.unfixed_releases and not _is_later(decision.release, release)
        for release in releases
    )


def status_of(standing: Standing, decision: Decision | None, escalating: bool, now_ns: int) -> Status:
    lapsed = decision and decision.status == "regressed" and now_ns - decision.at_ns >= _FRESH_NS
    if decision and decision.status != "open" and not lapsed:
        return decision.status
    if escalating:
        return "escalating"
    return "new" if decision is None and now_ns - standing.opened_ns < _FRESH_NS else "ongoing"


def transition(
    pattern_id: str, before: Status | None, after: Status, now_ns: int, by_person: bool
) -> Transition:
    key = f"{now_ns:020d}-{pattern_id}"
    return Transition(
        key=key, at_ns=now_ns, pattern_id=pattern_id, before=before, after=after, by_person=by_person
    )


def _is_later(first: str, second: str | None) -> bool:
    """False unless both are version numbers of one series. A commit hash can look like one."""
    one, other = _VERSION.fullmatch(first), _VERSION.fullmatch(second or "")
    if not (one and other) or one[1].removesuffix("v") != other[1].removesuffix("v"):
        return False
    mine, theirs = ([int(part) for part in re.split("[.-]", found[2])] for found in (one, other))
    return mine > theirs
