"""Keeps the SDK's own faults out of the host: they are logged once, and never raised."""

from collections.abc import Callable
from functools import wraps

# `misstep.testing` listens here, so that a test fails on what production would only log.
listeners: list[Callable[[Exception], None]] = []
_logged: set[str] = set()


def warn_once(topic: str, message: str, error: Exception | None = None) -> None:
    if topic not in _logged:
        import logging  # Slow to import, and a healthy process never needs it.

        _logged.add(topic)
        logging.getLogger("misstep").warning("Misstep: %s", message, exc_info=error)


def report(where: str, error: Exception) -> None:
    for listener in listeners:
        listener(error)
    warn_once(where, f"{where} failed, and the program carries on without it.", error)


def shielded[**P, T](function: Callable[P, T]) -> Callable[P, T | None]:
    """The function, returning `None` where it would have raised."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            report(function.__qualname__, error)
            return None

    return call
