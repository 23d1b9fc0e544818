"""The analysis as one job, for the server's scheduler, the command line and Airflow."""

import time
from collections.abc import Callable

from msgspec import Struct

from misstep_analysis.backlog import diagnose_pending
from misstep_analysis.embedding import Embedder
from misstep_analysis.grouping.regrouping import regroup
from misstep_analysis.guidance import refresh_guidance
from misstep_analysis.patterns.publishing import Publisher, tally_signatures
from misstep_analysis.patterns.records import LEASE
from misstep_storage.contract import Store
from misstep_storage.lease import lease


class AnalysisReport(Struct, kw_only=True):
    """`diagnosed` and `rebuilt` count this analysis's work; the other figures cover all stored time."""

    diagnosed: int = 0
    rebuilt: int
    runs: int
    failures: int
    signatures: int
    patterns: int
    note: str | None


def analyze(
    store: Store, embedder: Embedder, progress: Callable[[int], None] | None = None, now_ns: int | None = None
) -> AnalysisReport:
    """Returns once every stored trace is diagnosed and grouped. Safe to cut off, and to run twice at once.

    `progress` is told the size of each batch of traces diagnosed.
    """
    diagnosed = diagnose_pending(store, progress=progress)
    with lease(store.documents, LEASE):
        report = group_failures(store, embedder, now_ns or time.time_ns())
        refresh_guidance(store, embedder)
    report.diagnosed = diagnosed
    return report


def group_failures(store: Store, embedder: Embedder, now_ns: int) -> AnalysisReport:
    """Groups, describes and ranks the diagnosed failures. The caller holds the patterns' lease."""
    tallies = tally_signatures(store)
    members = regroup(store, embedder, {key: tally.count for key, tally in tallies.items()})
    unmerged = any(not members[key].model for key in tallies if key in members)
    caveat = f"Paraphrases were not merged: {embedder.problem}." if unmerged else ""
    publisher = Publisher(store, tallies, members, now_ns)
    ranking = publisher.publish(caveat)
    return AnalysisReport(
        rebuilt=publisher.rebuilt,
        runs=ranking.runs,
        failures=ranking.failures,
        signatures=len(tallies),
        patterns=len(ranking.standings),
        note=caveat or None,
    )
