import os
import subprocess
import sys
import textwrap

import pytest

import misstep
from misstep.testing import capture
from tests.sdk.collector import Collector


@pytest.fixture
def captured():
    with capture() as captured:
        yield captured


@pytest.fixture
def collector(tmp_path, monkeypatch):
    """A running collector, which `misstep.init()` finds through the environment, here and in children."""
    with Collector() as collector:
        monkeypatch.setenv("MISSTEP_ENDPOINT", collector.url)
        monkeypatch.setenv("MISSTEP_DATA_DIR", str(tmp_path))
        yield collector
        misstep.shutdown()
        collector.shutdown()


@pytest.fixture
def run_script(collector, tmp_path):
    def run(source):
        script = tmp_path / "script.py"
        script.write_text(f"import os, misstep\n{textwrap.dedent(source)}")
        done = subprocess.run(
            [sys.executable, script], capture_output=True, text=True, env=os.environ, timeout=60
        )
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
