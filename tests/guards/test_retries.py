import asyncio
import inspect
import threading
import time
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from email.message import Message
from email.utils import formatdate
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import anthropic
import httpx
import openai
import pytest
import requests

import misstep
from misstep import guards
from misstep.guards.guard import substitute
from tests.guards.fakes import Flaky, events

pytestmark = pytest.mark.usefixtures("clock")


def directly(inner):
    return inner()


def wrapped(inner):
    try:
        return inner()
    except Exception as error:
        raise RuntimeError("the layer below failed") from error


def hidden(inner):
    try:
        return inner()
    except Exception:
        raise RuntimeError("the layer below failed") from None


def quoted(inner):
    try:
        return inner()
    except Exception as error:
        below = error
    raise RuntimeError(below)


def in_a_pool(inner):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(inner).result()


def in_a_shared_queue(inner):
    with guards.detached(), ThreadPool(1) as pool:
        return pool.apply(inner)


def in_a_task_group(inner):
    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.to_thread(inner))

    return asyncio.run(main())


@pytest.mark.parametrize(
    "via", [directly, wrapped, hidden, quoted, in_a_pool, in_a_shared_queue, in_a_task_group]
)
@pytest.mark.parametrize("error", [ConnectionError, ConnectionError("always this one")])
def test_five_layers_make_three_calls_each_time(via, error):
    leaf = Flaky(error=error)
    layer = guards.retry(attempts=3)(leaf)
    for _ in range(4):
        layer = guards.retry(attempts=3)(lambda inner=layer: via(inner))
    for calls in (3, 6):
        with pytest.raises((ConnectionError, RuntimeError, ExceptionGroup)):
            layer()
        assert leaf.calls == calls


def test_a_function_that_calls_itself_is_layers_too():
    leaf = Flaky()

    @guards.retry
    async def descend(depth):
        return await asyncio.create_task(descend(depth - 1)) if depth else leaf()

    with pytest.raises(ConnectionError):
        asyncio.run(descend(4))
    assert leaf.calls == 3


def test_concurrent_callers_that_meet_one_exception_object_each_get_their_attempts():
    error, calls = ConnectionError(), []
    slow_began, quick_ended = threading.Event(), threading.Event()

    @guards.retry
    def call(who):
        calls.append(who)
        if who == "slow":
            slow_began.set()
            quick_ended.wait()
        raise error

    with ThreadPoolExecutor(2) as pool:
        pool.submit(call, "slow")
        slow_began.wait()
        pool.submit(call, "quick").exception()
        quick_ended.set()
    assert (calls.count("slow"), calls.count("quick")) == (3, 3)


def test_a_layer_still_retries_its_own_errors_and_those_left_untried_below():
    leaf, own = Flaky(2), Flaky(2, ValueError)
    assert guards.retry(guards.retry(on=KeyError)(leaf))() == "ok"

    @guards.retry
    def layer():
        with guards.optional():
            guards.retry(Flaky())()
        return own()

    assert layer() == "ok"


def test_a_stop_is_not_retried_but_the_fallback_that_handles_it_is():
    refused = Flaky(error=guards.Unavailable("down"))
    with pytest.raises(guards.Unavailable):
        guards.retry(refused)()
    behind = Flaky(error=guards.DeadlineExceeded)
    with pytest.raises(RuntimeError):
        guards.retry(lambda: wrapped(behind))()
    assert (refused.calls, behind.calls) == (1, 1)
    assert guards.fallback(guards.retry(Flaky(2)))(behind)() == "ok"


@pytest.mark.parametrize(
    "error", [KeyboardInterrupt, asyncio.CancelledError, type("GraphInterrupt", (Exception,), {})]
)
def test_control_flow_is_never_retried(error):
    leaf = Flaky(error=error)
    with pytest.raises(error):
        guards.retry(on=BaseException)(leaf)()
    assert leaf.calls == 1


def test_on_takes_a_test_and_looks_into_groups():
    assert guards.retry(on=lambda error: "busy" in str(error))(Flaky(2, OSError("busy")))() == "ok"
    assert guards.retry(on=OSError)(Flaky(2, ExceptionGroup("", [OSError()])))() == "ok"
    with pytest.raises(ExceptionGroup):
        guards.retry(on=OSError)(Flaky(1, ExceptionGroup("", [OSError(), KeyError()])))()


def test_pauses_double_with_jitter_up_to_the_limit_and_are_recorded(captured):
    assert misstep.tool(guards.retry(attempts=6, wait=1, max_wait=10)(Flaky(5)))() == "ok"
    step = captured.step("flaky")
    waits = [event.attributes["wait"] for event in step.events]
    assert events(step) == ["retry"] * 5
    assert all(least < wait < 1.5 * least for wait, least in zip(waits, (1, 2, 4), strict=False))
    assert waits[-1] == 10


