"""Pages of a list that is kept whole."""

from collections.abc import Sequence

from misstep_storage.contract import Page
from misstep_storage.cursors import Position, make_cursor, read_cursor

NOTHING_ANALYSED = "Nothing has been analysed yet."


def page_of[T](items: Sequence[T], limit: int | None, cursor: str | None, note: str) -> Page[T]:
    start = read_cursor(cursor, tuple[Position])[0] if cursor else 0
    end = len(items) if limit is None else start + limit
    return Page(
        items=list(items[start:end]), next=make_cursor([end]) if end < len(items) else None, note=note
    )
