"""The periodic jobs. The server's scheduler, `misstep job` and the Airflow DAGs all run these."""

from collections.abc import Callable
from typing import NamedTuple

from misstep_api.settings import Settings
from misstep_api.wiring import Services


class Job(NamedTuple):
    """`run` returns what it did. It must be safe to run twice at once, and to cut off."""

    run: Callable[[Services], object]
    interval_seconds: Callable[[Settings], float]
    first_run_seconds: float = 60


def _analyze(services: Services) -> object:
    from misstep_analysis.jobs import analyze

    return analyze(services.store, services.embedder)


JOBS: dict[str, Job] = {
    "analysis": Job(_analyze, lambda settings: settings.analysis_interval_seconds),
}
