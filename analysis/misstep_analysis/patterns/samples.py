"""Bounded samples of summaries, so that analysis costs the same however much is stored."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from misstep_storage.batching import batched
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
    sample: list[Summary] = []
    ordered, held = sorted(hours, key=lambda hour: hour.time_ns or 0), 0
    slices = min(_SLICES, size // _LEAST_A_SLICE)
    for hour in ordered:
        held += hour.count
        if held >= total / slices or hour is ordered[-1]:
            until = (hour.time_ns or 0) + HOUR_NS
            wanted, pages = -(-size * held // total), max(slices * held // total, 1)
            sample += _strided(store, replace(where, until_ns=until), wanted, pages, total / size)
            where, held = replace(where, since_ns=until), 0
    return sample


def _strided(store: Store, where: TraceFilter, wanted: int, pages: int, thinning: float) -> list[Summary]:
    """Totals are by the hour, so a busy one is read in pages, each of whose pace says how far to skip."""
    sample: list[Summary] = []
    rest = where
    for _ in range(pages):
        page = list(store.summaries(rest, -(-wanted // pages)))
        if not page:
            break
        sample += page
        newest, oldest = page[0].start_ns, page[-1].start_ns
        rest = replace(where, until_ns=oldest - round((newest - oldest) * (thinning - 1)))
    # Runs that share one time, as an imported file's do, leave nothing to skip to.
    return sample if 2 * len(sample) > wanted or pages == 1 else list(store.summaries(where, wanted))
