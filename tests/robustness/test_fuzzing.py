"""Seeded and quick. Set FUZZ_EXAMPLES for a longer run."""

import contextlib
import gzip
import json
import os

import msgspec
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from benchmarks.ingest_workload import Workload
from misstep.model import Fragment
from misstep.redaction import Redactor
from misstep_analysis.backlog import diagnose_pending
from misstep_api.server import running_server
from misstep_api.wiring import ephemeral_services, open_services
from misstep_ingest.files import read_paths
from misstep_storage.contract import BadRequest, TraceFilter
from misstep_storage.graph.contract import GraphLimits
from misstep_storage.graph.embedded.graph import EmbeddedGraph
from tests.api.runs import run
from tests.storage.graph_cases import ANSWERS, SAME_OR_REFUSED, Source

SCALE = int(os.environ.get("FUZZ_EXAMPLES", "200"))
fuzzing = settings(max_examples=SCALE, suppress_health_check=list(HealthCheck))

_CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q": 1}'}}
_SPAN = {
    "traceId": "ab" * 16,
    "spanId": "cd" * 8,
    "name": "chat",
    "startTimeUnixNano": "5",
    "status": {"code": 2, "message": "boom"},
    "attributes": [{"key": "gen_ai.usage.input_tokens", "value": {"intValue": "3"}}],
    "events": [{"name": "exception", "attributes": []}],
}
_OBSERVATION = {
    "id": "o",
    "traceId": "l",
    "type": "GENERATION",
    "startTime": "2026-01-01T00:00:00Z",
    "input": "hi",
}
RECORDS = [
    msgspec.to_builtins(Fragment("native", run("native", error="boom", user_id="u"))),
    {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "hi"}]},
            {"role": "assistant", "content": None, "tool_calls": [_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "Error: no"},
        ]
    },
    {"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [{"spans": [_SPAN]}]}]},
    {"trace": {"id": "l", "name": "n"}, "observations": [{**_OBSERVATION, "usageDetails": {"input": 1}}]},
]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.just("\ud800\0"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["role", "type", "id", "x"]), inner)
    ),
    max_leaves=5,
)


@st.composite
def damaged(draw, value):
    """The value with one part, at any depth, replaced by anything."""
    if not value or not isinstance(value, dict | list) or not draw(st.integers(0, 7)):
        return draw(json_values)
    key, copy = (
        draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value))))),
        value.copy(),
    )
    copy[key] = draw(damaged(value[key]))
    return copy


@st.composite
def spliced(draw, whole, pieces):
    start = draw(st.integers(0, len(whole)))
    return whole[:start] + draw(pieces) + whole[start + draw(st.integers(0, 3)) :]


encoded_records = st.sampled_from(RECORDS).flatmap(damaged).map(lambda record: json.dumps(record).encode())
whole_files = [json.dumps(RECORDS).encode(), gzip.compress(json.dumps(RECORDS[0]).encode(), mtime=0)]
whole_files.append(next(Workload().requests(20, 20)))


@fuzzing
@given(
    encoded_records
    | st.sampled_from(whole_files).flatmap(lambda whole: spliced(whole, st.binary(max_size=4)))
)
def test_whatever_a_file_holds_is_stored_and_diagnosed_or_reported(tmp_path, content):
    (path := tmp_path / "fuzzed.json").write_bytes(content)
    with ephemeral_services({}) as services:
        services.pipeline.accept([item for item in read_paths([path]) if isinstance(item, Fragment)])
        diagnose_pending(services.store)
        assert list(services.store.summaries(TraceFilter(finding="not_diagnosed"))) == []
        services.store.reindex()


@fuzzing
@given(
    st.lists(st.text(max_size=6) | st.sampled_from(["@", "-", "1234", "\\", '"', "token=", "sk-", "订单"]))
)
def test_redaction_finds_an_address_in_any_surroundings_and_settles(pieces):
    redactor, noise = Redactor(b"key"), "".join(pieces)
    once = redactor.text(f"{noise} kim.lee@example.com {noise}")
    assert "kim.lee" not in once
    assert redactor.text(once) == once


@pytest.fixture(scope="module")
def graph():
    with contextlib.closing(EmbeddedGraph(Source(), lambda: 0, GraphLimits(seconds=5))) as graph:
        yield graph


_QUERIES = [
    query.replace("(", " ( ").replace(")", " ) ").split(" ") for query in [*ANSWERS, *SAME_OR_REFUSED]
]
_WORDS = sorted(
    {word for query in _QUERIES for word in query} | {"DELETE", "SET", ";", "//", "/*", "`", "'", "$p"}
)


@fuzzing
@given(
    st.sampled_from(_QUERIES).flatmap(
        lambda words: spliced(words, st.lists(st.sampled_from(_WORDS), max_size=2))
    )
)
def test_a_mangled_query_is_answered_or_refused_and_changes_nothing(graph, words):
    with contextlib.suppress(BadRequest):
        graph.query(" ".join(words), {"p": [1, "a"]}, TraceFilter())
    assert graph.query("MATCH (s:Step) RETURN count(s)", {}, TraceFilter()).rows == [[65]]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    settings = {"data_dir": tmp_path_factory.mktemp("fuzzed"), "embedding_model": "none", "scheduler": False}
    with open_services({}, port=0, **settings) as services, running_server(services) as url:
        # "0" is the first id that the fuzzer tries.
        services.pipeline.accept([Fragment("0", run("0", error="timed out")), Fragment("1", run("1"))])
        yield schemathesis.openapi.from_url(f"{url}/openapi.json")


def test_no_request_gets_a_500_or_an_undocumented_reply(api, subtests):
    operations = [found.ok() for found in api.get_all_operations()]
    # Erasure comes last, so that the other routes have traces to work on.
    for operation in sorted(
        operations, key=lambda operation: operation.method == "delete" or "erase" in operation.path
    ):
        valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @settings(fuzzing, max_examples=SCALE // 25)
        @given(valid | invalid)
        def call(case):
            case.call_and_validate(checks=[not_a_server_error, response_schema_conformance], timeout=60)

        with subtests.test(operation.label):
            call()
