"""The walk that docs/tutorial.md retells. The demo app's model is scripted."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from misstep_api.demo.desk import PROMPTS
from tests.loop.receiver import SECRET, receiver

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def listing(name):
    """The tutorial's code block that starts with this file's name."""
    return re.search(rf"```python\n(# {re.escape(name)}\n.*?)```", TUTORIAL, re.DOTALL)[1]


@pytest.fixture
def inbox(monkeypatch):
    """Set before the server starts, since either it or the command may raise the alert."""
    with receiver() as inbox:
        monkeypatch.setenv("MISSTEP_ALERT_WEBHOOK_URL", inbox.url)
        monkeypatch.setenv("MISSTEP_ALERT_WEBHOOK_SECRET", SECRET)
        yield inbox


def test_from_a_failure_to_a_verified_fix_and_back(inbox, server_url, run_misstep, tmp_path):
    def python(*arguments):
        environment = {**os.environ, "MISSTEP_ENDPOINT": server_url}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    def ship(release):
        shipped = python("shop.py", release)
        assert shipped.returncode == 0, shipped.stderr
        run_misstep("analyze", "--json").json()

    for name in ("shop.py", "conftest.py"):
        (tmp_path / name).write_text(listing(name))
    prompt = tmp_path / "prompt.txt"
    prompt.write_text(PROMPTS["v2"])

    ship("1.0")
    [pattern] = run_misstep("patterns", "--tool=reschedule_delivery", "--json").json()["items"]
    [fix] = re.findall("“(.*)”", pattern["advice"][0]["text"])
    assert fix in " ".join(TUTORIAL.split())

    run_misstep("cases", pattern["id"], "--to", tmp_path / "cases", "--json").json()
    before = python("-m", "pytest", "cases").stdout
    assert "5 failed" in before
    assert "The pattern recurs" in before

    prompt.write_text(f"{PROMPTS['v2']} {fix}")
    assert "5 passed" in python("-m", "pytest", "cases").stdout

    run_misstep("resolve", pattern["id"], "--release=1.1", "--json").json()
    ship("1.1")
    assert run_misstep("pattern", pattern["id"], "--json").json()["status"] == "resolved"
    comparison = run_misstep("releases", "--json").json()
    changed = {one["pattern_id"]: one["change"] for one in comparison["patterns"] if one["change"] != "same"}
    assert changed == {pattern["id"]: "went"}
    rates = [comparison[side]["failure_rate"] for side in ("before", "after")]
    assert rates[1] < rates[0]
    assert all(f"{rate:.1%}" in TUTORIAL for rate in rates), rates

    prompt.write_text(PROMPTS["v2"])
    ship("1.2")
    assert run_misstep("pattern", pattern["id"], "--json").json()["status"] == "regressed"
    run_misstep("job", "alerts", "--json").json()
    alerts = [one.json for one in inbox.requests if one.json["kind"] == "pattern.regressed"]
    assert [alert["subject"] for alert in alerts] == [pattern["id"]]
