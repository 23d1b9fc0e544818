"""The usual spellings of a moment, as nanoseconds since the Unix epoch."""

import contextlib
import functools
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import dateutil.parser

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ADVICE = "write it as YYYY-MM-DD HH:MM:SS+00:00"
# A number's size tells seconds, milliseconds, microseconds and nanoseconds apart.
_UNITS: tuple[tuple[int, int], ...] = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (2**63, 1))


def to_ns(value: Any) -> int:
    """0 for no time. A time with no zone is UTC. Raises `ValueError` if unreadable or ambiguous."""
    if value is None or value == "":
        return 0
    text = str(value).strip()
    try:
        number = Decimal(text)
    except InvalidOperation:
        moment = _parse(text)
        elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
        number, units = Decimal(elapsed // timedelta(microseconds=1) * 1000), _UNITS[-1:]
    else:
        units = _UNITS
    for limit, unit_ns in units:
        if number.is_finite() and 0 <= number < limit and number * unit_ns < 2**63:
            return int(number * unit_ns)
    raise ValueError(f"{text[:60]!r} is not a time between 1970 and 2262")


def _parse(text: str) -> datetime:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    parse = functools.partial(dateutil.parser.parse, text[:100], tzinfos=_offset)
    try:
        # The defaults differ so that a missing part of the date shows up as a disagreement.
        month_first = parse(default=datetime(2000, 1, 1))
        day_first = parse(default=datetime(2004, 3, 3), dayfirst=not text[:4].isdigit())
    except ValueError, OverflowError:
        raise ValueError(f"the time {text[:60]!r} cannot be read; {_ADVICE}") from None
    if month_first != day_first:
        raise ValueError(f"the time {text[:60]!r} is ambiguous; {_ADVICE}")
    return month_first


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise ValueError("an abbreviation such as CST stands for several zones")
    return seconds
