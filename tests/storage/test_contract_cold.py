"""The cold tier, in a folder and on S3."""

import pytest

from misstep.model import Fragment, TraceInfo, Update
from misstep_storage.cold.archive import Archive, folder_of
from misstep_storage.cold.tiering import move_to_cold, restore
from misstep_storage.contract import DAY_NS, PARTITIONS, StoreUnavailable, TraceFilter
from tests.storage.samples import NOON, add, diagnose_as, fragment

EVERYTHING = TraceFilter()


def move(store, archive, clock):
    clock.now_ns += 8 * DAY_NS
    return move_to_cold(store, archive, clock.now_ns - 7 * DAY_NS, range(PARTITIONS), lambda _: None)


def listed(store):
    return [row.trace_id for row in store.list_traces(EVERYTHING, 100).items]


def test_a_cold_trace_opens_and_counts_but_is_not_listed_or_searched(store, archive, clock):
    add(store, "old", outcome="failure", fingerprint="x", text="你好 hello")
    [before] = store.read(["old"])
    clock.now_ns += 2 * DAY_NS
    add(store, "young", start_ns=NOON - 300 * DAY_NS)  # Age counts from arrival.
    assert store.search("你好", EVERYTHING, 5).items
    assert move_to_cold(store, archive, NOON + DAY_NS, range(PARTITIONS), lambda _: None) == 1
    [after] = store.read(["old"])
    assert (after.content, after.summary) == (before.content, before.summary)
    assert after.cold_location.endswith(".parquet")
    assert listed(store) == [hit.trace_id for hit in store.search("hello", EVERYTHING, 5).items] == ["young"]
    assert store.tally(EVERYTHING)[0].count == len(list(store.summaries(EVERYTHING))) == 2


def test_late_steps_and_feedback_merge_with_the_cold_copy_and_follow_it(store, archive, clock):
    add(store, "t")
    move(store, archive, clock)
    store.write(
        [fragment("t", "a", "late"), Fragment("t", updates=[Update("t", NOON, TraceInfo(outcome="failure"))])]
    )
    assert move(store, archive, clock) == 0  # It awaits diagnosis.
    diagnose_as(store, "t", "failure", "x")
    assert (move(store, archive, clock), move(store, archive, clock)) == (1, 0)
    trace = store.read(["t"])[0].trace()
    assert ([step.step_id for step in trace.steps], trace.info.outcome) == (["a", "late"], "failure")
    assert store.tally(EVERYTHING)[0].count == 1


def test_a_restored_trace_is_hot_again(store, archive, clock):
    add(store, "t")
    move(store, archive, clock)
    assert restore(store, ["t", "missing"], lambda _: None) == 1
    assert store.read(["t"])[0].cold_location is None
    assert listed(store) == [hit.trace_id for hit in store.search("hello", EVERYTHING, 5).items] == ["t"]


def test_a_trace_written_during_its_move_stays_hot(store, archive):
    add(store, "t")
    [stored] = store.read(["t"])
    location = archive.add(folder_of(stored), [stored.content])
    store.write([fragment("t", "b")])
    assert store.retire([stored], location) == []
    assert len(store.read(["t"])[0].content.steps) == 2


def test_the_hot_copy_stays_if_the_file_does_not_read_back(store, archive, clock):
    class Truncating:
        get = staticmethod(archive.objects.get)

        def put(self, name, content):
            archive.objects.put(name, content[:-20])

    add(store, "t")
    with pytest.raises(StoreUnavailable, match="cold file"):
        move(store, Archive(Truncating()), clock)
    assert listed(store) == ["t"]


def test_purging_takes_a_trace_out_of_every_copy(archive):
    folder = "arrived=2027-01-01/partition=00/"
    shared = archive.add(folder, [fragment("gone"), fragment("kept")])
    archive.add(folder, [fragment("gone", "a", "b")])
    archive.purge(folder, {"gone"})
    assert archive.objects.names(folder) == [shared]
    assert archive.read(shared) == [fragment("kept")]


def test_a_move_that_could_not_be_announced_is_announced_by_the_next_run(store, archive, clock):
    def failing(_):
        raise StoreUnavailable("Kafka is down")

    add(store, "t")
    told, cutoff_ns = [], NOON + DAY_NS
    with pytest.raises(StoreUnavailable):
        move_to_cold(store, archive, cutoff_ns, range(PARTITIONS), failing)
    for _ in range(2):
        assert move_to_cold(store, archive, cutoff_ns, range(PARTITIONS), told.extend) == 0
    assert told == ["t"]
