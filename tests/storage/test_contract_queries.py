"""Listing, totals and search."""

import random
from collections import Counter

import pytest

from misstep.model import Error, Fragment, Step
from misstep_storage.contract import DAY_NS, HOUR_NS, Audience, BadRequest, TraceFilter
from misstep_storage.summary import Finding, Signature, Summary, ToolCall, Waste
from tests.storage.samples import NOON, add, every_page, fragment

EVERYTHING = TraceFilter()


def random_summary(rng, trace_id):
    failed = rng.random() < 0.5
    return Summary(
        trace_id=trace_id,
        outcome="failure" if failed else "success",
        signature=Signature(fingerprint=rng.choice("xyz"), kind="loop") if failed else None,
        start_ns=NOON + rng.randrange(-30, 30) * HOUR_NS // 2 + rng.choice([0, 1]),
        project=rng.choice(["shop", "航空"]),
        release=rng.choice([None, "v1", "v2"]),
        user_id=rng.choice([None, "u1", "u2"]),
        session_id=rng.choice([None, "s1", "s2"]),
        agents=rng.sample(["router", "billing"], rng.randint(0, 2)),
        tool_calls=[
            ToolCall(tool, 0, 1.0, False) for tool in rng.choices(["pay", "look"], k=rng.randint(0, 2))
        ],
        findings=[Finding(kind="loop", step_ids=["a"], message="")] * rng.randint(0, 1),
        weight=rng.choice([1.0, 2.0]),
        waste=Waste(tokens=rng.randrange(100)),
    )


def random_filter(rng):
    choices = {
        "project": "航空",
        "since_ns": NOON - rng.randrange(20) * HOUR_NS // 2 + rng.choice([0, 1]),
        "until_ns": NOON + rng.randrange(20) * HOUR_NS // 2 + rng.choice([0, 1]),
        "outcome": "failure",
        "agent": "billing",
        "tool": "pay",
        "finding": "loop",
        "user_id": "u1",
        "session_id": "s2",
        "release": "v1",
        "signatures": rng.choice([("x",), ("x", "z"), ()]),
    }
    return TraceFilter(**dict(rng.sample(list(choices.items()), rng.randint(0, 3))))


def passes(summary, where):
    plain = ("project", "outcome", "user_id", "session_id", "release")
    return (
        all(getattr(where, name) in (None, getattr(summary, name)) for name in plain)
        and (where.since_ns or 0) <= summary.start_ns < (where.until_ns or 2**63)
        and where.agent in (None, *summary.agents)
        and where.tool in (None, *(call.tool for call in summary.tool_calls))
        and where.finding in (None, *(finding.kind for finding in summary.findings))
        and (
            where.signatures is None
            or bool(summary.signature and summary.signature.fingerprint in where.signatures)
        )
    )


