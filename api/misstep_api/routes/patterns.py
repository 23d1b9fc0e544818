"""Running the analysis, reading patterns, and acting on them."""

from typing import Annotated

from fastapi import Depends
from msgspec import Meta, Struct

from misstep_analysis import jobs
from misstep_analysis.patterns import Pattern, Status, Transition
from misstep_api.filters import Filters
from misstep_api.heavy_work import analyze_and_index
from misstep_api.web.routing import Cursor, Limit, Router, ServicesDep
from misstep_storage.contract import Page

router = Router("Patterns")

Names = Annotated[list[Annotated[str, Meta(max_length=64)]], Meta(min_length=1, max_length=1000)]


class Resolution(Struct, forbid_unknown_fields=True):
    """`release` is the first with the fix. Without it, the fix is live now."""

    release: Annotated[str, Meta(max_length=200)] | None = None


class Merger(Struct, forbid_unknown_fields=True):
    """The patterns to take in."""

    pattern_ids: Names


class Split(Struct, forbid_unknown_fields=True):
    """The variants to move out."""

    fingerprints: Names


@router.post("/analyze")
def analyze(services: ServicesDep) -> jobs.AnalysisReport:
    """Returns once everything acknowledged so far is diagnosed, grouped and searchable."""
    return services.offload(analyze_and_index)


@router.get("/patterns")
def list_patterns(
    services: ServicesDep,
    filters: Annotated[Filters, Depends()],
    status: Status | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Pattern]:
    """Patterns, greatest impact first. Under a filter, counts and shares are of the matching failures."""
    return services.patterns.ranked(limit, cursor, where=filters.resolve(services), status=status)


@router.get("/patterns/{pattern_id}")
def get_pattern(services: ServicesDep, pattern_id: str) -> Pattern:
    """One pattern. The id of one that was merged away gives the pattern that took it in."""
    return services.patterns.get(pattern_id)


@router.post("/patterns/{pattern_id}/resolve")
def resolve_pattern(services: ServicesDep, pattern_id: str, resolution: Resolution) -> Pattern:
    """Marks it fixed. It regresses if a run that has the fix fails the same way."""
    return services.patterns.resolve(pattern_id, resolution.release)


@router.post("/patterns/{pattern_id}/ignore")
def ignore_pattern(services: ServicesDep, pattern_id: str) -> Pattern:
    """Keeps counting its failures, and stops calling attention to it."""
    return services.patterns.ignore(pattern_id)


@router.post("/patterns/{pattern_id}/reopen")
def reopen_pattern(services: ServicesDep, pattern_id: str) -> Pattern:
    """Undoes resolve or ignore."""
    return services.patterns.reopen(pattern_id)


@router.post("/patterns/{pattern_id}/merge")
def merge_patterns(services: ServicesDep, pattern_id: str, merger: Merger) -> Pattern:
    """Moves the failures of other patterns, past and future, into this one."""
    return services.patterns.merge(pattern_id, merger.pattern_ids)


@router.post("/patterns/{pattern_id}/split")
def split_pattern(services: ServicesDep, pattern_id: str, split: Split) -> Pattern:
    """Moves some of its variants into a new pattern, and returns that."""
    return services.patterns.split(pattern_id, split.fingerprints)


@router.get("/transitions")
def list_transitions(services: ServicesDep, limit: Limit = 100, cursor: Cursor = None) -> Page[Transition]:
    """Every change of a pattern's status, oldest first."""
    return services.patterns.transitions(limit, cursor)
