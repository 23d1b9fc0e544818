import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import misstep


@misstep.tool
def work(label=None):
    return misstep.trace_id()


def test_concurrent_tasks_keep_their_own_traces(captured):
    @misstep.agent
    async def serve(label):
        await asyncio.sleep(0)
        await asyncio.gather(asyncio.to_thread(work, label), asyncio.to_thread(work, label))

    async def main():
        await asyncio.gather(*map(serve, range(5)))

    asyncio.run(main())
    labels = sorted([step.input["label"] for step in trace.steps] for trace in captured.traces)
    assert labels == [[label] * 3 for label in range(5)]


def test_pool_tasks_belong_to_the_run_that_submitted_them(captured):
    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):
            with misstep.agent("run") as run:
                assert pool.submit(work).result() == run.trace_id
        assert pool.submit(misstep.current).result() is None


def test_a_thread_follows_its_run_only_while_the_run_lasts(captured):
    jobs, results = queue.Queue(), queue.Queue()

    def serve():
        while job := jobs.get():
            results.put(job())

    def run_in_worker(job):
        jobs.put(job)
        return results.get()

    with misstep.agent("first") as first:
        threading.Thread(target=serve).start()
        assert run_in_worker(work) == first.trace_id
    assert run_in_worker(work) != first.trace_id
    with misstep.agent("second") as second:
        assert run_in_worker(misstep.bind(work)) == second.trace_id
    jobs.put(None)


def test_traceparent_joins_another_process(collector, run_script):
    misstep.init()
    with misstep.agent("caller") as caller:
        run_script(f"""
            misstep.init()
            with misstep.resume({misstep.traceparent()!r}), misstep.agent("callee"):
                misstep.describe_run(user_id="u")
        """)
    assert misstep.flush()
    callee = collector.steps[0]
    assert (callee.trace_id, callee.parent_step_id, callee.trace.user_id) == (caller.trace_id, caller.id, "u")


@pytest.mark.parametrize("header", [None, "", "junk", f"00-{'0' * 32}-{'1' * 16}-01", 7])
def test_a_bad_traceparent_starts_a_new_trace(captured, header):
    with misstep.resume(header):
        work()
    assert captured.step("work").parent_step_id is None
