"""The scheduled reports that the store keeps."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from misstep_analysis.embedding import Embedder
from misstep_analysis.formats import utc
from misstep_analysis.listing import page_of
from misstep_analysis.patterns.records import LEASE
from misstep_analysis.reports.building import Report, Totals, build_report
from misstep_storage.collection import Collection
from misstep_storage.contract import DAY_NS, NotFound, Page, Store, TraceFilter
from misstep_storage.lease import lease


class ReportSettings(Struct, kw_only=True, frozen=True):
    """Read from `MISSTEP_REPORT_*`."""

    # 0 leaves reports to be asked for.
    interval_hours: Annotated[float, Meta(ge=0, le=10_000)] = 24
    days: Annotated[float, Meta(gt=0, le=10_000)] = 7
    kept: Annotated[int, Meta(ge=1, le=1000)] = 60


class KeptReport(Struct, kw_only=True):
    """`id` is the UTC day on which it was made. A later report of that day replaces it."""

    id: str
    made_ns: int
    totals: Totals


class ReportArchive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reports = Collection(store.documents, "reports", Report)
        # The same documents, of which only a few fields are then decoded.
        self._covers = Collection(store.documents, "reports", _Cover)

    def make(self, embedder: Embedder, settings: ReportSettings, now_ns: int) -> KeptReport:
        day = utc(now_ns, "%Y-%m-%d")
        where = TraceFilter(since_ns=max(now_ns - int(settings.days * DAY_NS), 0))
        # An erasure holds this lease too, so no erased text is written back.
        with lease(self._store.documents, LEASE):
            report = build_report(self._store, embedder, where, now_ns)
            # These draw on runs that a pattern does not name, and so could not be erased with them.
            report.patterns = [
                replace(one, description="", variants=[], review=None) for one in report.patterns
            ]
            self._reports.put(day, report, _quoted_traces(report))
        self._reports.delete(*(old.id for old in self.listed().items[settings.kept :]))
        return KeptReport(id=day, made_ns=now_ns, totals=report.totals)

    def listed(self, limit: int | None = None, cursor: str | None = None) -> Page[KeptReport]:
        """Latest first."""
        kept = [
            KeptReport(id=day, made_ns=one.made_ns, totals=one.totals) for day, one in self._covers.items()
        ]
        return page_of(kept[::-1], limit, cursor, "A report goes when a trace that it quotes is erased.")

    def get(self, report_id: str) -> Report:
        report = self._reports.get(report_id)
        if report is None:
            raise NotFound(f"no kept report has the id {report_id}")
        return report


class _Cover(Struct):
    made_ns: int
    totals: Totals


def _quoted_traces(report: Report) -> list[str]:
    advice = report.route_advice + [one for pattern in report.patterns for one in pattern.advice]
    lists = [one.trace_ids for one in advice] + [gap.example_trace_ids for gap in report.gaps]
    lists += [pattern.example_trace_ids for pattern in report.patterns]
    return sorted({trace_id for trace_ids in lists for trace_id in trace_ids})
