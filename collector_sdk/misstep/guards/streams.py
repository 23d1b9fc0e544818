"""Lets a guard act on a generator until its first item. After that, starting again would repeat items."""

from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from typing import Any

from misstep.generators import owned
from misstep.guards.guard import Function

_EMPTY = object()


def primed(function: Function) -> Function:
    """A function that runs the generator up to its first item, and returns one that goes on from there."""

    def start(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        try:
            return _continue(generator, next(generator))
        except StopIteration as stop:
            return _finished(stop.value)

    return start


def primed_async(function: Function) -> Function:
    async def start(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = owned(function(*args, **kwargs))
        return owned(_continue_async(generator, await anext(generator, _EMPTY)))

    return start


def streaming(start: Function) -> Function:
    """The generator function for a function that returns an iterable."""

    def call(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        items = start(*args, **kwargs)
        return (yield from () if items is None else items)

    return call


def streaming_async(start: Function) -> Function:
    async def call(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        items = await start(*args, **kwargs)
        if isinstance(items, AsyncGenerator):
            async with aclosing(items):
                async for item in items:
                    yield item
        else:
            for item in items or ():
                yield item

    return call


def _continue(generator: Generator[Any, Any, Any], item: Any) -> Generator[Any, Any, Any]:
    with closing(generator):
        try:
            while True:
                try:
                    sent = yield item
                except Exception as thrown:
                    item = generator.throw(thrown)
                else:
                    item = generator.send(sent)
        except StopIteration as stop:
            return stop.value


def _finished(result: Any) -> Generator[Any, Any, Any]:
    yield from ()
    return result


async def _continue_async(generator: AsyncGenerator[Any, Any], first: Any) -> AsyncGenerator[Any, Any]:
    async with aclosing(generator):
        if first is not _EMPTY:
            yield first
            async for item in generator:
                yield item
