"""Makes a call happen once for each input, within one run or workflow."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from typing import Any, overload

from misstep.generators import owned
from misstep.guards.frames import note, own_run
from misstep.guards.guard import Function, Guard
from misstep.guards.keys import Arguments, Handle, Identity, value_key
from misstep.guards.memo import Execution, Memo, private_copy
from misstep.guards.waiting import Signal
from misstep.guards.workflows import Visit
from misstep.live import guard_scope

_Plan = Callable[[tuple[Any, ...], dict[str, Any]], Execution | None]
_POLL_SECONDS = 0.02


class Idempotent(Guard):
    def __init__(self, key: Function | None) -> None:
        self._key = key

    def _planner(self, function: Function, name: str) -> _Plan:
        """Gives a call its execution, or None where there is nobody that it could safely share with."""
        arguments, own_key = Arguments(function), self._key
        in_this_process = function if inspect.isroutine(function) else Identity(function)

        def plan(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Execution | None:
            frame = guard_scope.get()
            while frame is not None and not (frame.open and type(frame) is Visit):
                frame = frame.outer
            handle: Handle
            if frame is not None:
                memo, handle, callee = frame.memo, frame.handles, frame.handles(function)
            elif run := own_run():
                memo = run.state.get(Memo) or run.state.setdefault(Memo, Memo())
                handle, callee = Identity, in_this_process
            else:
                return None
            if own_key:
                return Execution(memo, (callee, value_key(own_key(*args, **kwargs), handle)), name)
            return Execution(memo, (callee, arguments.key(args, kwargs, handle)), name)

        return plan

    def _function(self, function: Function, name: str) -> Function:
        plan = self._planner(function, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            mine = plan(args, kwargs)
            while mine is not None:
                if (first := mine.claim()) is mine:
                    with mine:
                        while mine.runs_elsewhere():
                            Signal().wait(_POLL_SECONDS)
                        return _reuse(mine, name) if mine.restore() else mine.keep(function(*args, **kwargs))
                if first.encloses_caller():
                    break
                while signal := first.signal():
                    signal.wait()
                if first.has_result or first.error:
                    return _reuse(first, name)
            return function(*args, **kwargs)

        return call

    def _coroutine(self, function: Function, name: str) -> Function:
        plan = self._planner(function, name)

        async def call(*args: Any, **kwargs: Any) -> Any:
            mine = plan(args, kwargs)
            while mine is not None:
                if (first := mine.claim()) is mine:
                    with mine:
                        while mine.runs_elsewhere():
                            await Signal().wait_async(_POLL_SECONDS)
                        if mine.restore():
                            return _reuse(mine, name)
                        return mine.keep(await function(*args, **kwargs))
                if first.encloses_caller():
                    break
                while signal := first.signal():
                    await signal.wait_async()
                if first.has_result or first.error:
                    return _reuse(first, name)
            return await function(*args, **kwargs)

        return call

    # Streams do not wait for each other, as one consumer may be reading both. A finished one is replayed.

    def _generator(self, function: Function, name: str) -> Function:
        plan = self._planner(function, name)

        def call(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            if (mine := plan(args, kwargs)) is None:
                return (yield from function(*args, **kwargs))
            if earlier := mine.finished_before():
                items, returned = _reuse(earlier, name)
                yield from items
                return returned
            items = []
            with closing(function(*args, **kwargs)) as generator:
                try:
                    while True:
                        items.append(private_copy(item := next(generator)))
                        yield item
                except StopIteration as stop:
                    mine.publish((items, stop.value))
                    return stop.value

        return call

    def _async_generator(self, function: Function, name: str) -> Function:
        plan = self._planner(function, name)

        async def call(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            mine, items = plan(args, kwargs), []
            if earlier := mine and mine.finished_before():
                for item in _reuse(earlier, name):
                    yield item
                return
            async with aclosing(owned(function(*args, **kwargs))) as generator:
                async for item in generator:
                    if mine:
                        items.append(private_copy(item))
                    yield item
            if mine:
                mine.publish(items)

        return call


def _reuse(execution: Execution, name: str) -> Any:
    note("reused", of=name)
    if execution.error and not execution.has_result:
        raise execution.error
    return execution.result()


@overload
def idempotent[F: Function](function: F, /) -> F: ...
@overload
def idempotent(*, key: Function | None = None) -> Idempotent: ...
def idempotent(function: Any = None, /, *, key: Function | None = None) -> Any:
    """Within one run or `workflow`, equal calls share one execution. Each gets a copy of the result.

    Failures are not kept. `key` takes the function's arguments and returns what makes two calls equal.
    """
    return Idempotent(key).or_applied_to(function)
