"""Writing, reading and the needs-diagnosis mark."""

import random
from concurrent.futures import ThreadPoolExecutor

from misstep.model import Feedback, Fragment, Step, TraceInfo, Update
from misstep_storage.contract import DAY_NS, PARTITIONS, TraceFilter, partition_of
from misstep_storage.summary import Summary
from misstep_storage.tombstones import Tombstones
from tests.storage.samples import NOON, add, diagnose_as, fragment

EVERYTHING = TraceFilter()


def step_ids(store, trace_id):
    return [step.step_id for stored in store.read([trace_id]) for step in stored.content.steps]


def test_a_write_is_readable_at_once_in_the_order_asked(store):
    store.write([fragment("one"), fragment("two", "a", "b")])
    found = store.read(["two", "missing", "one"])
    assert [stored.content for stored in found] == [fragment("two", "a", "b"), fragment("one")]
    assert [stored.summary for stored in found] == [None, None]


def test_awkward_values_come_back_exactly(store):
    attributes = {f"key.{n}": n for n in range(1001)} | {"key": 1, "key.1": {"now": "an object"}}
    step = Step(
        "t", "s", input={"big": 2**70, "text": "你好 \"'%_"}, attributes=attributes, extra={"new": [1]}
    )
    store.write([Fragment("t", [step])])
    assert store.read(["t"])[0].content.steps == [step]


def test_a_resend_changes_nothing(store):
    add(store, "t")
    before = store.read(["t"])
    store.write([fragment("t")])
    assert store.read(["t"]) == before
    assert store.backlog() == 0


def test_any_order_split_and_repeat_gives_the_same_trace(store):
    for seed in range(8):
        rng, trace_id = random.Random(seed), f"t{seed}"
        steps = [
            Step(trace_id, f"s{n}", start_ns=NOON + n * DAY_NS // 2, end_ns=NOON + 99 * DAY_NS)
            for n in range(6)
        ]
        unfinished = Step(trace_id, "s2", start_ns=steps[2].start_ns, output="an earlier version")
        deliveries = [*steps, unfinished, *rng.choices(steps, k=4)]
        rng.shuffle(deliveries)
        while deliveries:
            size = rng.randint(1, 4)
            store.write([Fragment(trace_id, deliveries[:size]), Fragment(trace_id, deliveries[:1])])
            del deliveries[:size]
        assert store.read([trace_id])[0].content.steps == steps


def test_writers_of_one_trace_lose_nothing(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.write([fragment("shared", f"s{n:02}")]), range(24)))
    assert step_ids(store, "shared") == [f"s{n:02}" for n in range(24)]


def test_a_late_step_asks_for_diagnosis_again_and_counts_once(store):
    add(store, "t", outcome="incomplete")
    store.write([fragment("t", "root", start_ns=NOON - DAY_NS)])
    assert store.pending(10) == ["t"]
    assert store.read(["t"])[0].summary is None
    diagnose_as(store, "t", "failure", "f1")
    assert store.pending(10) == []
    assert [(row.outcome, row.count) for row in store.tally(EVERYTHING, ["outcome"])] == [("failure", 1)]
    assert store.list_traces(TraceFilter(outcome="incomplete"), 10).items == []


def test_a_diagnosis_of_an_older_revision_does_not_clear_the_mark(store):
    store.write([fragment("t")])
    [stale] = store.read(["t"])
    store.write([fragment("t", "b")])
    store.save_summaries([(stale, Summary(trace_id="t", outcome="success"))])
    assert store.pending(10) == ["t"]


def test_pending_is_oldest_first_and_split_by_partition(store):
    trace_ids = [f"t{n}" for n in (5, 3, 9, 1, 7, 2)]
    for trace_id in trace_ids:
        store.write([fragment(trace_id)])
    assert store.pending(4) == trace_ids[:4]
    assert store.backlog() == 6
    for partition in range(PARTITIONS):
        assert store.pending(10, [partition]) == [t for t in trace_ids if partition_of(t) == partition]


def test_feedback_that_comes_first_waits_for_the_steps(store):
    store.write([Fragment("t", updates=[Update("t", NOON, TraceInfo(feedback=Feedback(0.0)))])])
    assert (store.read(["t"]), store.backlog(), store.list_traces(EVERYTHING, 10).items) == ([], 0, [])
    store.write([fragment("t")])
    assert store.read(["t"])[0].trace().info.feedback == Feedback(0.0)
    assert store.pending(10) == ["t"]


def test_a_trace_with_no_times_takes_its_arrival(store, clock):
    before_ns = clock()
    add(store, "t", start_ns=0)
    [stored] = store.read(["t"])
    assert before_ns < stored.summary.start_ns == stored.arrived_ns < clock()


def test_everything_can_be_marked_again(store):
    add(store, "one")
    add(store, "two")
    store.mark_all_pending()
    assert sorted(store.pending(10)) == ["one", "two"]
    assert store.tally(EVERYTHING)[0].count == 2


def test_an_erased_trace_is_gone_everywhere_and_stays_gone(store):
    add(store, "gone", text="marker", agents=["a"])
    add(store, "kept", text="marker", agents=["a"])
    assert len(store.search("marker", EVERYTHING, 10).items) == 2
    Tombstones(store.documents).bury_traces(["gone"], NOON)
    store.erase(["gone"])
    store.scrub()
    store.write([fragment("gone", "late")])
    assert store.read(["gone"]) == []
    assert [hit.trace_id for hit in store.search("marker", EVERYTHING, 10).items] == ["kept"]
    assert [row.trace_id for row in store.list_traces(TraceFilter(agent="a"), 10).items] == ["kept"]
    assert store.tally(EVERYTHING)[0].count == 1


def test_an_erased_users_run_in_flight_is_dropped_but_a_new_one_is_kept(store):
    store.write([fragment("old", "child")])
    Tombstones(store.documents).bury_user("u1", NOON + 1)
    store.write([fragment("old", "root", user="u1"), fragment("new", start_ns=NOON + 2, user="u1")])
    store.write([fragment("old", "straggler")])
    assert (step_ids(store, "old"), step_ids(store, "new")) == ([], ["a"])
