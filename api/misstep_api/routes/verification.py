"""Regression cases and release comparisons."""

import io
import zipfile
from typing import Annotated

from fastapi import Query, Response

from misstep_analysis import releases
from misstep_analysis.cases.export import MOST_CASES, export_cases
from misstep_analysis.cases.model import Case, file_content, file_name
from misstep_analysis.listing import page_of
from misstep_api.web.routing import Cursor, Limit, Router, ServicesDep
from misstep_storage.contract import Page

router = Router("Verifying a fix")

Count = Annotated[int, Query(ge=1, le=MOST_CASES, description="The most cases to make.")]


@router.get("/patterns/{pattern_id}/cases")
def list_cases(services: ServicesDep, pattern_id: str, limit: Count = 5) -> Page[Case]:
    """Representative failures of a pattern, as regression cases."""
    return export_cases(services.store, pattern_id, limit)


@router.get("/patterns/{pattern_id}/cases.zip")
def download_cases(services: ServicesDep, pattern_id: str, limit: Count = 5) -> Response:
    """The same cases, as files for the pytest plugin."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for case in export_cases(services.store, pattern_id, limit).items:
            archive.writestr(file_name(case), file_content(case))
    headers = {"Content-Disposition": 'attachment; filename="cases.zip"'}
    return Response(content.getvalue(), media_type="application/zip", headers=headers)


@router.get("/releases")
def list_releases(
    services: ServicesDep, project: str | None = None, limit: Limit = 100, cursor: Cursor = None
) -> Page[releases.Release]:
    """The failure rate of each release, latest first."""
    found = releases.list_releases(services.store, project or None)
    return page_of(found, limit, cursor, "Covers finished runs that name their release.")


@router.get("/releases/comparison")
def compare_releases(
    services: ServicesDep, before: str | None = None, after: str | None = None, project: str | None = None
) -> releases.ReleaseComparison:
    """Which patterns went, came or grew. By default, between the two latest releases."""
    return releases.compare_releases(services.store, before, after, project or None)
