"""The usual spellings of a moment, as nanoseconds since the Unix epoch."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import dateutil.parser

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Numbers below these are seconds, milliseconds and microseconds: each covers the years to 5138.
_UNITS = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (2**63, 1))


def to_ns(value: Any) -> int:
    """0 for no time. A time with no zone is UTC. Raises `ValueError` if unreadable or ambiguous."""
    if value is None or value == "":
        return 0
    text = str(value).strip()
    try:
        number = Decimal(text)
    except InvalidOperation:
        moment = _parse(text)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    for limit, unit_ns in _UNITS:
        if number.is_finite() and 0 <= number < limit:
            return int(number * unit_ns)
    raise ValueError(f"{text!r} is not a time")


def _parse(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    try:
        # The defaults differ so that a missing part of the date shows up as a disagreement.
        month_first = dateutil.parser.parse(text, default=datetime(2000, 1, 1))
        day_first = dateutil.parser.parse(text, default=datetime(2004, 3, 3), dayfirst=not text[:4].isdigit())
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time") from None
    if month_first != day_first:
        raise ValueError(f"the time {text!r} is ambiguous; write it as YYYY-MM-DD HH:MM:SS")
    return month_first
