"""What guards raise, and how they read what others raise."""

import time
from collections.abc import Callable
from typing import Any

from misstep.exceptions import status_after

# Exception classes, or a test of the exception.
Errors = type[BaseException] | tuple[type[BaseException], ...] | Callable[[Any], bool]


class Stopped(Exception):
    """A guard stopped the call. No retry tries it again."""

    raised_ns = 0

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.raised_ns = time.perf_counter_ns()


class Unavailable(Stopped):
    """The call was not made. `retry_after` says in how many seconds it may be, where that is known."""

    def __init__(self, message: str = "Unavailable.", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DeadlineExceeded(Stopped, TimeoutError):
    """The time ran out."""


class BudgetExceeded(Stopped):
    """The tokens or the money ran out."""


class Degraded(Exception):
    """A gate refused `result`."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def matcher(on: Errors) -> Callable[[BaseException | None], bool]:
    """A group matches if all its members do. Cancellation and a framework's interrupts never match."""
    if isinstance(on, list | set):
        on = tuple(on)
    kinds = (on,) if isinstance(on, type) else on
    are_classes = isinstance(kinds, tuple) and all(
        isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds
    )
    if not (are_classes or callable(kinds)):
        raise TypeError(f"on must be exception classes or a function of the exception, not {on!r}.")

    def matches(error: BaseException | None) -> bool:
        if not isinstance(error, Exception) or status_after(error) != "error":
            return False
        if isinstance(error, kinds) if isinstance(kinds, tuple) else kinds(error):
            return True
        return isinstance(error, ExceptionGroup) and all(map(matches, error.exceptions))

    return matches


def lineage(error: BaseException, background: BaseException | None) -> list[BaseException]:
    """The error and all that led to it: what it wraps or was raised over, and the members of groups.

    `background` was already being handled when the work began, and so has nothing to do with it.
    """
    links, seen = [error], {id(error), id(background)}
    for link in links:
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else link.args
        for earlier in (link.__cause__, link.__context__, *members):
            if isinstance(earlier, BaseException) and id(earlier) not in seen:
                seen.add(id(earlier))
                links.append(earlier)
    return links


def require(name: str, value: Any, at_least: float, whole: bool = False) -> None:
    """Refuses a wrong option where the guard is made, not in the middle of an outage."""
    is_number = isinstance(value, int if whole else (int, float))
    if not (is_number and value >= at_least):
        wanted = f"{'a whole' if whole else 'a'} number of at least {at_least:g}"
        raise (ValueError if is_number else TypeError)(f"{name} must be {wanted}, not {value!r}.")
