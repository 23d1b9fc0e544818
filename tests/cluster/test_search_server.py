"""The search server's own limits."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from misstep_api.wiring import open_services
from misstep_storage.contract import DAY_NS, StoreUnavailable, TraceFilter
from misstep_storage.elastic import indices
from tests.cluster.stack import isolated_settings, search_server
from tests.storage.samples import NOON, add, fragment

pytestmark = pytest.mark.cluster


@pytest.fixture
def settings():
    return isolated_settings()


@pytest.fixture
def store(settings):
    with open_services(settings) as services:
        yield services.store


@pytest.fixture
def server(settings):
    return search_server(settings)


@pytest.fixture
def prefix(settings):
    return settings["MISSTEP_SEARCH_INDEX_PREFIX"]


def found(store, text):
    return sorted(hit.trace_id for hit in store.search(text, TraceFilter(), 100).items)


def test_wild_times_make_few_indices_and_a_resend_no_new_document(store, server, prefix):
    rng = random.Random(0)
    wild = [fragment(f"t{n}", start_ns=rng.randrange(2**63 - 10)) for n in range(40)]
    store.write(wild)
    server.request("POST", f"/{prefix}-traces/_bulk", b'{"delete": {"_id": "t0"}}\n')  # As if cut off.
    store.write(wild)
    assert len(server.request("GET", f"/{prefix}-steps-*/_alias")) <= 12
    assert server.count(f"{prefix}-steps-*", {"match_all": {}}) == 40
    assert [stored.content for stored in store.read([one.trace_id for one in wild])] == wild


def test_steps_in_indices_named_by_year_still_open_and_are_erased(store, server, prefix, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setitem(indices._PERIODS, "month", "%Y.%m")
        add(store, "t")
    store.write([fragment("t"), fragment("t", "b")])
    assert [step.step_id for step in store.read(["t"])[0].content.steps] == ["a", "b"]
    assert found(store, "hello") == ["t"]
    assert [server.count(f"{prefix}-steps-{name}", {"match_all": {}}) for name in ("2027.01", "*")] == [1, 2]
    store.erase(["t"])
    assert server.count(f"{prefix}-steps-*", {"match_all": {}}) == 0


def test_indices_restored_without_their_template_go_on_working(store, server, prefix, settings):
    add(store, "before")
    server.request("DELETE", f"/_index_template/{prefix}-steps")
    with open_services(settings) as restored:
        add(restored.store, "after", start_ns=NOON + 40 * DAY_NS)
        assert found(restored.store, "hello") == ["after", "before"]


def test_a_write_outlasts_items_turned_away_with_429(store, server, prefix):
    def block(on):
        server.request("PUT", f"/{prefix}-steps-*/_settings", {"index.blocks.read_only_allow_delete": on})

    add(store, "first")
    block(True)
    with pytest.raises(StoreUnavailable, match="TOO_MANY_REQUESTS"):
        store.write([fragment("refused")])
    with ThreadPoolExecutor() as pool:
        mixed = [fragment("elsewhere", start_ns=NOON + 40 * DAY_NS), fragment("delayed")]
        writing = pool.submit(store.write, mixed)
        while not (writing.done() or server.count(f"{prefix}-steps-*", {"term": {"trace_id": "elsewhere"}})):
            pass
        block(None)
        writing.result()
    assert found(store, "hello") == ["delayed", "elsewhere", "first"]


def test_the_longest_search_is_within_the_limit_on_clauses(store):
    text = "".join(chr(0x4E00 + n) for n in range(1000))
    add(store, "whole", text=text)
    add(store, "part", text=text[:-1])
    assert found(store, text) == ["whole"]


def test_erasing_an_id_that_no_trace_can_have_erases_the_rest(store):
    add(store, "t")
    store.erase(["", "x" * 600, "t"])
    assert store.read(["t"]) == []


def test_a_server_that_creates_no_index_by_itself(store, server, prefix):
    def allow(patterns):
        server.request("PUT", "/_cluster/settings", {"persistent": {"action.auto_create_index": patterns}})

    allow(f"-{prefix}-*,+*")
    try:
        add(store, "t")
    finally:
        allow(None)
    assert found(store, "hello") == ["t"]


def test_one_failed_search_among_several_is_an_error_and_no_empty_result(store, server, prefix):
    add(store, "t")
    assert [len(hits) for hits in server.search_each(f"{prefix}-traces", [{}, {"size": 0}])] == [1, 0]
    with pytest.raises(StoreUnavailable, match="No mapping found"):
        server.search_each(f"{prefix}-traces", [{}, {"sort": ["unmapped"]}])


def test_a_scrub_leaves_the_settings_as_they_were(store, server, prefix):
    store.write([fragment("gone"), fragment("kept")])
    settings = server.request("GET", f"/{prefix}-*/_settings")
    store.erase(["gone"])
    store.scrub()
    assert server.request("GET", f"/{prefix}-*/_settings") == settings
    assert found(store, "hello") == ["kept"]
