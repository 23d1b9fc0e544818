"""Documents, optimistic concurrency and leases."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from misstep_storage.collection import Collection
from misstep_storage.contract import Conflict, StoreUnavailable
from misstep_storage.lease import lease
from tests.storage.samples import add, every_page


def test_values_are_kept_by_collection_and_key(store):
    numbers, others = Collection(store.documents, "numbers", int), Collection(store.documents, "others", int)
    values = {"b": 2, "a/1": 1, "订单": 3, "long" * 300: 4}
    numbers.put_many(values)
    others.put("b", 9)
    numbers.put("b", 5)
    numbers.delete("a/1", "missing")
    assert list(numbers.items()) == [("b", 5), ("long" * 300, 4), ("订单", 3)]
    assert every_page(numbers.page, 2) == [5, 4, 3]
    assert (numbers.get("a/1"), others.get("b"), numbers.count()) == (None, 9, 3)


def test_a_swap_needs_the_current_version(store):
    first = store.documents.swap("c", "k", b"1", None)
    store.documents.swap("c", "k", b"2", first)
    for stale in (None, first):
        with pytest.raises(Conflict):
            store.documents.swap("c", "k", b"3", stale)
    assert store.documents.get("c", ["k"])[0].body == b"2"


def test_concurrent_updates_all_count(store):
    counters = Collection(store.documents, "counters", int)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: counters.update("n", lambda n: (n or 0) + 1), range(20)))
    assert counters.get("n") == 20


def test_erasing_a_trace_deletes_what_cites_it(store):
    add(store, "t")
    notes = Collection(store.documents, "notes", str)
    notes.put_many(dict.fromkeys("abc", "text"), {"a": ["t", "other"], "b": ["other"], "c": ["t"]})
    notes.put("c", "rewritten without it")
    store.erase(["t"])
    assert [key for key, _ in notes.items()] == ["b", "c"]


def test_a_lease_admits_one_holder_at_a_time(store):
    inside, overlaps = [], []

    def work(number):
        with lease(store.documents, "job"):
            inside.append(number)
            time.sleep(0.02)
            overlaps.append(len(inside))
            inside.remove(number)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(6)))
    assert overlaps == [1] * 6


def test_a_held_lease_is_refused_and_an_abandoned_one_is_taken(store):
    with lease(store.documents, "job"), pytest.raises(StoreUnavailable, match="job"):
        lease(store.documents, "job", wait=0.1).__enter__()
    store.documents.swap("leases", "other", b'"a killed process"', None)
    with lease(store.documents, "other", ttl=0.2, wait=30):
        assert store.documents.get("leases", ["other"])[0].body != b'"a killed process"'


def test_a_lease_is_kept_and_given_back_after_a_reply_is_lost(store):
    class LosesReplies:
        get, writes = store.documents.get, 0

        def swap(self, *arguments):
            version = store.documents.swap(*arguments)
            self.writes += 1
            if self.writes == 2:
                raise StoreUnavailable("timed out")
            if self.writes == 3:
                renewed.set()
            return version

    renewed = threading.Event()
    with lease(LosesReplies(), "job", ttl=0.1):
        assert renewed.wait(30)
    with lease(store.documents, "job", wait=0):
        pass
