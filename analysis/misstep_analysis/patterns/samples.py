"""Bounded samples of summaries, so that analysis costs the same however much is stored."""

from collections.abc import Iterator, Sequence
from itertools import batched

from msgspec.structs import replace

from misstep_storage.contract import HOUR_NS, Store, Tally, TraceFilter
from misstep_storage.summary import Summary

_SLICES = 12
_LEAST_A_SLICE = 10
_FINGERPRINTS_A_QUERY = 200


def all_of_the_rare(store: Store, fingerprints: Sequence[str]) -> Iterator[Summary]:
    """Every summary of signatures known to have few, in few round trips."""
    for batch in batched(fingerprints, _FINGERPRINTS_A_QUERY):
        yield from store.summaries(TraceFilter(signatures=tuple(batch)))


def spread(store: Store, where: TraceFilter, hours: Sequence[Tally], size: int) -> list[Summary]:
    """About `size` summaries, drawn from all of their time and not only the latest.

    `hours` is the tally of `where` by hour.
    """
    total = sum(hour.count for hour in hours)
    if total <= size:
        return list(store.summaries(where, size))
    periods = list(_periods(where, hours, size))
    while due := [period for period in periods if period.pages_left]:
        pages = store.summaries_of_each([(period.rest, period.page_size) for period in due])
        for period, page in zip(due, pages, strict=True):
            period.take(page, total / size)
    return [one for period in periods for one in period.sample(store)]


class _Period:
    """Totals are by the hour, so a busy one is read in pages, each of whose pace says how far to skip."""

    def __init__(self, where: TraceFilter, wanted: int, pages: int) -> None:
        self._where, self._wanted = where, wanted
        self._taken: list[Summary] = []
        self.rest, self.pages_left, self.page_size = where, pages, -(-wanted // pages)

    def take(self, page: list[Summary], thinning: float) -> None:
        self.pages_left = self.pages_left - 1 if page else 0
        if page:
            self._taken += page
            newest, oldest = page[0].start_ns, page[-1].start_ns
            self.rest = replace(self._where, until_ns=oldest - round((newest - oldest) * (thinning - 1)))

    def sample(self, store: Store) -> list[Summary]:
        # Runs that share one time, as an imported file's do, leave nothing to skip to.
        enough = 2 * len(self._taken) > self._wanted
        return self._taken if enough else list(store.summaries(self._where, self._wanted))


def _periods(where: TraceFilter, hours: Sequence[Tally], size: int) -> Iterator[_Period]:
    total, held = sum(hour.count for hour in hours), 0
    ordered = sorted(hours, key=lambda hour: hour.time_ns or 0)
    slices = min(_SLICES, size // _LEAST_A_SLICE)
    for hour in ordered:
        held += hour.count
        if held >= total / slices or hour is ordered[-1]:
            until = (hour.time_ns or 0) + HOUR_NS
            wanted, pages = -(-size * held // total), max(slices * held // total, 1)
            yield _Period(replace(where, until_ns=until), wanted, pages)
            where, held = replace(where, since_ns=until), 0
