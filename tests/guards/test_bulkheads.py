import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import misstep
from misstep import guards
from tests.guards.fakes import events, run_python


def test_threads_and_loops_never_exceed_the_slots():
    shared, inside, seen = guards.bulkhead(3), [], []

    def work(number):
        async def in_a_task():
            async with shared:
                occupy()

        asyncio.run(in_a_task()) if number % 2 else shared(occupy)()

    def occupy():
        inside.append(1)
        seen.append(len(inside))
        time.sleep(0.002)
        inside.pop()

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(work, range(60)))
    assert len(seen) == 60
    assert max(seen) <= 3


def test_a_waiter_that_gives_up_takes_no_slot_with_it():
    async def main():
        call = guards.bulkhead(1, wait=0.05)(asyncio.Event.wait)
        holder = asyncio.create_task(call(finish := asyncio.Event()))
        cancelled = asyncio.create_task(call(finish))
        await asyncio.sleep(0)
        cancelled.cancel()
        with pytest.raises(guards.Unavailable):
            await call(finish)
        finish.set()
        await holder
        return await call(finish)

    assert asyncio.run(main())


def test_a_thread_waits_for_a_slot_no_longer_than_its_deadline():
    shared = guards.bulkhead(1, wait=1000)
    with shared, pytest.raises(guards.DeadlineExceeded), guards.deadline(0.02), shared:
        pass


def test_a_runaway_chain_does_not_starve_its_neighbour():
    """The provider has four connections. The runaway asks for fifty, and does not give them back."""

    async def neighbour_is_served(guard):
        provider = asyncio.Semaphore(4)

        @guard
        async def model(seconds):
            async with provider:
                await asyncio.sleep(seconds)

        @misstep.agent
        async def runaway():
            await asyncio.gather(*(model(60) for _ in range(50)))

        hog = asyncio.create_task(runaway())
        await asyncio.sleep(0.01)
        with misstep.agent("neighbour"):
            call = asyncio.create_task(model(0))
        for _ in range(10):
            await asyncio.sleep(0)
        hog.cancel()
        return call.done() and call.exception() is None

    assert not asyncio.run(neighbour_is_served(lambda function: function))
    assert asyncio.run(neighbour_is_served(guards.bulkhead(2, per="chain")))


def test_a_runaway_chain_spends_only_its_own_budget(captured):
    @misstep.step(kind="llm")
    def model():
        misstep.usage(900, 100)

    @misstep.agent
    @guards.optional
    @guards.budget(5000)
    def chain(calls):
        with ThreadPoolExecutor(1) as pool:
            for _ in range(calls):
                pool.submit(model).result()
        return "done"

    with misstep.agent("root"), guards.budget(20_000) as total:
        assert (chain(10**6), chain(5)) == (None, "done")
    assert total.tokens == 10_000
    assert events(captured.trace.steps[1]) == ["budget_exceeded", "skip_fallback"]


def test_money_is_counted_across_threads_without_any_step():
    with guards.budget(cost_usd=1) as account:
        threads = [threading.Thread(target=guards.spend, args=(10, 0.25)) for _ in range(4)]
        for thread in threads:
            thread.start()
            thread.join()
        with pytest.raises(guards.BudgetExceeded, match=r"\$1"):
            guards.retry(print)()
    assert account.tokens == 40
    guards.check()


def test_collecting_an_abandoned_generator_frees_its_slot_at_any_moment(tmp_path):
    source = """
        import gc
        from misstep import guards

        slot = guards.bulkhead(1, wait=0)
        stream, call = slot(lambda: (yield)), slot(lambda: None)
        for allocations in range(1, 40):
            gc.disable()
            gc.collect()
            cycle = [stream()]
            cycle.append(cycle)
            next(cycle[0])
            del cycle
            gc.set_threshold(gc.get_count()[0] + allocations)
            gc.enable()
            try:
                call()
            except guards.Unavailable:
                gc.collect()
            call()
    """
    assert run_python(source, tmp_path).stderr == ""
