import pytest

from misstep_analysis.tool_health import list_tools
from misstep_api.erasure import erase
from tests.api.runs import call as post
from tests.api.runs import fetch
from tests.loop.traffic import LONG_AGO, SECOND, Gateway, analysed, call, run


def state_after(services, runs):
    analysed(services, runs)
    return list_tools(services.store).items[0]


@pytest.mark.parametrize("gap_seconds", [0.1, 60, 1500])
def test_a_creep_is_flagged_before_errors_then_an_outage_and_a_recovery(services, gap_seconds):
    gateway = Gateway(gap_seconds=gap_seconds, errors=0)
    assert state_after(services, gateway.runs(400)).state == "healthy"
    creeping = state_after(services, gateway.runs(150, slower=(1, 3)))
    assert (creeping.state, creeping.errors) == ("degraded", 0)
    assert "P95" in creeping.reason
    assert creeping.recent.p95_ms > 2 * creeping.baseline.p95_ms
    assert state_after(services, gateway.runs(12, errors=1)).state == "down"
    assert state_after(services, gateway.runs(2)).state == "down"
    assert state_after(services, gateway.runs(8)).state == "degraded"
    recovered = state_after(services, gateway.runs(100))
    assert (recovered.state, recovered.calls, recovered.errors) == ("healthy", 672, 12)


@pytest.mark.parametrize(("seed", "spread", "cycle"), [(1, 0.3, 0.2), (2, 1.2, 0.3)])
def test_a_steady_week_raises_no_alarm(services, seed, spread, cycle):
    gateway = Gateway(seed, gap_seconds=240, spread=spread, cycle=cycle, errors=0.02)
    assert {state_after(services, gateway.runs(180)).state for _ in range(14)} == {"healthy"}


def test_a_rise_in_errors_degrades(services):
    gateway = Gateway()
    tool = state_after(services, [*gateway.runs(500), *gateway.runs(100, errors=0.25)])
    assert tool.state == "degraded"
    assert "failed" in tool.reason


def test_a_tool_that_never_worked_is_down(services):
    assert state_after(services, Gateway().runs(10, errors=1)).state == "down"


def test_one_run_that_keeps_retrying_and_bad_arguments_leave_a_tool_healthy(services):
    gateway = Gateway(errors=0)
    runs = list(gateway.runs(200))
    runs.append(run(*[call("gateway", error="upstream timed out")] * 9, at_ns=gateway.now_ns + SECOND))
    refused = call("gateway", error="invalid currency 'euro'", currency="euro")
    runs += [run(refused, at_ns=gateway.now_ns + (10 + n) * SECOND) for n in range(30)]
    tool = state_after(services, runs)
    assert (tool.state, tool.errors, tool.refusals) == ("healthy", 39, 30)
    assert "refused 30 calls" in tool.reason


def test_a_late_call_counts_and_an_erased_one_does_not(services):
    late = run(call("gateway"), call("mailer"))
    mail = late.steps.pop(1)
    analysed(services, [late])
    late.steps = [mail]
    analysed(services, [late])
    assert {tool.name for tool in list_tools(services.store).items} == {"gateway", "mailer"}
    erase(services, [late.trace_id])
    assert list_tools(services.store).items == []


def test_the_list_is_current_after_analyze_and_takes_cursors_and_filters(services, client, run_misstep):
    assert "Nothing has been analysed" in fetch(client, "tools")["note"]
    gateway = Gateway()
    services.pipeline.accept([*gateway.runs(100), *gateway.runs(20, errors=1)])
    services.pipeline.accept([run(call("mailer"), at_ns=LONG_AGO, project="shop")])
    post(client, "analyze")
    first = fetch(client, "tools", limit=1)
    second = fetch(client, "tools", limit=1, cursor=first["next"])
    assert [(one["name"], one["state"]) for one in first["items"] + second["items"]] == [
        ("gateway", "down"),
        ("mailer", "healthy"),
    ]
    assert second["next"] is None
    assert [one["name"] for one in fetch(client, "tools", project="shop")["items"]] == ["mailer"]
    assert fetch(client, "tools", since="1d")["items"] == []
    assert client.get("/api/v1/tools", params={"cursor": "nonsense"}).status_code == 400
    assert "down" in run_misstep("tools").stdout


def test_calls_with_no_times_are_not_mistaken_for_an_outage(services):
    runs = [run(call("gateway", error="boom" if n % 5 == 0 else None)) for n in range(200)]
    for step in (step for fragment in runs for step in fragment.steps):
        step.start_ns = step.end_ns = 0
    tool = state_after(services, runs)
    assert (tool.state, tool.errors, tool.recent.p95_ms) == ("healthy", 40, None)
