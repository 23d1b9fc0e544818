import contextlib
import os
import subprocess
import sys

import httpx
import pytest

from misstep_api.server import running_server
from misstep_api.wiring import open_services
from tests.cluster.stack import isolated_settings, running_stack


class Deployment:
    """A server in this process, and workers in their own, on topics and indices of their own."""

    def __init__(self, settings, closing):
        self.settings, self.workers = settings, []
        self.services = closing.enter_context(open_services(settings, port=0, scheduler=False))
        url = closing.enter_context(running_server(self.services))
        self.client = closing.enter_context(httpx.Client(base_url=url, timeout=200, trust_env=False))
        closing.callback(self.kill_workers)

    def start_worker(self):
        command = [sys.executable, "-m", "misstep_api", "worker"]
        self.workers.append(subprocess.Popen(command, env={**os.environ, **self.settings}))

    def kill_workers(self):
        while self.workers:
            self.kill_worker()

    def kill_worker(self):
        worker = self.workers.pop(0)
        worker.kill()
        worker.wait()


@pytest.fixture
def stack():
    return running_stack()


@pytest.fixture
def own_workers(stack):
    """Runs the stack's own workers, which otherwise rest during the tests."""
    stack.start_workers()
    yield
    stack.stop_workers()


@pytest.fixture
def deploy():
    with contextlib.ExitStack() as closing:

        def make(workers=1, settings=None, **overrides):
            deployment = Deployment({**(settings or isolated_settings()), **overrides}, closing)
            for _ in range(workers):
                deployment.start_worker()
            return deployment

        yield make
