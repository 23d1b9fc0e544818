"""`agent`, `tool` and `step`: each is a decorator, with or without arguments, and a block."""

from collections.abc import Callable
from typing import Any, Unpack, cast, overload

from misstep.live import LiveStep, StepFacts, check_limits, current
from misstep.wrapping import wrap


class Recording:
    """A step that has not begun. It decorates a function, or is entered once by `with` or `async with`."""

    __slots__ = ("_facts", "_kind", "_name", "_step")

    def __init__(self, name: str | None, kind: str, facts: StepFacts) -> None:
        self._name, self._kind, self._facts = name, str(kind), facts

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        name = self._name or getattr(function, "__name__", type(function).__name__)
        return cast(F, wrap(function, str(name), self._kind, self._facts))

    def start(self) -> LiveStep:
        """Begins the step without making it current, for work that a callback will `end`."""
        step = LiveStep(str(self._name or self._kind), self._kind, current())
        if self._facts:
            step.record(**self._facts)
        return step

    def __enter__(self) -> LiveStep:
        check_limits()
        self._step = self.start()
        return self._step.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._step.__exit__(kind, error, traceback)

    async def __aenter__(self) -> LiveStep:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)


class StepMaker:
    """Makes steps of one kind, unless `kind` says otherwise. The outermost step starts a trace."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @overload
    def __call__[F: Callable[..., Any]](
        self, name: F, *, kind: str | None = None, **facts: Unpack[StepFacts]
    ) -> F: ...
    @overload
    def __call__(
        self, name: str | None = None, *, kind: str | None = None, **facts: Unpack[StepFacts]
    ) -> Recording: ...
    def __call__(self, name: Any = None, *, kind: str | None = None, **facts: Unpack[StepFacts]) -> Any:
        if callable(name) or isinstance(name, classmethod):
            return Recording(None, kind or self._kind, facts)(name)
        return Recording(name, kind or self._kind, facts)


agent = StepMaker("agent")
tool = StepMaker("tool")
step = StepMaker("step")
