"""Puts replies in the place of an agent's tools. Guards on a tool still run, so they can be the fix."""

import asyncio
import copy
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import misstep
from misstep.guards.guard import substitute
from misstep.model import Error
from misstep.wrapping import is_async
from misstep_analysis.cases.model import Call, Reply


class Stubs:
    """For one run. With a `speed`, each reply takes its recorded time divided by that."""

    def __init__(
        self, reply_to: Callable[[Call], Reply], live_tools: Collection[str], speed: float = 0
    ) -> None:
        self._reply_to, self._live_tools, self._speed = reply_to, live_tools, speed
        self._guarded: dict[Callable[..., Any], Callable[..., Any]] = {}

    def intercept(self, step: misstep.LiveStep, proceed: Callable[[], Any]) -> Any:
        assert isinstance(proceed, partial)
        if step.data.tool in self._live_tools:
            return proceed()
        if proceed.func not in self._guarded:
            self._guarded[proceed.func] = substitute(proceed.func, self._stub(is_async(proceed.func)))
        return self._guarded[proceed.func](*proceed.args, **proceed.keywords)

    def _stub(self, asynchronous: bool) -> Callable[..., Any]:
        def stub(*_: Any, **__: Any) -> Any:
            reply, seconds = self._next()
            time.sleep(seconds)
            return _deliver(reply)

        async def async_stub(*_: Any, **__: Any) -> Any:
            reply, seconds = self._next()
            await asyncio.sleep(seconds)
            return _deliver(reply)

        return async_stub if asynchronous else stub

    def _next(self) -> tuple[Reply, float]:
        step = misstep.current()
        while step and not step.data.tool:
            step = step.parent
        assert step
        reply = self._reply_to(Call(tool=step.data.tool or "", arguments=step.data.input or {}))
        return reply, reply.seconds / self._speed if self._speed else 0


def _deliver(reply: Reply) -> Any:
    if reply.raises:
        raise _exception(reply.raises)
    return copy.deepcopy(reply.output)


def _exception(error: Error) -> Exception:
    """An instance of every loaded class of the recorded name, so that the agent's handlers catch it."""
    name = error.type.rpartition(".")[2].replace("\0", "") or "Exception"
    members = {
        # The real class may want anything in its constructor.
        "__init__": Exception.__init__,
        "__str__": lambda _: error.message,
        "__module__": __name__,
        "status_code": error.status_code,
    }
    named = {
        kind for kind in _descendants(Exception) if kind.__name__ == name and kind.__module__ != __name__
    }
    try:
        bases = sorted(named, key=lambda kind: (-len(kind.__mro__), kind.__module__))
        made: Exception = type(name, (*bases, Exception), members)(error.message)
    except TypeError:
        made = type(name, (Exception,), members)(error.message)
    return made


def _descendants(kind: type[Exception]) -> Iterator[type[Exception]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
