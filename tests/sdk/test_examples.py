import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/[!t]*_agent.py")), ids=lambda path: path.stem)
def test_an_example_delivers_its_trace(collector, example):
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=120)
    assert done.stdout.endswith("delivered: True\n"), done.stderr
    assert {"agent", "tool"} <= {step.kind for step in collector.steps}
    assert "Misstep:" not in done.stderr


def test_the_testing_example_passes():
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", ROOT / "examples" / "test_plain_agent.py"], check=True
    )


@pytest.mark.parametrize("page", ["sdk", "integrations", "redaction", "trace-format"])
def test_the_code_in_the_manual_runs(run_script, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    assert blocks
    assert "Misstep:" not in run_script("\n".join(blocks)).stderr
