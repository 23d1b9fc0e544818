import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from hypothesis import settings

from misstep_api.server import running_server
from misstep_api.wiring import open_services

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")

os.environ.update(
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    AWS_EC2_METADATA_DISABLED="true",
)
_SHARED_DATA = os.environ.get("MISSTEP_SHARED_DATA", "")
# A developer's own settings must not steer the tests at a real deployment.
for _name in [name for name in os.environ if name.startswith("MISSTEP_")]:
    del os.environ[_name]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public traces, which is not part of the project."""
    if not _SHARED_DATA or not Path(_SHARED_DATA).is_dir():
        pytest.skip("set MISSTEP_SHARED_DATA to the folder of public traces")
    return Path(_SHARED_DATA)


@pytest.fixture(scope="session", autouse=True)
def resting_workers(request):
    """The tests share one Neo4j, whose patterns the stack's workers would replace with theirs each minute."""
    if not any(item.get_closest_marker("cluster") for item in request.session.items):
        yield
        return
    from tests.cluster.stack import running_stack

    running_stack().stop_workers()
    yield
    running_stack().start_workers()


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("MISSTEP_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def services(data_dir):
    with open_services(port=0, scheduler=False) as services:
        yield services


@pytest.fixture
def server_url(services):
    """A real server on a free loopback port, over `services`."""
    with running_server(services) as url:
        yield url


@pytest.fixture
def client(server_url):
    with httpx.Client(base_url=server_url, timeout=120, trust_env=False) as client:
        yield client


class CommandResult(subprocess.CompletedProcess):
    def json(self):
        assert self.returncode == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def run_misstep(data_dir):
    """Runs the real command in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "misstep_api", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        return CommandResult(done.args, done.returncode, done.stdout, done.stderr)

    return run
