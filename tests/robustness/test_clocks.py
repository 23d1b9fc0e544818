"""Senders' clocks can be wrong by any amount."""

import time

from misstep_storage.contract import DAY_NS
from tests.api.runs import call, fetch, listed, run, send


def test_runs_from_any_year_are_kept_counted_and_readable_everywhere(client, run_misstep):
    starts = {"epoch": 1, "past": time.time_ns() - 4000 * DAY_NS, "now": None, "future": 2**63 - 10**4}
    send(client, *(run(name, error="timed out", start_ns=start) for name, start in starts.items()))
    call(client, "analyze")
    assert listed(client) == ["future", "now", "past", "epoch"]
    [pattern] = fetch(client, "patterns")["items"]
    assert pattern["count"] == 4
    assert run_misstep("job", "tiering", "--json").json() == {"moved": 0}
    for arguments in (["traces"], ["patterns"], ["pattern", pattern["id"]]):
        assert run_misstep(*arguments).returncode == 0
    pages = ["/", "/traces", "/tools", f"/patterns/{pattern['id']}", *(f"/traces/{name}" for name in starts)]
    for path in [*pages, "/api/v1/report?format=html", "/api/v1/report?since=0001-01-01&until=9999-01-01"]:
        assert client.get(path).status_code == 200, path


def test_a_child_on_a_slow_clock_changes_no_verdict(client):
    failed, fine = run("failed", error="timed out"), run("fine")
    for child in (failed[0], fine[0]):
        child.start_ns, child.end_ns = child.start_ns - 90 * 10**9, child.end_ns - 90 * 10**9
    send(client, failed, fine)
    assert fetch(client, "traces/failed")["suspects"][0]["step_id"] == "call"
    assert [fetch(client, f"traces/{name}")["outcome"] for name in ("failed", "fine")] == [
        "failure",
        "success",
    ]
