"""Reports and alerts."""

import time
from typing import Annotated

from fastapi import Depends, Query, Response

from misstep_analysis import alerts, reports
from misstep_analysis.alerts.outbox import ListedAlert
from misstep_analysis.reports.archive import KeptReport
from misstep_api.filters import Scope
from misstep_api.web.routing import Cursor, Limit, Router, ServicesDep
from misstep_storage.contract import Page

router = Router("Reports and alerts")

FormatQuery = Annotated[reports.Format, Query(alias="format")]


@router.get("/report")
def make_report(
    services: ServicesDep, scope: Annotated[Scope, Depends()], format_: FormatQuery = "json"
) -> Response:
    """A report made now, as of the latest analysis."""
    report = reports.build_report(services.store, services.embedder, scope.resolve(services), time.time_ns())
    return _rendered(report, format_)


@router.get("/reports")
def list_reports(services: ServicesDep, limit: Limit = 100, cursor: Cursor = None) -> Page[KeptReport]:
    """The scheduled reports that are kept, latest first."""
    return reports.ReportArchive(services.store).listed(limit, cursor)


@router.get("/reports/{report_id}")
def get_report(services: ServicesDep, report_id: str, format_: FormatQuery = "json") -> Response:
    """One scheduled report."""
    return _rendered(reports.ReportArchive(services.store).get(report_id), format_)


@router.get("/alerts")
def list_alerts(services: ServicesDep, limit: Limit = 100, cursor: Cursor = None) -> Page[ListedAlert]:
    """Alerts, latest first, with how sending them went."""
    return alerts.list_alerts(services.store, limit, cursor)


def _rendered(report: reports.Report, format_: reports.Format) -> Response:
    return Response(reports.render(report, format_), media_type=reports.MEDIA_TYPES[format_])
