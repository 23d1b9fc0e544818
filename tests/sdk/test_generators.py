import asyncio
from contextvars import Context

import pytest

import misstep
from misstep import guards


def parents(captured):
    names = {step.step_id: step.name for step in captured.steps}
    return {step.name: names.get(step.parent_step_id) for step in captured.steps}


def test_async_generators_nest_and_last_until_exhausted(captured):
    @misstep.step
    async def inner():
        yield "a"
        with misstep.step("deep"):
            yield "b"

    @misstep.step
    async def outer():
        async for piece in inner():
            with misstep.step(f"shout {piece}"):
                yield piece.upper()

    async def main():
        async with misstep.agent("main"):
            async for piece in outer():
                with misstep.step(f"show {piece}"):
                    pass

    asyncio.run(main())
    assert parents(captured) == {
        "main": None,
        "outer": "main",
        "inner": "outer",
        "deep": "inner",
        **dict.fromkeys(["shout a", "shout b"], "outer"),
        **dict.fromkeys(["show A", "show B"], "main"),
    }
    assert [step.name for step in captured.steps][-3:] == ["inner", "outer", "main"]
    assert captured.step("outer").output == "AB"


def test_closing_an_async_generator_ends_its_step(captured):
    @misstep.step
    async def count():
        yield 1
        yield 2

    async def main():
        numbers = count()
        await anext(numbers)
        assert not captured.steps
        await numbers.aclose()

    asyncio.run(main())
    assert (captured.step("count").status, captured.step("count").output) == ("ok", [1])


def pieces():
    with misstep.step("block"):
        yield 1
        yield 2


@pytest.mark.parametrize("generate", [pieces, misstep.step(pieces)])
def test_a_generator_advanced_from_two_contexts(captured, generate):
    first, second, generator = Context(), Context(), generate()
    assert [first.run(next, generator), *second.run(list, generator)] == [1, 2]
    assert captured.step("block").trace_id == captured.trace.trace_id
    assert first.run(misstep.current) is second.run(misstep.current) is None


def test_an_abandoned_generator_does_not_capture_later_runs(captured):
    with misstep.agent("first"):
        generator = pieces()
        next(generator)
    generator.close()
    assert misstep.current() is None


def test_send_throw_and_return_pass_through(captured):
    @misstep.step
    def echo():
        try:
            yield (yield "ready")
        except KeyError:
            return "caught"

    generator = echo()
    assert (next(generator), generator.send("hi")) == ("ready", "hi")
    with pytest.raises(StopIteration, match="caught"):
        generator.throw(KeyError())
    assert captured.step("echo").status == "ok"


def test_an_endless_stream_is_kept_in_part(captured):
    @misstep.step
    def stream():
        yield from ["word " * 100] * 5000

    assert sum(1 for _ in stream()) == 5000
    assert captured.step("stream").marks == ["cut"]
    assert len(captured.step("stream").output) < 300_000


@pytest.mark.parametrize("wrap", [misstep.step, guards.breaker, guards.retry, guards.idempotent])
def test_an_async_generator_left_open_at_the_loops_end_is_closed_once(captured, wrap):
    held, happened = [], []

    async def words():
        try:
            yield "first"
        finally:
            await asyncio.sleep(0)
            happened.append("cleaned up")

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda loop, about: happened.append(about))
        held.append(wrap(words)())
        assert await anext(held[0]) == "first"

    asyncio.run(main())
    assert happened == ["cleaned up"]
    assert all(step.status == "ok" for step in captured.steps)
