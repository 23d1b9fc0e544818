"""Moves traces between the hot store and the cold tier."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import batched

from misstep_storage.cold.archive import Archive, folder_of
from misstep_storage.collection import Collection
from misstep_storage.contract import Store, StoredTrace, partition_of
from misstep_storage.lease import lease

# Opening a cold trace reads its whole file, so files stay small.
_STEPS_A_FILE = 10_000
_TRACES_A_PASS = 5000
_READ_BATCH = 50

Changed = Callable[[Sequence[str]], None]


def cold_lease(store: Store, partition: int) -> AbstractContextManager[None]:
    """Held by whoever changes that partition's cold files."""
    return lease(store.documents, f"cold-{partition}")


def move_to_cold(
    store: Store, archive: Archive, written_before_ns: int, partitions: Iterable[int], changed: Changed
) -> int:
    """Moves the traces last written before that time, tells `changed` of each batch, and counts them."""
    # A moved trace is never looked at again, so a run that is cut off leaves word of what it had yet to tell.
    untold = Collection(store.documents, "cold_moves", list[str])
    total = 0
    for partition in partitions:
        key = str(partition)
        while untold.get(key) is not None or store.aged(written_before_ns, partition, 1):
            with cold_lease(store, partition):
                if left := untold.get(key):
                    changed(left)
                for folder, traces in _files(store, store.aged(written_before_ns, partition, _TRACES_A_PASS)):
                    location = archive.add(folder, [trace.content for trace in traces])
                    untold.put(key, [trace.content.trace_id for trace in traces])
                    moved = store.retire(traces, location)
                    changed(moved)
                    total += len(moved)
                untold.delete(key)
    return total


def restore(store: Store, trace_ids: Iterable[str], changed: Changed) -> int:
    """Makes cold traces hot again, until they age anew. Counts those that were cold."""
    by_partition = defaultdict(list)
    for trace_id in trace_ids:
        by_partition[partition_of(trace_id)].append(trace_id)
    total = 0
    for partition, members in by_partition.items():
        with cold_lease(store, partition):
            for batch in batched(members, 10 * _READ_BATCH):
                cold = [trace for trace in store.read(batch) if trace.cold_location]
                store.reinstate(cold)
                changed([trace.content.trace_id for trace in cold])
                total += len(cold)
    return total


def _files(store: Store, trace_ids: Sequence[str]) -> Iterator[tuple[str, list[StoredTrace]]]:
    folders: dict[str, list[StoredTrace]] = defaultdict(list)
    steps = 0
    for batch in batched(trace_ids, _READ_BATCH):
        for trace in store.read(batch):
            folders[folder_of(trace)].append(trace)
            steps += len(trace.content.steps)
        if steps >= _STEPS_A_FILE:
            yield from folders.items()
            folders, steps = defaultdict(list), 0
    yield from folders.items()
