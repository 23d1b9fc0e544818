"""Circuit breakers: after repeated failures, calls are refused at once instead of made."""

from asyncio import CancelledError, _get_running_loop
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, overload

from misstep.guards import clock
from misstep.guards.circuit import Circuit, State
from misstep.guards.deadlines import remaining
from misstep.guards.errors import BudgetExceeded, Errors, Unavailable, matcher, require
from misstep.guards.frames import Frame, enclosing, note
from misstep.guards.guard import BlockGuard, Function
from misstep.guards.partitions import Partitions, Per
from misstep.guards.retries import patience

_held_open: dict[str, float] = {}

# Seconds before the first probe, since most faults are brief, and between the later ones.
_GROWING_PAUSE = (2.0, 30.0)
_POLL_SECONDS = 0.05


class Passage(Frame):
    """One call through a breaker."""

    # For a call that returned its error instead of raising it.
    failed = False
    _era, _probing, _waited = -1, False, False

    def __init__(self, guard: Breaker, name: str) -> None:
        self._guard, self._name, self._circuit = guard, name, guard.circuits.mine()

    def __enter__(self) -> Self:
        if not self._begin():
            # A plain block in a coroutine must not hold up its event loop.
            with self._turns(may_wait=_get_running_loop() is None) as pauses:
                for seconds in pauses:
                    clock.active.sleep(seconds)
        return self

    async def __aenter__(self) -> Self:
        if not self._begin():
            with self._turns(may_wait=True) as pauses:
                for seconds in pauses:
                    await clock.active.sleep_async(seconds)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave()
        healthy = not self.failed if error is None else self._health_after(error)
        if state := self._circuit.report(self._era, healthy):
            note(f"breaker_{state}", of=self._name)
            # It had its wait in place of a refusal, and a retry would only spend more on the same answer.
            if state == "open" and self._waited and isinstance(error, Exception):
                raise self._refusal(self._circuit.wait()) from error

    def _begin(self) -> bool:
        if _held_open and (held := _held_for(self._name)):
            raise self._refusal(held)
        Frame.__enter__(self)
        return self._admitted()

    def _admitted(self) -> bool:
        if admitted := self._circuit.admit():
            self._era, self._probing = admitted
            if self._probing:
                note("breaker_half_open", of=self._name)
            return True
        return any(outer._probing and outer._circuit is self._circuit for outer in enclosing(Passage))

    @contextmanager
    def _turns(self, may_wait: bool) -> Iterator[Iterator[float]]:
        try:
            yield self._pauses(patience() if may_wait and self._guard.waits_for_probe else 0.0)
        except BaseException:
            self.leave()
            raise

    def _pauses(self, most: float) -> Iterator[float]:
        """Pauses until the call is admitted. Raises as soon as that would take over `most` seconds."""
        give_up = clock.active.now() + most
        while not self._admitted():
            is_probing = self._circuit.state == "half_open"
            seconds = _POLL_SECONDS if is_probing else max(self._circuit.wait(), _POLL_SECONDS)
            if clock.active.now() + seconds >= give_up:
                raise self._refusal(self._circuit.wait())
            if not self._waited:
                self._waited = True
                note("breaker_waited", of=self._name)
            yield seconds

    def _health_after(self, error: BaseException) -> bool | None:
        if isinstance(error, GeneratorExit):
            return True
        if isinstance(error, CancelledError) and remaining() == 0:
            return False
        if isinstance(error, Unavailable):
            # An open breaker below counts, to save what is spent on the way to it. A full bulkhead does not.
            return False if error.retry_after is not None and self._guard.matches(error) else None
        if isinstance(error, BudgetExceeded) or not isinstance(error, Exception):
            return None
        return not self._guard.matches(error)

    def _refusal(self, seconds: float) -> Unavailable:
        note("breaker_refused", of=self._name)
        return Unavailable(self._guard.refusal.format(name=self._name), seconds)


class Breaker(BlockGuard[Passage]):
    refusal = "{name} is unavailable: its circuit breaker is open."

    def __init__(self, failures: int, reset: float | None, on: Errors, per: Per, name: str | None) -> None:
        super().__init__()
        require("failures", failures, 1, whole=True)
        first_pause, longest_pause = _GROWING_PAUSE if reset is None else (reset, reset)
        require("reset", first_pause, 0)
        self.name, self.matches, self.waits_for_probe = name, matcher(on), reset is None
        settings = failures, first_pause, longest_pause
        self.circuits = Partitions(per, lambda: Circuit(*settings)).or_named(name, *settings)

    @property
    def state(self) -> State:
        """As the caller would find it."""
        return "open" if self.name and _held_for(self.name) else self.circuits.mine().state

    def _frame(self, name: str | None) -> Passage:
        return Passage(self, self.name or name or "The block")


class Cap(Breaker):
    """A breaker for one run, whose refusal is addressed to the model."""

    def __init__(self, attempts: int, failed: Callable[[Any], bool] | None, as_text: bool) -> None:
        require("attempts", attempts, 1, whole=True)
        super().__init__(attempts, 60, Exception, "run", None)
        self._failed, self._as_text = failed, as_text
        self.refusal = "{name} is unavailable. Do not call it again; go on without it, and say so."

    def _function(self, function: Function, name: str) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                with self._frame(name) as passage:
                    return self._judged(passage, function(*args, **kwargs))
            except Unavailable as refusal:
                return self._answer(refusal)

        return call

    def _coroutine(self, function: Function, name: str) -> Function:
        async def call(*args: Any, **kwargs: Any) -> Any:
            try:
                with self._frame(name) as passage:
                    return self._judged(passage, await function(*args, **kwargs))
            except Unavailable as refusal:
                return self._answer(refusal)

        return call

    def _judged(self, passage: Passage, result: Any) -> Any:
        passage.failed = self._failed is not None and bool(self._failed(result))
        return result

    def _answer(self, refusal: Unavailable) -> str:
        if not self._as_text:
            raise refusal
        return f"Error: {refusal}"


@overload
def breaker[F: Function](function: F, /) -> F: ...
@overload
def breaker(
    *,
    failures: int = 5,
    reset: float | None = None,
    on: Errors = Exception,
    per: Per = "process",
    name: str | None = None,
) -> Breaker: ...
def breaker(
    function: Any = None,
    /,
    *,
    failures: int = 5,
    reset: float | None = None,
    on: Errors = Exception,
    per: Per = "process",
    name: str | None = None,
) -> Any:
    """After `failures` errors in a row, raises `Unavailable` until a probe succeeds.

    One call is tried each `reset` seconds. By default the pause starts at 2 s and doubles, up to 30, and
    a call inside a `retry` waits for the next probe if that retry would have paused as long.
    """
    return Breaker(failures, reset, on, per, name).or_applied_to(function)


def cap(attempts: int = 3, *, failed: Callable[[Any], bool] | None = None, as_text: bool = False) -> Cap:
    """Refuses a tool that has failed `attempts` times in a row in this run, whatever the arguments.

    `failed` recognises an error that the tool returns. `as_text` returns the refusal instead of raising it.
    """
    return Cap(attempts, failed, as_text)


def hold_open(name: str, seconds: float) -> None:
    """Opens every breaker of this name, or on a function of this name, for `seconds`. 0 lets go."""
    require("seconds", seconds, 0)
    if seconds:
        _held_open[name] = clock.active.now() + seconds
    else:
        _held_open.pop(name, None)


def _held_for(name: str) -> float:
    until = _held_open.get(name)
    return 0.0 if until is None else max(until - clock.active.now(), 0.0)
