import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from misstep.testing import capture
from misstep_api.demo.desk import PROMPTS, SupportDesk, TurnLimitExceeded
from misstep_api.demo.shop import NO_FAULTS, Faults
from misstep_api.demo.traffic import requests

MOVE = "Please deliver order A10001 next Friday instead."


def test_each_seeded_fault_is_found_and_nothing_is_left_behind(run_misstep, tmp_path, monkeypatch):
    monkeypatch.delenv("MISSTEP_DATA_DIR")
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
    monkeypatch.setenv("HOME", str(tmp_path))
    patterns = run_misstep("demo", "--no-serve", "--json", cwd=tmp_path).json()["items"]
    tools = [pattern["tool"] for pattern in patterns]
    assert set(tools) == {
        "search_help",
        "reschedule_delivery",
        "track_parcel",
        "export_invoices",
        "issue_refund",
    }
    assert tools.count("track_parcel") == 2
    causes = patterns[tools.index("reschedule_delivery")]["causes"]
    assert {"v2", "1.5.0"} & {cause["value"] for cause in causes}
    assert not list(tmp_path.glob("**/*misstep*"))


def test_it_serves_what_it_recorded_and_keeps_it_in_the_named_folder(run_misstep):
    command = [sys.executable, "-m", "misstep_api", "demo", "--runs", "60"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(
                word for line in demo.stderr for word in line.split() if word.startswith("http://127.")
            )
            traces = httpx.get(f"{url}/api/v1/traces?limit=100", trust_env=False).json()["items"]
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0
    assert len(traces) == 60
    assert {trace["outcome"] for trace in traces} == {"success", "failure"}
    assert run_misstep("patterns", "--json").json()["items"]


def test_the_scripted_model_obeys_its_prompt():
    assert "sorry" in SupportDesk(PROMPTS["v2"], faults=NO_FAULTS).answer(MOVE)
    fixed = PROMPTS["v2"] + " Write dates as YYYY-MM-DD."
    assert "will now arrive on 20" in SupportDesk(fixed, faults=NO_FAULTS).answer(MOVE)


def test_a_stuck_tool_leads_to_a_loop():
    with pytest.raises(TurnLimitExceeded):
        SupportDesk(faults=Faults(tracking_stuck=1, carrier_timeout=0)).answer("Where is order A10001?")


def test_without_faults_no_step_fails_and_no_outcome_is_stated():
    desk = SupportDesk(PROMPTS["v1"], faults=NO_FAULTS)
    with capture() as captured:
        for request in requests(100):
            desk.answer(request.question)
    assert {step.status for step in captured.steps} == {"ok"}
    assert {trace.info.outcome for trace in captured.traces} == {None}
