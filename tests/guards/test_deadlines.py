import asyncio
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
import uvloop

import misstep
from misstep import guards
from misstep_analysis.diagnosis import diagnose
from tests.guards.fakes import events, run_python


def test_a_sync_block_that_overran_raises_as_it_ends(clock, captured):
    with pytest.raises(guards.DeadlineExceeded, match="30 s"), misstep.agent("run"), guards.deadline(30):
        clock.sleep(31)
    assert events(captured.step("run")) == ["deadline_exceeded"]
    assert guards.remaining() is None


def test_an_error_of_the_block_is_not_hidden(clock):
    @guards.deadline(1)
    def slow():
        clock.sleep(2)
        raise KeyError

    with pytest.raises(KeyError):
        slow()


def test_no_step_starts_after_expiry(clock):
    calls = []

    @misstep.tool
    def poll():
        calls.append(clock.sleep(1))

    with pytest.raises(guards.DeadlineExceeded):
        guards.deadline(3)(lambda: [poll() for _ in range(100)])()
    assert len(calls) == 3


def test_inner_deadlines_only_tighten_and_a_reserve_is_left_for_the_fallback(clock):
    @guards.fallback(guards.remaining)
    @guards.deadline(reserve=5)
    def work():
        while True:
            clock.sleep(1)
            guards.check()

    with guards.deadline(30):
        assert guards.deadline(60)(guards.remaining)() == 30
        assert guards.deadline(10)(guards.remaining)() == 10
        assert work() == 5


def test_it_reaches_threads_without_init(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        from threading import Thread
        from misstep import guards

        with ThreadPoolExecutor(1) as pool:
            with guards.deadline(30):
                print(pool.submit(guards.remaining).result() > 0)
                (thread := Thread(target=lambda: print(guards.remaining() > 0))).start()
                thread.join()
            print(pool.submit(guards.remaining).result())
    """
    assert run_python(source, tmp_path).stdout.split() == ["True", "True", "None"]


def test_expiry_binds_abandoned_work_but_not_a_worker_started_on_the_way(clock):
    jobs, results, go_on = queue.Queue(), queue.Queue(), threading.Event()
    worker = threading.Thread(target=lambda: results.put(jobs.get()()), daemon=True)
    with ThreadPoolExecutor(1) as pool:
        with guards.optional(), guards.deadline(1):
            worker.start()
            abandoned = pool.submit(lambda: go_on.wait() and guards.check())
            clock.sleep(2)
        go_on.set()
        assert isinstance(abandoned.exception(), guards.DeadlineExceeded)
    jobs.put(guards.remaining)
    assert results.get() is None


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_expiry_cancels_every_child_and_leaves_no_zombie(captured, run):
    @misstep.agent
    async def child():
        await asyncio.sleep(60)

    @misstep.agent
    async def root():
        with guards.optional():
            async with guards.deadline(0.05):
                stray = asyncio.create_task(child())
                await asyncio.gather(child(), child())
        assert stray.cancelled()
        assert asyncio.current_task().cancelling() == 0

    run(root())
    assert [step.status for step in captured.steps] == ["cancelled"] * 3 + ["ok"]
    assert "zombie" not in {finding.kind for finding in diagnose(captured.trace).findings}


def test_shielded_detached_and_timely_work_goes_on():
    async def main():
        async with guards.deadline(0.01):
            timely = asyncio.create_task(asyncio.sleep(0.1, "timely"))
        with guards.optional():
            async with guards.deadline(0.02):
                with guards.detached():
                    free = asyncio.create_task(asyncio.sleep(0.1, "free"))
                await asyncio.shield(commit := asyncio.create_task(asyncio.sleep(0.2, "commit")))
        return await asyncio.gather(timely, free, commit)

    assert asyncio.run(main()) == ["timely", "free", "commit"]


async def plain_with():
    with guards.deadline(0.02):
        await asyncio.sleep(60)


async def nested():
    async with guards.deadline(0.02), guards.deadline(60):
        await asyncio.sleep(60)


async def blocking():
    async with guards.deadline(0.01):
        time.sleep(0.02)


@guards.retry(attempts=1000, wait=0)
@guards.deadline(0.02)
async def retried():
    await asyncio.sleep(60)


@pytest.mark.parametrize("main", [plain_with, nested, blocking, retried])
def test_async_forms(main):
    with pytest.raises(guards.DeadlineExceeded):
        asyncio.run(asyncio.wait_for(main(), 10))


def test_a_sync_block_stops_a_loop_run_inside_it():
    finished = []

    async def main():
        finished.append(await asyncio.sleep(10))

    with pytest.raises(guards.DeadlineExceeded), guards.deadline(0.05):
        asyncio.run(main())
    assert not finished


def test_a_cancellation_from_outside_stays_one():
    async def main():
        task = asyncio.create_task(guards.deadline(60)(asyncio.sleep)(60))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())


def test_one_guard_serves_many_tasks():
    shared = guards.deadline(0.2)

    async def work(seconds):
        async with shared:
            return await asyncio.sleep(seconds, seconds)

    async def main():
        return await asyncio.gather(work(0), work(60), work(0.001), return_exceptions=True)

    quick, slow, other = asyncio.run(main())
    assert (quick, type(slow), other) == (0, guards.DeadlineExceeded, 0.001)


def test_a_generator_is_bound_and_its_consumer_is_not(clock):
    @guards.deadline(2.5)
    def ticks():
        while True:
            yield clock.sleep(1)

    seen = []
    with pytest.raises(guards.DeadlineExceeded):
        seen.extend(guards.remaining() for _ in ticks())
    assert seen == [None, None]


def test_an_async_generator_is_cancelled_only_in_its_own_body():
    @guards.deadline(0.2)
    async def stream():
        yield 1
        await asyncio.sleep(60)

    async def main():
        items = stream()
        await anext(items)
        await asyncio.sleep(0.25)
        with pytest.raises(guards.DeadlineExceeded):
            await anext(items)

    asyncio.run(main())


def test_it_crosses_http(clock):
    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            with guards.deadline(60, headers=self.headers):
                self.send_response(200, str(guards.remaining()))
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.handle_request).start()
        with guards.deadline(7):
            url = f"http://127.0.0.1:{server.server_port}"
            assert httpx.get(url, headers=guards.headers(), trust_env=False).reason_phrase == "7.0"


@pytest.mark.parametrize("value", ["", "soon", "9" * 400, None])
def test_a_bad_header_is_ignored(clock, value):
    with guards.deadline(60, headers={"Misstep-Deadline-Ms": value}):
        assert guards.remaining() == 60
