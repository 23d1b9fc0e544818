import re
from pathlib import Path

from tests.guards.fakes import run_python

ROOT = Path(__file__).parents[2]


def test_the_code_in_the_manual_runs(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "guards.md").read_text(), re.DOTALL)
    assert blocks
    assert run_python("\n".join(blocks), tmp_path).stderr == ""
