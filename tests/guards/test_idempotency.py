import asyncio
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import numpy as np
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import misstep
from misstep import guards
from tests.guards.fakes import Flaky


@pytest.fixture(params=["run", "workflow"])
def scope(request):
    with misstep.agent("run") if request.param == "run" else guards.workflow("order-1"):
        yield


def counted():
    calls = []
    return guards.idempotent(lambda *args, **kwargs: calls.append(1) or len(calls))


def test_nothing_is_shared_between_runs_or_outside_them():
    call = counted()
    assert [call(), call()] == [1, 2]
    assert [misstep.agent(lambda: (call(), call()))() for _ in range(2)] == [(3, 3), (4, 4)]
    assert [guards.workflow(name)(call)() for name in ("a", "b", "a")] == [5, 6, 5]


def test_a_worker_that_outlives_the_run_it_began_in_shares_nothing():
    call = counted()

    async def worker():
        return call(), call()

    async def main():
        with misstep.agent("first"):
            task = asyncio.create_task(worker())
        return await task

    assert asyncio.run(main()) == (1, 2)


def test_the_way_arguments_are_passed_does_not_count(scope):
    calls = []

    @guards.idempotent
    def search(query, limit=5, *, filters=None):
        calls.append(query)

    search("a"), search("a", 5), search(limit=5, query="a", filters=None)
    search("b", filters={"x": 1, "y": {2, 3}}), search("b", filters={"y": {3, 2}, "x": 1})
    assert calls == ["a", "b"]


@dataclass
class Query:
    text: str
    user: str = field(default="", repr=False)


class Form(pydantic.BaseModel):
    text: str


class Plain:
    def __init__(self, text):
        self.text = text


def test_values_that_only_look_alike_are_told_apart(scope):
    values = [1, 1.0, True, "1", b"1", [1], (1,), {1}, {1: 1}, {"1": 1}, None, Decimal(1), date(2020, 1, 1)]
    values += [Query("a", "ann"), Query("a", "bob"), Form(text="a"), Form(text="b"), Plain("a"), Plain("b")]
    values += ["x" * 300_000 + end for end in "ab"] + [np.arange(5000), np.arange(5000).clip(max=4998)]
    opaque = [object(), object(), threading.Lock(), threading.Lock(), lambda: 1, lambda: 2]
    call = counted()
    first = [call(value) for value in values + opaque]
    assert len(set(first)) == len(first)
    assert [call(value) for value in deepcopy(values) + opaque] == first


json_like = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.floats() | st.text("a1", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.tuples(inner) | st.dictionaries(st.just("k"), inner),
)


@given(json_like, json_like)
def test_two_calls_share_exactly_when_their_input_is_the_same(one, other):
    call = counted()
    with misstep.agent("run"):
        assert (call(one) == call(other)) == (repr(one) == repr(other))
        assert call(deepcopy(one)) == 1


def test_a_changed_argument_is_a_new_call_even_beside_a_client(scope):
    call, request = counted(), {"client": threading.Lock(), "text": "a"}
    assert [call(request), call(request)] == [1, 1]
    request["text"] = "b"
    assert call(request) == 2


def test_methods_are_keyed_by_their_object(scope):
    class Account:
        def __init__(self, owner):
            self._owner, self.calls = owner, 0

        @guards.idempotent
        def balance(self):
            self.calls += 1
            return self._owner

    ann, bob = Account("ann"), Account("bob")
    assert [ann.balance(), bob.balance(), ann.balance(), ann.calls] == ["ann", "bob", "ann", 1]


def test_a_key_of_ones_own(scope):
    charge = guards.idempotent(key=lambda order, note: order)(lambda order, note: note)
    assert [charge(1, "first"), charge(1, "again"), charge(2, "other")] == ["first", "first", "other"]


def test_failures_and_incomplete_results_are_not_kept(scope):
    call = guards.idempotent(Flaky(1))
    with pytest.raises(ConnectionError):
        call()
    assert call() == "ok"
    call = guards.idempotent(guards.best_effort(Flaky(1)))
    assert [call().complete, call().complete] == [False, True]


def test_one_callers_change_does_not_reach_another(scope):
    call = guards.idempotent(lambda: {"items": [Query("a")]})
    for _ in range(3):
        result = call()
        assert result == {"items": [Query("a")]}
        result["items"][0].text = "changed"


@pytest.mark.parametrize("fails", [False, True])
def test_concurrent_duplicates_share_one_execution(scope, fails):
    work, together = Flaky(fails), threading.Barrier(8)

    @guards.idempotent
    def slow():
        time.sleep(0.3)
        return [work()]

    def call(_):
        together.wait()
        with contextlib.suppress(ConnectionError):
            return slow()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(8))) == [None if fails else ["ok"]] * 8
    assert work.calls == 1


def test_a_waiting_task_takes_over_from_a_cancelled_one(scope):
    started = []

    @guards.idempotent
    async def fetch():
        started.append(1)
        return await asyncio.sleep(0.01, "page")

    async def main():
        first, *others = (asyncio.create_task(fetch()) for _ in range(4))
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.gather(*others)

    assert (asyncio.run(main()), len(started)) == (["page"] * 3, 2)


def test_a_call_does_not_wait_for_itself(scope):
    depth = []

    @guards.idempotent
    def again():
        depth.append(1)
        return again() if len(depth) < 3 else "out"

    assert again() == "out"


def test_a_finished_stream_is_replayed(scope):
    runs = []

    @guards.idempotent
    def stream():
        runs.append("sync")
        yield from "ab"

    @guards.idempotent
    async def stream_async():
        runs.append("async")
        yield "a"

    async def drain():
        return [item async for item in stream_async()]

    next(stream())
    assert [list(stream()), list(stream())] == [["a", "b"]] * 2
    assert [asyncio.run(drain()), asyncio.run(drain())] == [["a"]] * 2
    assert runs == ["sync", "sync", "async"]