def test_every_filter_means_the_same_in_lists_streams_search_and_totals(store):
    rng = random.Random(7)
    trace_ids = [f"t{n}" for n in range(60)]
    store.write([fragment(trace_id) for trace_id in trace_ids])
    for _ in range(2):  # The second diagnosis must replace the first everywhere.
        summaries = {trace_id: random_summary(rng, trace_id) for trace_id in trace_ids}
        store.save_summaries(zip(store.read(trace_ids), summaries.values(), strict=True))
    for where in (random_filter(rng) for _ in range(30)):
        expected = [summary for summary in summaries.values() if passes(summary, where)]
        ids = sorted(summary.trace_id for summary in expected)

        rows = every_page(lambda limit, cursor, where=where: store.list_traces(where, limit, cursor), 17)
        assert sorted(row.trace_id for row in rows) == ids
        assert [row.summary.start_ns for row in rows] == sorted((s.start_ns for s in expected), reverse=True)
        assert list(store.summaries(where)) == [row.summary for row in rows]
        assert list(store.summaries(where, 3)) == [row.summary for row in rows[:3]]
        assert store.summaries_of_each([(where, 100), (EVERYTHING, 2)]) == [
            [row.summary for row in rows],
            list(store.summaries(EVERYTHING, 2)),
        ]
        assert sorted(hit.trace_id for hit in store.search("hello", where, 100).items) == ids

        tallies = store.tally(where, ["hour", "release"])
        groups = Counter((s.start_ns // HOUR_NS * HOUR_NS, s.release) for s in expected)
        assert {(row.time_ns, row.release): row.count for row in tallies} == groups
        assert sum(row.wasted_tokens for row in tallies) == sum(s.weight * s.waste.tokens for s in expected)
        for by in ([], ["outcome"]):
            tallies = store.tally(where, by, sums=())
            assert (sum(row.count for row in tallies), any(row.weight for row in tallies)) == (
                len(ids),
                False,
            )
        assert sum(row.weight for row in store.tally(where, sums=["weight"])) == sum(
            s.weight for s in expected
        )
        assert store.audience(where) == Audience(
            len({s.user_id for s in expected} - {None}), len({s.session_id for s in expected} - {None})
        )


def test_totals_by_day_and_signature_and_of_nothing(store):
    assert store.tally(EVERYTHING) == []
    add(store, "a", outcome="failure", fingerprint="x", input_tokens=7, output_tokens=3, cost_usd=0.5)
    add(store, "b", start_ns=NOON + DAY_NS)
    rows = store.tally(EVERYTHING, ["day", "signature", "project"])
    midnight = NOON - 12 * HOUR_NS
    assert sorted((row.time_ns, row.signature, row.project, row.tokens, row.cost_usd) for row in rows) == [
        (midnight, "x", "default", 10, 0.5),
        (midnight + DAY_NS, None, "default", 0, 0),
    ]


def test_a_trace_is_listed_before_its_diagnosis(store):
    store.write([fragment("t")])
    assert [
        (row.trace_id, row.summary) for row in store.list_traces(TraceFilter(since_ns=NOON), 5).items
    ] == [("t", None)]
    assert store.list_traces(TraceFilter(until_ns=NOON), 5).items == []
    assert list(store.summaries(EVERYTHING)) == []


@pytest.mark.parametrize("cursor", ["nonsense", "你好", "kgEB" * 3, "z___________"])
def test_a_foreign_cursor_is_refused(store, cursor):
    with pytest.raises(BadRequest, match="cursor"):
        store.list_traces(EVERYTHING, 5, cursor)
    with pytest.raises(BadRequest, match="cursor"):
        store.search("word", EVERYTHING, 5, cursor)


def test_search_finds_words_within_one_step(store):
    steps = {
        "english": [{"output": "The Refund_Policy says:\nno REFUNDS (ever)."}],
        "chinese": [{"input": [{"role": "user", "content": "我的订单123没有收到退款，café"}]}],
        "apart": [{"output": "refund"}, {"output": "policy 订 单 退 款"}],
        "error": [{"error": Error("TimeoutError", "gateway took 30s"), "input": {"amount": 4711}}],
    }
    store.write(
        [Fragment(t, [Step(t, str(n), **fields) for n, fields in enumerate(own)]) for t, own in steps.items()]
    )
    expected = {
        "refund POLICY": ["english"],
        "no refunds": ["english"],
        "refun": [],
        "退款": ["chinese"],
        "订单123": ["chinese"],
        "收到退款 CAFÉ": ["chinese"],
        "款": ["apart", "chinese"],
        "订单退款": [],
        "timeouterror 4711": ["error"],
        'gateway" OR "refund': [],
        "gateway*": ["error"],
    }
    found = {
        text: sorted(hit.trace_id for hit in store.search(text, EVERYTHING, 10).items) for text in expected
    }
    assert found == expected
    [hit] = store.search("退款", EVERYTHING, 10).items
    assert hit.step_ids == ["0"]
    assert "没有收到退款" in hit.snippet
    with pytest.raises(BadRequest, match="words"):
        store.search("?!", EVERYTHING, 10)


def test_search_pages_name_each_trace_once_and_survive_a_reindex(store):
    for step_id in "abc":
        store.write([fragment(f"t{n}", step_id, start_ns=NOON + ord(step_id)) for n in range(7)])
    for _ in range(2):
        hits = every_page(lambda limit, cursor: store.search("hello", EVERYTHING, limit, cursor), 2)
        assert sorted(hit.trace_id for hit in hits) == [f"t{n}" for n in range(7)]
        store.reindex()


@pytest.mark.parametrize("seed", range(3))
def test_search_pages_hold_exactly_the_traces_with_a_matching_step(store, seed):
    rng, expected = random.Random(seed), set()
    for trace_id in (f"t{n}" for n in range(30)):
        for part in range(rng.randint(1, 4)):
            texts = rng.choices(["red", "fox", "red fox", "hen"], weights=[4, 4, 1, 1], k=3)
            start_ns = NOON + rng.randrange(-2, 2) * DAY_NS // 2
            steps = [
                Step(trace_id, f"{part}.{n}", start_ns=start_ns, output=text) for n, text in enumerate(texts)
            ]
            store.write([Fragment(trace_id, steps)])
            expected |= {trace_id} if "red fox" in texts else set()
    for size in (1, 4, 100):
        hits = every_page(lambda limit, cursor: store.search("fox red", EVERYTHING, limit, cursor), size)
        assert sorted(hit.trace_id for hit in hits) == sorted(expected)
