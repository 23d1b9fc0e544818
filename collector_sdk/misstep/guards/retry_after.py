"""Reads how long a server asked its caller to wait."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any


def asked_wait(error: BaseException) -> float | None:
    """From the error's `retry_after`, or from the headers that it or its response carries."""
    for value, unit in _hints(error):
        seconds = _seconds(value, unit)
        if seconds is not None and seconds == seconds:
            return max(seconds, 0.0)
    return None


def header(headers: Any, name: str) -> Any:
    """The value under a lower-case name, whatever its case in `headers`."""
    with suppress(AttributeError, TypeError):
        return next((value for key, value in headers.items() if str(key).lower() == name), None)
    return None


def _hints(error: BaseException) -> Iterator[tuple[Any, float]]:
    yield getattr(error, "retry_after", None), 1
    for holder in (error, getattr(error, "response", None)):
        headers = getattr(holder, "headers", None)
        yield header(headers, "retry-after-ms"), 0.001
        yield header(headers, "retry-after"), 1


def _seconds(value: Any, unit: float) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    with suppress(TypeError, ValueError):
        return float(value) * unit
    if isinstance(value, str):
        from email.utils import mktime_tz, parsedate_tz  # Slow to import, and dates are rare.

        with suppress(ValueError, OverflowError):
            return mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else None
    return None
