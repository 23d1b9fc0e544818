import threading
import time

import pytest

import misstep
from misstep import guards
from misstep_analysis.replay import Plan, replay
from misstep_storage.contract import BadRequest, TraceFilter
from tests.loop.traffic import LONG_AGO, SECOND, analysed, call, run

ORDERS = [{"order": number, "status": "shipped", "carrier": "northpost"} for number in range(5)]


def lookup():
    raise AssertionError("a replay must not run the real tool")


def agent_with(guard):
    tool = misstep.tool(guard(lookup))

    def agent(case):
        print("thinking")
        tool()
        return "It ships today."

    return agent


fragile = agent_with(lambda function: function)


@pytest.fixture
def store(services):
    runs = [run(call("lookup", output=ORDERS), at_ns=LONG_AGO + n * SECOND) for n in range(20)]
    analysed(services, [*runs, run(call("lookup", error="timed out", error_type="TimeoutError"))])
    return services.store


def test_production_faults_are_injected_and_a_retry_survives_them(store):
    before = replay(store, fragile, Plan(fault_rate=1), TraceFilter())
    [trial] = before.trials
    assert (trial.tool, trial.fault, trial.runs, trial.failed_openly) == ("lookup", "timeout", 20, 20)
    retrying = agent_with(guards.retry(on=TimeoutError, attempts=3, wait=0))
    [trial] = replay(store, retrying, Plan(fault_rate=1), TraceFilter()).trials
    assert (trial.survived, trial.amplification) == (20, 2)
    assert replay(store, retrying, Plan(fault_rate=1, burst=5), TraceFilter()).survived == 0
    assert sum(tally.count for tally in store.tally(TraceFilter())) == 21


def test_with_no_faults_the_same_agent_has_the_same_outcomes(store):
    result = replay(store, fragile, Plan(fault_rate=0), TraceFilter())
    assert (result.runs, result.injected, result.broken_trace_ids, result.mended) == (21, 0, [], 0)
    broken = replay(store, lambda _: 1 / 0, Plan(), TraceFilter())
    assert (len(broken.broken_trace_ids), broken.first_break) == (20, "division by zero")


def test_runs_keep_their_pace_and_the_limit_on_concurrency(store):
    threads, began = set(), time.monotonic()
    replay(store, lambda _: threads.add(threading.get_ident()), Plan(speed=100, concurrency=2), TraceFilter())
    assert time.monotonic() - began >= 0.19
    assert len(threads) <= 2


def test_the_command_reports_silent_failures(store, run_misstep):
    arguments = [
        "replay",
        "tests.loop.test_replay:fragile",
        "--fault=truncation",
        "--fault-rate=1",
        "--agent=support",
    ]
    [trial] = run_misstep(*arguments, "--json").json()["trials"]
    assert trial["failed_silently"] == 20
    assert "0 of the 20" in run_misstep(*arguments).stdout
    assert "cannot import" in run_misstep("replay", "nowhere:agent").stderr


def test_nothing_to_replay_is_an_error(services):
    with pytest.raises(BadRequest, match="no finished run"):
        replay(services.store, fragile, Plan(), TraceFilter())
