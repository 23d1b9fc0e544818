"""Misstep's jobs as Airflow 3 DAGs.

Airflow's dependencies clash with Misstep's, so each task runs `misstep job` from Misstep's own
environment. Set MISSTEP_COMMAND to that program, and the cluster's MISSTEP_* settings, on the workers.
"""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

PARTITIONS = 16
TASKS = min(int(os.environ.get("MISSTEP_DAG_TASKS", "4")), PARTITIONS)
SHARES = [list(range(first, PARTITIONS, TASKS)) for first in range(TASKS)]


@task(retries=2, retry_delay=timedelta(minutes=1), execution_timeout=timedelta(hours=6))
def run_job(name: str, partitions: list[int] | None = None) -> dict:
    command = [os.environ.get("MISSTEP_COMMAND", "misstep"), "job", name, "--json"]
    command += [f"--partition={partition}" for partition in partitions or ()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"misstep job {name} failed: {done.stderr[-2000:]}")
    return json.loads(done.stdout)


def whole(name: str):
    return run_job.override(task_id=name)(name)


def by_partition(name: str):
    return run_job.override(task_id=name).partial(name=name).expand(partitions=SHARES)


def misstep_dag(name: str, schedule: str) -> DAG:
    start = datetime(2025, 1, 1, tzinfo=UTC)
    return DAG(
        f"misstep_{name}",
        schedule=schedule,
        start_date=start,
        catchup=False,
        max_active_runs=1,
        tags=["misstep"],
    )


with misstep_dag("analysis", "*/5 * * * *"):
    by_partition("diagnosis") >> whole("analysis")

with misstep_dag("report", "0 6 * * *"):
    whole("analysis") >> whole("report")

with misstep_dag("tiering", "0 */6 * * *"):
    by_partition("tiering")
