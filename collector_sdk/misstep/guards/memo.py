"""The results and running calls that the callers of one run or workflow share."""

from collections.abc import Awaitable, Hashable, Iterator
from contextlib import suppress
from copy import deepcopy
from threading import Lock
from typing import Any

from misstep.guards.checkpoints import Checkpoints, Claim
from misstep.guards.errors import Stopped
from misstep.guards.fallbacks import Partial
from misstep.guards.frames import Frame, enclosing
from misstep.guards.waiting import Signal

_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})
_lock = Lock()


class Memo:
    def __init__(self, checkpoints: Checkpoints | None = None) -> None:
        self.checkpoints = checkpoints
        self.executions: dict[Hashable, Execution] = {}


class Execution(Frame):
    """One real call. It stays in the memo while it runs, and afterwards if its result is worth keeping."""

    done = has_result = False
    # What callers that waited for it are to raise.
    error: Exception | None = None
    _result: Any = None
    _claim: Claim | None = None
    _waiters: tuple[Signal, ...] = ()

    def __init__(self, memo: Memo, key: Hashable, name: str) -> None:
        self._memo, self._key, self._name = memo, key, name

    def claim(self) -> Execution:
        """This one if it is the first for its key, and otherwise the first."""
        return self._memo.executions.setdefault(self._key, self)

    def finished_before(self) -> Execution | None:
        return self._memo.executions.get(self._key) or (self if self.restore() else None)

    def publish(self, result: Any) -> None:
        """Keeps a result that nobody was made to wait for."""
        self.keep(result)
        self.done = True
        self.claim()

    def runs_elsewhere(self) -> bool:
        """Whether another process is making this call. If not, none will until this one is finished."""
        if not self._memo.checkpoints:
            return False
        self._claim = self._claim or self._memo.checkpoints.claim(self._key)
        return self._claim.held_elsewhere()

    def restore(self) -> bool:
        """Takes the result from a checkpoint, if there is one."""
        if self._memo.checkpoints:
            with suppress(KeyError):
                self.hold(self._memo.checkpoints.load(self._key))
        return self.has_result

    def hold(self, result: Any) -> Any:
        """A result that is used up by reading, or is flagged incomplete, is not shared."""
        kind = type(result)
        if kind in _IMMUTABLE:
            self._result, self.has_result = result, True
        elif kind is dict or not (isinstance(result, Iterator | Awaitable) or _is_incomplete(result)):
            self._result, self.has_result = private_copy(result), True
        return result

    def keep(self, result: Any) -> Any:
        self.hold(result)
        if self.has_result and self._memo.checkpoints:
            self._memo.checkpoints.save(self._key, result, self._name)
        return result

    def result(self) -> Any:
        return private_copy(self._result)

    def signal(self) -> Signal | None:
        """Tells when it is done. None if it is already."""
        with _lock:
            if self.done:
                return None
            self._waiters += (signal := Signal(),)
            return signal

    def encloses_caller(self) -> bool:
        return not self.done and self in enclosing(Execution)

    def finish(self, error: BaseException | None) -> None:
        if self._claim:
            self._claim.release()
        # A cancellation, deadline or budget is this caller's own, so one that waited takes over.
        if isinstance(error, Exception) and not isinstance(error, Stopped):
            self.error = error
        if not self.has_result and self._memo.executions.get(self._key) is self:
            del self._memo.executions[self._key]
        with _lock:
            self.done = True
        for signal in self._waiters:
            signal.send()

    def __enter__(self) -> Execution:
        try:
            return Frame.__enter__(self)
        except BaseException as error:
            self.finish(error)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave()
        self.finish(error)


def private_copy(value: Any) -> Any:
    """A deep copy, but for the parts that cannot be copied, such as a lock or an open connection."""
    try:
        return _copy(value)
    except RecursionError:
        return _deep_copy(value)


def _copy(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) in _IMMUTABLE else _copy(item) for key, item in value.items()}
    if kind is list:
        return [item if type(item) in _IMMUTABLE else _copy(item) for item in value]
    if kind is tuple:
        return tuple(map(_copy, value))
    return value if kind in _IMMUTABLE else _deep_copy(value)


def _deep_copy(value: Any) -> Any:
    try:
        return deepcopy(value)
    except Exception:
        return value


def _is_incomplete(result: object) -> bool:
    return isinstance(result, Partial) and not result.complete
