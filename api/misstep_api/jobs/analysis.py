"""Diagnosis, then grouping."""

from collections.abc import Sequence

from misstep_analysis.backlog import diagnose_pending
from misstep_api.jobs import Job
from misstep_api.wiring import Services


def _diagnose(services: Services, partitions: Sequence[int]) -> object:
    services.settle()
    return {"diagnosed": diagnose_pending(services.store, partitions)}


def _analyze(services: Services, _: Sequence[int]) -> object:
    from misstep_analysis.jobs import analyze

    return analyze(services.store, services.embedder)


JOBS = {
    "diagnosis": Job(_diagnose, lambda _: None),
    "analysis": Job(_analyze, lambda services: services.settings.analysis_interval_seconds, has_dag=True),
}
