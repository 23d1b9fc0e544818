"""Reads what the other side of a call said in its headers, such as how long to wait."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from misstep.retry_after import parse_retry_after


def asked_wait(error: BaseException) -> float | None:
    """From the error's `retry_after`, or from the headers that it or its response carries."""
    for value, unit in _hints(error):
        if (amount := parse_retry_after(value)) is not None:
            return amount * unit
    return None


def header(headers: Any, name: str) -> Any:
    """The value under a lower-case name, whatever its case in `headers`."""
    with suppress(AttributeError, TypeError):
        return next((value for key, value in headers.items() if str(key).lower() == name), None)
    return None


def _hints(error: BaseException) -> Iterator[tuple[Any, float]]:
    own = getattr(error, "retry_after", None)
    yield own.total_seconds() if isinstance(own, timedelta) else own, 1
    for holder in (error, getattr(error, "response", None)):
        headers = getattr(holder, "headers", None)
        yield header(headers, "retry-after-ms"), 0.001
        yield header(headers, "retry-after"), 1
