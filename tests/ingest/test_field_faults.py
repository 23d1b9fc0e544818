"""Faults that users of other tracing servers have reported."""

import contextlib
import resource

import pytest

from benchmarks.ingest_workload import Workload
from misstep_storage.contract import StoreUnavailable
from tests.ingest.spans import (
    PROTOBUF,
    agent,
    as_protobuf,
    chat,
    fetch,
    raised,
    request,
    send,
    span,
    span_id,
    tool,
)


def test_nul_and_lone_surrogates_get_visible_substitutes(client):
    send(
        client,
        span(1, name="a\0b", attributes={"k\0\ud800": "v\udfff", "input.value": '{"x": "\\u0000"}'}),
        chat(2, 1),
    )
    root, _ = fetch(client)["steps"]
    assert (root["name"], root["attributes"], root["input"]) == ("a␀b", {"k␀�": "v�"}, {"x": "␀"})


def test_one_span_in_both_encodings_is_stored_once(client):
    send(client, chat(1, None))
    client.post("/v1/traces", content=as_protobuf(request(chat(1, None))), headers=PROTOBUF)
    assert (fetch(client)["step_count"], fetch(client)["input_tokens"]) == (1, 10)


def test_integers_as_strings_and_unknown_usage_keys(client):
    send(client, chat(1, None, (25, 1), {"gen_ai.usage.holograms": 25}))
    [step] = fetch(client)["steps"]
    assert step["usage"]["input_tokens"] == step["attributes"]["gen_ai.usage.holograms"] == 25


@pytest.mark.parametrize("order", [1, -1])
def test_an_agent_that_repeats_its_childs_tokens(client, order):
    for one in [agent(1, attributes={"gen_ai.usage.input_tokens": 100}), chat(2, 1, (100, 0))][::order]:
        send(client, one)
        assert fetch(client)["input_tokens"] == 100


def test_cached_tokens_are_part_of_the_input_and_priced_as_reads(client):
    cached = {"gen_ai.usage.cache_read.input_tokens": 900}
    send(client, agent(1), chat(2, 1, (1000, 0), cached), chat(3, 1, (100, 0)), chat(4, 1, (900, 0)))
    _, mixed, fresh, uncached = (step["usage"] for step in fetch(client)["steps"])
    assert mixed["input_tokens"] == 1000
    # OpenAI charges half for a cache read on this model.
    assert mixed["cost_usd"] == pytest.approx(fresh["cost_usd"] + uncached["cost_usd"] / 2)
    assert mixed["cost_usd"] > 0


def test_a_gap_between_spans_is_marked(client):
    send(client, agent(1), tool(3, 2))
    assert [step["marks"] for step in fetch(client)["steps"]] == [[], ["orphan"]]


def test_a_late_parent_relinks_its_child_and_counts_once(client):
    send(client, chat(2, 1))
    client.post("/api/v1/analyze")
    assert fetch(client)["outcome"] == "incomplete"
    send(client, agent(1))
    client.post("/api/v1/analyze")
    [listed] = client.get("/api/v1/traces").json()["items"]
    assert (listed["outcome"], listed["llm_calls"]) == ("success", 1)
    child = fetch(client)["steps"][1]
    assert (child["marks"], child["agent"]) == ([], "support")


def test_an_interrupt_on_an_error_span_is_a_pause(client):
    send(
        client,
        agent(1),
        chat(2, 1),
        tool(3, 1, error="approve?", events=raised("langgraph.errors.GraphInterrupt")),
    )
    assert fetch(client)["outcome"] == "paused"


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ({"isError": True, "content": [{"type": "text", "text": "no such order"}]}, True),
        ({"id": 1, "error": None}, False),
    ],
)
def test_errors_that_tools_return(client, result, failed):
    send(client, agent(1), tool(2, 1, attributes={"gen_ai.tool.call.result": result}))
    assert any(finding["kind"] == "tool_error" for finding in fetch(client)["findings"]) == failed


def test_a_span_cut_by_its_sender_is_marked(client):
    send(client, span(1, attributes={f"k{n}": n for n in range(128)}, droppedAttributesCount=40))
    assert fetch(client)["steps"][0]["marks"] == ["cut"]


def test_attribute_keys_may_be_many_and_change_type(client):
    as_object = span(3, 1) | {
        "attributes": [
            {"key": "k0", "value": {"kvlistValue": {"values": [{"key": "a", "value": {"intValue": 1}}]}}}
        ]
    }
    send(client, span(1, attributes={f"k{n}": n for n in range(1001)}), as_object)
    first, second = fetch(client)["steps"]
    assert (len(first["attributes"]), first["attributes"]["k0"], second["attributes"]) == (
        1001,
        0,
        {"k0": {"a": 1}},
    )


def test_a_store_that_is_down_gives_503(client, services, monkeypatch):
    def refuse(_):
        raise StoreUnavailable("the store is down")

    send(client, agent(1))
    with monkeypatch.context() as outage:
        outage.setattr(services.store, "write", refuse)
        reply = client.post("/v1/traces", json=request(chat(2, 1)))
    assert (reply.status_code, reply.json()["message"]) == (503, "the store is down")
    assert "retry-after" in reply.headers
    send(client, chat(2, 1))
    assert fetch(client)["step_count"] == 2


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_gives_503_and_loses_nothing_acknowledged(client):
    workload = Workload()
    bodies = list(workload.requests(6000))
    with files_limited_to(2**20):
        statuses = [client.post("/v1/traces", content=body, headers=PROTOBUF).status_code for body in bodies]
    assert set(statuses) == {200, 503}
    for index, status in enumerate(statuses):
        if status == 503:
            client.post("/v1/traces", content=bodies[index], headers=PROTOBUF).raise_for_status()
        assert fetch(client, workload.trace_ids[index * 25])["step_count"] == 20


@pytest.mark.parametrize("deep", [False, True])
def test_a_trace_of_ten_thousand_spans(client, deep):
    send(client, agent(1), *(chat(n, n - 1 if deep else 1, (1, 1)) for n in range(2, 10_001)))
    send(client, agent(1, traceId="b" * 32))
    trace = fetch(client)
    assert (trace["step_count"], trace["llm_calls"], trace["input_tokens"]) == (10_000, 9_999, 9_999)
    assert (trace["steps"][-1]["step_id"], trace["steps"][-1]["agent"]) == (span_id(10_000), "support")
    assert fetch(client, "b" * 32)["outcome"] == "success"
