"""The periodic jobs. The server's scheduler, `misstep job` and the Airflow DAGs all run these.

Each module names its jobs in a dict, `JOBS`.
"""

import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from misstep_api.discovery import exported_by
from misstep_api.wiring import Services
from misstep_storage.contract import PARTITIONS, BadRequest


class Job(NamedTuple):
    """`run` takes the partitions to work on, which most jobs ignore, and returns what it did.

    It must be safe to run twice at once, and to cut off.
    """

    run: Callable[[Services, Sequence[int]], object]
    # Seconds between runs in the server, or None if the server is not to run it.
    interval: Callable[[Services], float | None]
    # The server leaves these to Airflow when MISSTEP_SCHEDULER is off.
    has_dag: bool = False
    # Only the server's own process has its metrics scraped, so these do not run in the sidecar.
    sets_metrics: bool = False


def all_jobs() -> dict[str, Job]:
    return {name: job for jobs in exported_by(sys.modules[__name__], "JOBS") for name, job in jobs.items()}


def run_job(services: Services, name: str, partitions: Sequence[int] = ()) -> object:
    """With no `partitions`, on all of them."""
    jobs = all_jobs()
    if name not in jobs:
        raise BadRequest(f"there is no job {name!r}; there are {', '.join(sorted(jobs))}")
    return jobs[name].run(services, partitions or range(PARTITIONS))
