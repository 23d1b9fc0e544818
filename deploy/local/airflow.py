"""Airflow, in an environment of its own, with Misstep's DAGs loaded and paused."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from deploy.local import downloads
from deploy.local.stack import HOST, Process, Stack

AIRFLOW_VERSION = "3.4.1"
MISSTEP = str(Path(sys.executable).with_name("misstep"))


def airflow(stack: Stack) -> None:
    """Call it once the stack has all of Misstep's settings, which the tasks need."""
    programs = (
        downloads.virtualenv(f"airflow-{AIRFLOW_VERSION}", f"apache-airflow=={AIRFLOW_VERSION}") / "bin"
    )
    home, port = stack.directory("airflow"), stack.port("airflow", 8080)
    (home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({"admin": stack.password}))
    environment = {
        **stack.settings,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        "MISSTEP_COMMAND": MISSTEP,
        "MISSTEP_DAG_TASKS": "2",
        "SCARF_ANALYTICS": "false",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__BASE_URL": f"http://{HOST}:{port}",
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__CORE__DAGS_FOLDER": str(downloads.ROOT / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "600",
    }
    program = str(programs / "airflow")
    subprocess.run(
        [program, "db", "migrate"], env={**os.environ, **environment}, check=True, capture_output=True
    )
    stack.processes.update(
        {
            "airflow-api": Process([program, "api-server"], environment, "Application startup complete"),
            # Its log server would listen on every interface.
            "airflow-scheduler": Process(
                [program, "scheduler", "--skip-serve-logs"], environment, "Starting the scheduler"
            ),
            "airflow-dags": Process([program, "dag-processor"], environment, "Starting the Dag Processor"),
        }
    )


def run_dag(stack: Stack, name: str, settings: Mapping[str, str]) -> None:
    """Runs `misstep_NAME` once by `airflow dags test`, with those settings over the stack's."""
    scheduler = stack.processes["airflow-scheduler"]
    done = subprocess.run(
        [scheduler.command[0], "dags", "test", f"misstep_{name}"],
        env={**os.environ, **scheduler.environment, **settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=250,
        check=False,
    )
    if done.returncode or "state=success" not in done.stdout:
        raise RuntimeError(f"the DAG misstep_{name} failed:\n{done.stdout[-5000:]}")
