"""The guards that the running code is inside. Tasks, pool tasks and new threads inherit them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from misstep.live import current, guard_scope
from misstep.propagation import in_daemon
from misstep.recorder import Run


class Frame:
    """One passage through a guard. As a block it is the innermost frame."""

    outer: Frame | None = None
    # The deadlines and budgets from the root down to here.
    limits: tuple[Limit, ...] = ()
    open = False
    # A limit that ran out still binds the work that its block left running.
    tripped = False

    def __enter__(self) -> Self:
        outer = guard_scope.get()
        while outer is not None and not (outer.open or outer.tripped):
            outer = outer.outer
        if outer is not None:
            self.outer, self.limits = outer, outer.limits
            if outer.limits:
                outer.check()
        self.open = True
        self._token = guard_scope.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool | None:
        self.leave()
        return None

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> bool | None:
        return self.__exit__(kind, error, traceback)

    def leave(self) -> None:
        self.open = False
        try:
            if guard_scope.get() is self:
                return guard_scope.reset(self._token)
        except ValueError:
            pass
        # A generator's block was left late or elsewhere. Its consumer still holds it, and must not be bound.
        self.tripped = False
        return None

    def check(self) -> None:
        for limit in self.limits:
            if limit.open or limit.binds():
                limit.enforce()

    def pause(self) -> None:
        """An async generator hands control to its consumer."""

    def resume(self) -> None:
        """An async generator has control again."""


class Limit(Frame):
    """A frame that can run out, and then refuses all further work inside it."""

    def __enter__(self) -> Self:
        Frame.__enter__(self)
        self.limits += (self,)
        return self

    def leave(self) -> None:
        Frame.leave(self)
        if not self.tripped:
            self.limits = self.limits[:-1]  # It would otherwise wait for the garbage collector.

    def binds(self) -> bool:
        return self.open or (self.tripped and not in_daemon.get())

    def enforce(self) -> None:
        raise NotImplementedError


def enclosing[T: Frame](kind: type[T]) -> Iterator[T]:
    """The open frames of this kind around the caller, innermost first."""
    frame = guard_scope.get()
    while frame is not None:
        if frame.open and isinstance(frame, kind):
            yield frame
        frame = frame.outer


def own_run() -> Run | None:
    """The current run, unless it is one that a long-lived task or forked worker merely began in."""
    step = current()
    return None if step is None or step.run.ended or step.run.remote else step.run


@contextmanager
def detached() -> Iterator[None]:
    """Code in the block, and the work it starts, is outside every deadline, budget and workflow."""
    token = guard_scope.set(None)
    try:
        yield
    finally:
        guard_scope.reset(token)


def note(action: str, mark: str | None = None, **attributes: Any) -> None:
    """Records a guard's action on the current step."""
    if step := current():
        step.event(f"guard.{action}", **attributes)
        if mark:
            step.mark(mark)
