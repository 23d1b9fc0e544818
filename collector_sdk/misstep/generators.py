"""Wraps generators so that what their bodies make current stays out of the code that consumes them."""

import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from typing import Any

from misstep.live import LiveStep, current_step, guard_scope


class Turns:
    """Swaps in a generator's own step and guards while its body runs, whichever context advances it."""

    def __init__(self, step: LiveStep | None) -> None:
        self._step, self._scope = step, guard_scope.get()

    def __enter__(self) -> None:
        self._outside = current_step.get(), guard_scope.get()
        current_step.set(self._step)
        guard_scope.set(self._scope)

    def __exit__(self, *exception: object) -> None:
        self._step, self._scope = current_step.get(), guard_scope.get()
        current_step.set(self._outside[0])
        guard_scope.set(self._outside[1])

    def keep(self, item: Any) -> Any:
        """Sees each item on its way out. What it raises is thrown into the generator."""
        return item

    def end(self, error: BaseException | None) -> None:
        """The generator is finished."""


_Begin = Callable[[tuple[Any, ...], dict[str, Any]], Turns]


def relay_generator(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        turns = begin(args, kwargs)
        try:
            generator = function(*args, **kwargs)
            advance, message = generator.send, None
            while True:
                with turns:
                    item = advance(message)
                try:
                    advance, message = generator.send, (yield turns.keep(item))
                except GeneratorExit:
                    with turns:
                        generator.close()
                    raise
                except BaseException as thrown:
                    advance, message = generator.throw, thrown
        except StopIteration as stop:
            turns.end(None)
            return stop.value
        except BaseException as error:
            turns.end(error)
            raise

    return call


def owned(generator: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, Any]:
    """Hides a new generator from the event loop, which would close it while its wrapper does too."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        # A generator takes the hooks at its first turn. This one is refused before any of its body runs.
        with suppress(TypeError):
            generator.asend("too early").send(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
    return generator


def relay_async_generator(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    async def call(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        turns = begin(args, kwargs)
        try:
            generator = owned(function(*args, **kwargs))
            advance, message = generator.asend, None
            while True:
                with turns:
                    item = await advance(message)
                try:
                    advance, message = generator.asend, (yield turns.keep(item))
                except GeneratorExit:
                    with turns:
                        await generator.aclose()
                    raise
                except BaseException as thrown:
                    advance, message = generator.athrow, thrown
        except StopAsyncIteration:
            turns.end(None)
        except BaseException as error:
            turns.end(error)
            raise

    return call
