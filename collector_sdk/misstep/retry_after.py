"""Reads the value of a `Retry-After` header."""

import math
import time
from contextlib import suppress


def parse_retry_after(value: str | float | None) -> float | None:
    """Seconds to wait, from a number of seconds or an HTTP date. None if it is neither; never negative."""
    if value is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):
        seconds = _seconds(value)
        return None if math.isnan(seconds) else max(seconds, 0.0)
    return None


def _seconds(value: str | float) -> float:
    with suppress(ValueError):
        return float(value)
    from email.utils import mktime_tz, parsedate_tz  # Slow to import, and dates are rare.

    date = parsedate_tz(str(value))
    return mktime_tz(date) - time.time() if date else math.nan
