"""Wraps functions, coroutines, generators and async generators so that each call is a step."""

import inspect
from annotationlib import Format
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from types import CoroutineType
from typing import Any

from misstep.generators import Turns, relay_async_generator, relay_generator
from misstep.live import LiveStep, StepFacts, check_limits, current
from misstep.recorder import recorder
from misstep.snapshot import VALUE_LIMIT

# Given a tool's step and a function that makes the real call, returns the result to use. For an async
# tool, that function returns an awaitable, and the interceptor may return one.
Interceptor = Callable[[LiveStep, Callable[[], Any]], Any]
_Begin = Callable[[tuple[Any, ...], dict[str, Any]], LiveStep]

_interceptor: ContextVar[Interceptor | None] = ContextVar("misstep_interceptor", default=None)


@contextmanager
def intercept_tools(interceptor: Interceptor) -> Iterator[None]:
    """Routes the calls of decorated tools, in runs that begin inside the block, through `interceptor`.

    Generator tools are not intercepted. While anything records, `step.data.input` holds the arguments.
    """
    token = _interceptor.set(interceptor)
    try:
        yield
    finally:
        _interceptor.reset(token)


def wrap(function: Callable[..., Any], name: str, kind: str, facts: StepFacts) -> Callable[..., Any]:
    """A function of the same sort, so that frameworks which inspect it treat it as before."""
    name_arguments = _argument_namer(function)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> LiveStep:
        check_limits()
        step = LiveStep(name, kind, current())
        if step.outermost and (interceptor := _interceptor.get()):
            step.run.state[_interceptor] = interceptor  # On the run, so that it reaches the run's threads.
        if recorder.sink:
            step.data.input = step.snapshot.take(name_arguments(args, kwargs))
            if facts:
                step.record(**facts)
        return step

    if inspect.isasyncgenfunction(function):
        wrapper = relay_async_generator(function, lambda *call: _RecordedTurns(begin(*call)))
    elif inspect.isgeneratorfunction(function):
        wrapper = relay_generator(function, lambda *call: _RecordedTurns(begin(*call)))
    elif is_async(function):
        wrapper = _wrap_coroutine(function, begin)
    else:
        wrapper = _wrap_function(function, begin)
    return wraps(function)(wrapper)


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Annotations are left unresolved, since they may name what only a type checker imports."""
    try:
        return list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())
    except TypeError, ValueError:
        return []


def _argument_namer(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """`Signature.bind` would cost more than the rest of the step."""
    names = [each.name for each in parameters_of(function) if each.kind <= each.POSITIONAL_OR_KEYWORD]
    receiver = names[0] if names and names[0] in ("self", "cls") else None

    def name_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(zip(names, args))  # noqa: B905 - either may be longer, and the keyword is slow
        if len(args) > len(names):
            arguments["args"] = args[len(names) :]
        if kwargs:
            arguments |= kwargs
        if receiver:
            arguments.pop(receiver, None)
        return arguments

    return name_arguments


def _interceptor_for(step: LiveStep) -> Interceptor | None:
    return (step.run.state.get(_interceptor) or _interceptor.get()) if step.data.tool else None


def _keep_result(step: LiveStep, result: Any) -> None:
    """An output that the function recorded itself outranks what it returned."""
    if recorder.sink and step.open and step.data.output is None:
        step.data.output = step.snapshot.take(result)


def _wrap_function(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        step = begin(args, kwargs).enter()
        try:
            if interceptor := _interceptor_for(step):
                result = interceptor(step, partial(function, *args, **kwargs))
            else:
                result = function(*args, **kwargs)
        except BaseException as error:
            step.end(error)
            raise
        finally:
            step.leave()
        if type(result) is CoroutineType:
            return _await_within(step, result)
        _keep_result(step, result)
        step.end()
        return result

    return call


async def _await_within(step: LiveStep, work: Awaitable[Any]) -> Any:
    """An async function under a plain decorator looks plain, and its work has yet to begin."""
    with step:
        _keep_result(step, result := await work)
        return result


def _wrap_coroutine(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    async def call(*args: Any, **kwargs: Any) -> Any:
        with begin(args, kwargs) as step:
            if interceptor := _interceptor_for(step):
                result = interceptor(step, partial(function, *args, **kwargs))
                result = await result if inspect.isawaitable(result) else result
            else:
                result = await function(*args, **kwargs)
            _keep_result(step, result)
            return result

    return call


class _RecordedTurns(Turns):
    """What a generator yields is its step's output."""

    def __init__(self, step: LiveStep) -> None:
        super().__init__(step)
        self._own = step
        self._items: list[Any] = []
        self._stop = step.snapshot.size + VALUE_LIMIT

    def keep(self, item: Any) -> Any:
        snapshot = self._own.snapshot
        if recorder.sink and snapshot.size < self._stop:
            self._items.append(snapshot.take(item))
            snapshot.size += 1
        else:
            snapshot.cut = True
        return item

    def end(self, error: BaseException | None) -> None:
        is_text = self._items and all(isinstance(item, str) for item in self._items)
        if self._own.data.output is None:
            self._own.data.output = "".join(self._items) if is_text else self._items
        self._own.end(error)
