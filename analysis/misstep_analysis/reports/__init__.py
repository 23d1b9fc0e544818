"""Reports on a period, as self-contained HTML, Markdown or JSON."""

from misstep_analysis.reports.archive import ReportArchive, ReportSettings
from misstep_analysis.reports.building import Report, build_report
from misstep_analysis.reports.rendering import MEDIA_TYPES, Format, render

__all__ = ["MEDIA_TYPES", "Format", "Report", "ReportArchive", "ReportSettings", "build_report", "render"]
