"""How times are written for people."""

from datetime import UTC, datetime


def utc(nanoseconds: int, layout: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromtimestamp(nanoseconds // 10**9, UTC).strftime(layout)