def busy(shape, value):
    request = httpx.Request("GET", "http://127.0.0.1/")
    response = httpx.Response(429, headers={"Retry-After": value}, request=request)
    if shape == "httpx":
        return httpx.HTTPStatusError("busy", request=request, response=response)
    if shape == "requests":
        reply = requests.Response()
        reply.status_code, reply.headers["Retry-After"] = 429, value
        return requests.HTTPError(response=reply)
    if shape == "urllib":
        headers = Message()
        headers["Retry-After"] = value
        return urllib.error.HTTPError("http://127.0.0.1/", 429, "busy", headers, None)
    if shape in ("openai", "anthropic"):
        return {"openai": openai, "anthropic": anthropic}[shape].RateLimitError(
            "", response=response, body=None
        )
    error = RuntimeError()
    if shape == "attribute":
        error.retry_after = value
    else:
        error.__cause__ = OSError()
        error.__cause__.response = SimpleNamespace(headers={"RETRY-AFTER": value})
    return error


@pytest.mark.parametrize(
    "shape", ["httpx", "requests", "urllib", "openai", "anthropic", "attribute", "cause"]
)
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(clock, shape, as_date):
    error = busy(shape, formatdate(time.time() + 20, usegmt=True) if as_date else "20")
    assert guards.retry(Flaky(1, error))() == "ok"
    assert (17 if as_date else 20) <= clock.seconds < 20.1


@pytest.mark.parametrize("value", ["", "soon", "-5", "nan", "Mon, 01 Jan 1990 00:00:00 GMT"])
def test_a_senseless_retry_after_leaves_the_backoff(clock, value):
    assert guards.retry(Flaky(1, busy("httpx", value)))() == "ok"
    assert 0.1 <= clock.seconds <= 0.15


def test_a_fallback_does_not_wait_for_the_provider_that_it_replaces(clock):
    assert guards.fallback(guards.retry(Flaky(2)))(Flaky(1, busy("openai", "3600")))() == "ok"
    assert clock.seconds < 1


def test_no_pause_outlasts_the_limit_or_the_deadline(clock):
    with pytest.raises(httpx.HTTPStatusError):
        guards.retry(guards.retry(Flaky(1, busy("httpx", "3600"))))()
    with pytest.raises(guards.DeadlineExceeded) as raised, guards.deadline(5):
        guards.retry(wait=10)(Flaky(1))()
    assert isinstance(raised.value.__cause__, ConnectionError)
    assert clock.seconds == 0


def test_blocks():
    leaf = Flaky(2)
    for attempt in guards.retry():
        with attempt:
            leaf()
    assert (leaf.calls, attempt.number) == (3, 3)

    async def main(leaf):
        async for outer in guards.retry():
            with outer:
                async for inner in guards.retry():
                    with inner:
                        leaf()

    with pytest.raises(ConnectionError):
        asyncio.run(main(leaf := Flaky()))
    assert leaf.calls == 3


def test_a_stream_is_retried_only_until_its_first_item():
    connect, connect_async = Flaky(2), Flaky(2)

    @guards.retry
    def stream():
        sent = yield connect()
        yield sent
        raise ConnectionError

    @guards.retry
    async def stream_async():
        yield connect_async()
        raise ConnectionError

    async def drain():
        items = stream_async()
        assert await anext(items) == "ok"
        with pytest.raises(ConnectionError):
            await anext(items)

    assert inspect.isgeneratorfunction(stream)
    items = stream()
    assert (next(items), items.send("echo")) == ("ok", "echo")
    with pytest.raises(ConnectionError):
        next(items)
    asyncio.run(drain())
    assert (connect.calls, connect_async.calls) == (3, 3)


def test_a_stub_can_be_put_under_the_guards():
    stub = Flaky(2)
    real = misstep.tool(guards.retry(misstep.step(guards.breaker(Flaky()))))
    assert substitute(real, lambda: stub())() == "ok"


def test_methods_keep_their_signatures():
    class Client:
        @guards.retry
        def get(self, path: str) -> str:
            return path

        @guards.retry
        @classmethod
        def make(cls):
            return cls()

    assert Client.make().get("/") == "/"
    assert str(inspect.signature(Client().get)) == "(path: str) -> str"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: guards.retry(attempts=0), "attempts must be"),
        (lambda: guards.retry(wait=float("nan")), "wait must be"),
        (lambda: guards.retry(on="OSError"), "on must be"),
        (lambda: guards.retry(OSError), "on=OSError"),
        (lambda: guards.retry(3), "by name"),
        (lambda: guards.breaker(per="user"), "per must be"),
        (lambda: guards.deadline("30"), "seconds must be"),
        (lambda: guards.bulkhead(0), "slots must be"),
        (lambda: guards.budget(), "needs tokens"),
        (lambda: guards.workflow(None), "needs an id"),
        (lambda: guards.fallback("n/a"), "optional"),
    ],
)
def test_a_wrong_option_is_refused_at_once(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    ("on", "deadline", "least", "most"),
    [(ConnectionError, None, 13, 19.5), (ConnectionError, 11, 5.5, 9), (KeyError, None, 3, 4.5)],
)
def test_the_last_attempt_has_the_pause_of_a_retry_that_it_withholds(clock, on, deadline, least, most):
    with pytest.raises(ConnectionError), guards.deadline(deadline):
        guards.retry(on=on, wait=10)(guards.retry(wait=1)(leaf := Flaky()))()
    assert leaf.calls == 3
    assert least <= clock.seconds <= most
