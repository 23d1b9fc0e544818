import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import misstep
from misstep import guards
from tests.guards.fakes import Flaky, events


def outcome(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return type(error).__name__


class BreakerAgainstAModel(RuleBasedStateMachine):
    """Calls begin and end in any order while time passes."""

    def __init__(self):
        super().__init__()
        self.simulation = guards.simulated_clock()
        self.clock = self.simulation.__enter__()
        self.breaker = guards.breaker(failures=2, on=OSError)
        self.running, self.counted = [], set()
        self.failures, self.opened_at, self.probe, self.probe_at = 0, None, None, None

    def teardown(self):
        self.simulation.__exit__(None, None, None)

    def may_probe(self):
        if self.probe:
            return self.clock.seconds >= self.probe_at + 60
        return self.clock.seconds >= self.opened_at + self.pause

    @rule(seconds=st.sampled_from([1, 2, 4, 29, 30, 60]))
    def time_passes(self, seconds):
        self.clock.sleep(seconds)

    @rule()
    def call_begins(self):
        call = contextvars.Context()
        if self.opened_at is not None and not self.may_probe():
            with pytest.raises(guards.Unavailable):
                call.run(self.breaker.__enter__)
            return
        call.run(self.breaker.__enter__)
        self.running.append(call)
        if self.opened_at is not None:
            self.probe, self.probe_at, self.counted = [call], self.clock.seconds, set()
        self.counted.add(id(call))

    @precondition(lambda self: self.running)
    @rule(
        which=st.integers(0, 9), error=st.sampled_from([OSError, OSError, None, KeyError, KeyboardInterrupt])
    )
    def call_ends(self, which, error):
        call = self.running.pop(which % len(self.running))
        call.run(self.breaker.__exit__, error, error and error(), None)
        if id(call) not in self.counted:
            return
        self.counted.remove(id(call))
        if error is OSError:
            self.failures += 1
            if self.probe or self.failures == 2:
                self.opened_at, self.counted = self.clock.seconds, set()
                self.pause = min(2 * self.pause, 30) if self.probe else 2
        elif error is not KeyboardInterrupt:
            self.failures, self.opened_at = 0, None
        self.probe = None

    @rule()
    def a_call_fails(self):
        running = len(self.running)
        self.call_begins()
        if len(self.running) > running:
            self.call_ends(running, OSError)

    @invariant()
    def states_agree(self):
        if self.opened_at is None:
            assert self.breaker.state == "closed"
        else:
            assert self.breaker.state == ("half_open" if self.probe or self.may_probe() else "open")


TestBreakerStates = BreakerAgainstAModel.TestCase


@pytest.mark.parametrize(
    ("options", "probes"),
    [({}, [2, 6, 14, 30, 60, 90]), ({"reset": 30}, [30, 60, 90]), ({"reset": 1}, list(range(1, 91)))],
)
def test_probes_come_each_reset_or_else_early_and_backing_off(clock, options, probes):
    times = []

    @guards.breaker(failures=1, **options)
    def call():
        times.append(clock.seconds - began)
        raise ConnectionError

    began = clock.seconds
    for _ in range(91):
        outcome(call)
        clock.sleep(1)
    assert times == [0, *probes]


def test_it_opens_probes_and_closes_on_the_record(clock, captured):
    call = guards.breaker(failures=2, reset=30)(leaf := Flaky(2))
    with misstep.agent("run"):
        assert [outcome(call) for _ in range(3)] == ["ConnectionError", "ConnectionError", "Unavailable"]
        clock.sleep(30)
        assert call() == "ok"
    assert leaf.calls == 3
    assert events(captured.step("run")) == [
        f"breaker_{x}" for x in ("open", "refused", "half_open", "closed")
    ]


def test_one_probe_among_many_threads(clock):
    finish = threading.Event()
    call = guards.breaker(failures=1, reset=1)(lambda work: work())
    outcome(call, Flaky())
    clock.sleep(1)
    with ThreadPoolExecutor(16) as pool:
        futures = [pool.submit(outcome, call, lambda: finish.wait(10)) for _ in range(16)]
        refused = [future.result() for future in islice(as_completed(futures), 15)]
        finish.set()
    assert refused == ["Unavailable"] * 15
    assert call(Flaky(0)) == "ok"


def test_a_probe_may_pass_its_own_breaker_again(clock):
    shared = guards.breaker(failures=1, reset=1)
    call = shared(shared(Flaky(1)))
    outcome(call)
    clock.sleep(1)
    assert (call(), shared.state) == ("ok", "closed")


def test_a_dependency_that_hangs_until_the_deadline_opens_it():
    hang = guards.deadline(0.01)(guards.breaker(failures=1)(asyncio.sleep))
    assert [outcome(asyncio.run, hang(60)) for _ in range(2)] == ["DeadlineExceeded", "Unavailable"]


def test_each_conversation_chain_and_run_has_its_own():
    def visit(call, agent, session):
        with misstep.agent(agent):
            misstep.describe_run(session_id=session)
            return outcome(call) == "Unavailable"

    visits = [("a", "s1"), ("b", "s1"), ("a", "s2")]
    expected = {"process": [0, 1, 1], "conversation": [0, 1, 0], "chain": [0, 0, 1], "run": [0, 0, 0]}
    for per, refused in expected.items():
        call = guards.breaker(failures=1, per=per)(Flaky())
        assert [visit(call, *each) for each in visits] == refused, per


def test_blocks_of_one_name_are_one_breaker():
    def call():
        with guards.breaker(failures=1, name="named in a test"):
            raise OSError

    assert [outcome(call), outcome(call)] == ["OSError", "Unavailable"]


def test_it_can_be_held_open_from_outside(clock):
    call = guards.breaker(Flaky(0))
    guards.hold_open("flaky", 10)
    with pytest.raises(guards.Unavailable) as raised:
        call()
    assert raised.value.retry_after == 10
    guards.hold_open("flaky", 0)
    assert call() == "ok"


def test_a_cap_stops_the_model_whatever_arguments_it_tries():
    @guards.cap(2, failed=lambda result: "error" in result, as_text=True)
    def search(query):
        return {"error": "down"}

    for _ in range(2):
        with misstep.agent("run"):
            replies = [search(f"try {number}") for number in range(3)]
        assert replies[:2] == [{"error": "down"}] * 2
        assert replies[2].startswith("Error: search is unavailable. Do not call it again")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("failures", "wait", "reset", "deadline", "expected"),
    [
        (1, 1, None, 60, ("ok", 2, 2)),
        (2, 1, None, 60, ("Unavailable", 2, 2)),
        (1, 0.1, None, 60, ("Unavailable", 1, 0)),
        (1, 1, None, 1.5, ("Unavailable", 1, 0)),
        (1, 1, 2, 60, ("Unavailable", 1, 0)),
    ],
    ids=["recovers", "still down", "impatient retry", "near deadline", "fixed reset"],
)
def test_a_call_in_a_retry_waits_for_a_probe_that_is_near(
    clock, is_async, failures, wait, reset, deadline, expected
):
    leaf, breaker = Flaky(failures), guards.breaker(failures=1, reset=reset)

    async def leaf_async():
        return leaf()

    outcome(breaker(leaf))
    call = guards.deadline(deadline)(guards.retry(wait=wait)(breaker(leaf_async if is_async else leaf)))
    result = outcome(asyncio.run, call()) if is_async else outcome(call)
    assert (result, leaf.calls, clock.seconds) == expected


def test_a_block_made_in_place_is_keyed_by_its_own_function():
    def call(tenant):
        with guards.breaker(failures=1, name="one for each tenant", per=lambda: tenant):
            raise OSError

    assert [outcome(call, tenant) for tenant in "abab"] == ["OSError"] * 2 + ["Unavailable"] * 2
