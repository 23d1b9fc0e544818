"""What to do instead of failing: call something else, go without, or return what there is."""

import inspect
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, overload

from misstep.guards.errors import Degraded, Errors, matcher
from misstep.guards.frames import Frame, enclosing, note
from misstep.guards.guard import Function, Guard
from misstep.guards.streams import primed, primed_async, streaming, streaming_async
from misstep.live import current
from misstep.wrapping import is_async


@dataclass(frozen=True, slots=True)
class Partial[T]:
    """A result that says whether it is whole, and if not, why."""

    value: T | None
    complete: bool = True
    reason: str | None = None


class Fallback(Guard):
    """Calls `alternative` with the same arguments when the function fails."""

    def __init__(self, alternative: Function, on: Errors, action: str = "fallback") -> None:
        if not callable(alternative):
            raise TypeError(f"A fallback is a function, not {alternative!r}. For a value, use optional().")
        self._alternative, self._matches, self._action = alternative, matcher(on), action

    def _function(self, function: Function, name: str) -> Function:
        if is_async(self._alternative):
            raise TypeError(f"{name} is not async, so its fallback cannot be.")

        def call(*args: Any, **kwargs: Any) -> Any:
            since = _next_sequence()
            try:
                return function(*args, **kwargs)
            except Exception as error:
                if not self._matches(error):
                    raise
                with self._recorded(name, error, since):
                    return self._alternative(*args, **kwargs)

        return call

    def _coroutine(self, function: Function, name: str) -> Function:
        async def call(*args: Any, **kwargs: Any) -> Any:
            since = _next_sequence()
            try:
                return await function(*args, **kwargs)
            except Exception as error:
                if not self._matches(error):
                    raise
                with self._recorded(name, error, since):
                    result = self._alternative(*args, **kwargs)
                    return await result if inspect.isawaitable(result) else result

        return call

    def _generator(self, function: Function, name: str) -> Function:
        return streaming(self._function(primed(function), name))

    def _async_generator(self, function: Function, name: str) -> Function:
        return streaming_async(self._coroutine(primed_async(function), name))

    @contextmanager
    def _recorded(self, name: str | None, error: BaseException, since: int) -> Iterator[None]:
        """Diagnosis takes a fallback as making its error good, so it is recorded only once it has worked."""
        try:
            yield
        except Exception:
            note("fallback_failed", of=name, error=type(error).__name__)
            raise
        note(self._action, of=name, error=type(error).__name__, since_sequence=since)


class Optional(Fallback):
    """As a block, it ends the block at the error and goes on."""

    def __init__(self, default: object, on: Errors) -> None:
        super().__init__(lambda *args, **kwargs: deepcopy(default), on, "skip_fallback")

    def __enter__(self) -> None:
        self._since = _next_sequence()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is None or not self._matches(error):
            return False
        with self._recorded(None, error, self._since):
            return True

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return self.__exit__(kind, error, traceback)


class _Progress(Frame):
    value: Any = None

    def __init__(self, name: str) -> None:
        self._name, self._since = name, _next_sequence()

    def salvage(self, error: Exception) -> Partial[Any]:
        if not matcher(Exception)(error):
            raise error
        kind = type(error).__name__
        note("partial_fallback", "incomplete", of=self._name, error=kind, since_sequence=self._since)
        return Partial(error.result if isinstance(error, Degraded) else self.value, False, f"{kind}: {error}")


class _BestEffort(Guard):
    def _function(self, function: Function, name: str) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            so_far = _Progress(name)
            try:
                with so_far:
                    return Partial(function(*args, **kwargs))
            except Exception as error:
                return so_far.salvage(error)

        return call

    def _coroutine(self, function: Function, name: str) -> Function:
        async def call(*args: Any, **kwargs: Any) -> Any:
            so_far = _Progress(name)
            try:
                with so_far:
                    return Partial(await function(*args, **kwargs))
            except Exception as error:
                return so_far.salvage(error)

        return call


def fallback(alternative: Function, *, on: Errors = Exception) -> Fallback:
    """On an error, returns what `alternative`, such as a cheaper model, gives for the same arguments."""
    return Fallback(alternative, on)


@overload
def optional[F: Function](function: F, /) -> F: ...
@overload
def optional(*, default: object = None, on: Errors = Exception) -> Optional: ...
def optional(function: Any = None, /, *, default: object = None, on: Errors = Exception) -> Any:
    """Marks work that the run can do without. On an error, the call returns `default`."""
    return Optional(default, on).or_applied_to(function)


@overload
def best_effort[**P, T](  # type: ignore[overload-overlap]
    function: Callable[P, Coroutine[Any, Any, T]],
) -> Callable[P, Coroutine[Any, Any, Partial[T]]]: ...
@overload
def best_effort[**P, T](function: Callable[P, T]) -> Callable[P, Partial[T]]: ...
def best_effort(function: Function) -> Function:
    """Returns a `Partial`: the whole result, or after an error the last `progress`, flagged incomplete."""
    return _BestEffort()(function)


def progress(value: object) -> None:
    """Offers what there is so far to the nearest `best_effort` call."""
    if so_far := next(enclosing(_Progress), None):
        so_far.value = value


def _next_sequence() -> int:
    """Steps from this number on began inside the guarded call."""
    step = current()
    return step.run.started_steps if step else 0
