"""What makes a guard a decorator of any sort of function, and a block."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing
from functools import wraps
from typing import Any, cast

from misstep import propagation
from misstep.generators import Turns, owned, relay_async_generator, relay_generator
from misstep.guards.frames import Frame
from misstep.live import current_step, guard_scope
from misstep.wrapping import is_async

Function = Callable[..., Any]

_MADE_BY = "_misstep_guard"


class Guard:
    """A decorator whose result is the same sort of function as it was given."""

    def __call__[F: Function](self, function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        if not callable(function):
            raise TypeError(f"A guard decorates a function, not {function!r}. Give its options by name.")
        follow_threads()
        name = str(getattr(function, "__name__", type(function).__name__))
        if inspect.isasyncgenfunction(function):
            wrapper = relay_async_generator(self._async_generator(function, name), _CheckedTurns)
        elif inspect.isgeneratorfunction(function):
            wrapper = relay_generator(self._generator(function, name), _CheckedTurns)
        elif is_async(function):
            wrapper = self._coroutine(function, name)
        else:
            wrapper = self._function(function, name)
        vars(wraps(function)(wrapper))[_MADE_BY] = self, function
        return cast(F, wrapper)

    def or_applied_to(self, function: Function | None) -> Any:
        """Serves both `@guard(...)` and a bare `@guard`."""
        if isinstance(function, type):
            raise TypeError(f"A guard takes its options by name, as in on={function.__name__}.")
        return self if function is None else self(function)

    def _function(self, function: Function, name: str) -> Function:
        raise NotImplementedError

    def _coroutine(self, function: Function, name: str) -> Function:
        raise NotImplementedError

    def _generator(self, function: Function, name: str) -> Function:
        raise TypeError(f"This guard needs a whole result, and {name} is a generator.")

    def _async_generator(self, function: Function, name: str) -> Function:
        return Guard._generator(self, function, name)


class BlockGuard[T: Frame](Guard):
    """A guard that runs each call or block in one frame. Any number of threads and tasks may share it."""

    def __init__(self) -> None:
        self._entered: dict[Frame, None] = {}

    def _frame(self, name: str | None) -> T:
        """`name` is the decorated function's, and None for a block."""
        raise NotImplementedError

    def __enter__(self) -> T:
        follow_threads()
        frame = self._frame(None).__enter__()
        self._entered[frame] = None
        return frame

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leaving().__exit__(kind, error, traceback)

    async def __aenter__(self) -> T:
        follow_threads()
        frame = await self._frame(None).__aenter__()
        self._entered[frame] = None
        return frame

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._leaving().__aexit__(kind, error, traceback)

    def _leaving(self) -> Frame:
        """The caller's own entry. A generator may leave its block from a context that has none."""
        frame: Frame | None = guard_scope.get()
        while frame is not None and frame not in self._entered:
            frame = frame.outer
        if frame is None:
            return self._entered.popitem()[0]
        del self._entered[frame]
        return frame

    def _function(self, function: Function, name: str) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._frame(name):
                return function(*args, **kwargs)

        return call

    def _coroutine(self, function: Function, name: str) -> Function:
        async def call(*args: Any, **kwargs: Any) -> Any:
            async with self._frame(name):
                return await function(*args, **kwargs)

        return call

    def _generator(self, function: Function, name: str) -> Function:
        def call(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with self._frame(name) as frame:
                frame.pause()
                return (yield from function(*args, **kwargs))

        return call

    def _async_generator(self, function: Function, name: str) -> Function:
        async def call(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            async with self._frame(name) as frame, aclosing(owned(function(*args, **kwargs))) as items:
                async for item in items:
                    frame.pause()
                    yield item
                    frame.resume()

        return call


class _CheckedTurns(Turns):
    """A guarded generator yields nothing more once a limit around it has run out."""

    def __init__(self, *call: object) -> None:
        super().__init__(current_step.get())

    def keep(self, item: Any) -> Any:
        if self._scope is not None:
            self._scope.check()
        return item


def substitute(function: Function, replacement: Function) -> Function:
    """The guards on `function`, with their state, around `replacement`. For stubs in tests and replays."""
    if inspect.ismethod(function):
        function = function.__func__
    inner = getattr(function, "__wrapped__", None)
    if inner is None:
        return wraps(function)(replacement)
    guard, guarded = getattr(function, _MADE_BY, (None, None))
    replaced = substitute(inner, replacement)
    # Any other decorator copies the attribute from the function that it wraps.
    return cast(Function, guard(replaced)) if guard and guarded is inner else replaced


def follow_threads() -> None:
    if propagation.following:
        propagation.follow_threads()
