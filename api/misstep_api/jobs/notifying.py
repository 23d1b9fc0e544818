"""Tool health, alerts and scheduled reports."""

import time
from collections.abc import Sequence

from misstep_api.checks import run_checks
from misstep_api.jobs import Job
from misstep_api.wiring import Services

# Agents act on tool health, so it does not wait for the whole analysis.
_TOOLS_SECONDS = 15
_ALERTS_SECONDS = 30


def _tools(services: Services, _: Sequence[int]) -> object:
    from misstep_analysis.tool_health import refresh_tools

    return {"changed": refresh_tools(services.store, reread_latest=False)}


def _alerts(services: Services, _: Sequence[int]) -> object:
    from misstep_analysis.alerts import AlertSettings, Condition, deliver_alerts, raise_alerts

    settings = services.configured(AlertSettings, "MISSTEP_ALERT_")
    checks = [
        Condition("check", check.name, "healthy" if check.ok else "failing", check.detail)
        for check in run_checks(services)
    ]
    raised = raise_alerts(services.store, settings, checks, time.time_ns())
    return {"raised": len(raised), "sent": deliver_alerts(services.store, settings)}


def _alerts_interval(services: Services) -> float:
    from misstep_analysis.alerts import AlertSettings

    # A wrong setting stops the server from starting, rather than every alert from being sent.
    services.configured(AlertSettings, "MISSTEP_ALERT_")
    return _ALERTS_SECONDS


def _report(services: Services, _: Sequence[int]) -> object:
    from misstep_analysis.reports import ReportArchive, ReportSettings

    settings = services.configured(ReportSettings, "MISSTEP_REPORT_")
    return ReportArchive(services.store).make(services.embedder, settings, time.time_ns())


def _report_interval(services: Services) -> float | None:
    from misstep_analysis.reports import ReportSettings

    return services.configured(ReportSettings, "MISSTEP_REPORT_").interval_hours * 3600 or None


JOBS = {
    "tools": Job(_tools, lambda _: _TOOLS_SECONDS),
    "alerts": Job(_alerts, _alerts_interval),
    "report": Job(_report, _report_interval, has_dag=True),
}
