"""Captures and exports of real frameworks."""

import json
import random

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from misstep.assembly import assemble, split_by_trace
from misstep_analysis.calls import resolve, totals
from misstep_analysis.diagnosis import diagnose
from misstep_api.wiring import ephemeral_services
from misstep_ingest.files import read_paths

# With no span of the application's own, AutoGen spreads one run over fifteen traces.
SPREAD_OVER_TRACES = ["autogen/ok_no_app_span.pb"]


def span_by_span(body, is_json):
    if is_json:
        for sender in json.loads(body)["resourceSpans"]:
            for scoped in sender["scopeSpans"]:
                for span in scoped["spans"]:
                    yield json.dumps(
                        {"resourceSpans": [sender | {"scopeSpans": [scoped | {"spans": [span]}]}]}
                    ).encode()
        return
    for sender in ExportTraceServiceRequest.FromString(body).resource_spans:
        for scoped in sender.scope_spans:
            for span in scoped.spans:
                alone = {
                    "resource": sender.resource,
                    "scope_spans": [{"scope": scoped.scope, "spans": [span]}],
                }
                yield ExportTraceServiceRequest(resource_spans=[alone]).SerializeToString()


@pytest.mark.parametrize("shuffled", [False, True])
def test_captures_give_the_expected_outcome_calls_and_tokens(shared_data, shuffled):
    folder, rng, wrong = shared_data / "otlp-captures", random.Random(1), []
    captures = json.loads((folder / "expected.json").read_text())
    with ephemeral_services() as services:
        for expected in captures:
            body, is_json = (folder / expected["file"]).read_bytes(), expected["file"].endswith(".json")
            bodies = list(span_by_span(body, is_json)) if shuffled else [body]
            for part in rng.sample(bodies, len(bodies)):
                assert not services.pipeline.accept_request(
                    part, "otlp-json" if is_json else "otlp-protobuf"
                ).rejected
            [stored] = services.store.read([expected["trace_id"]])
            found = diagnose(stored.trace())
            tokens = [
                expected[side] * expected["usage_sent_to_client"]
                for side in ("input_tokens", "output_tokens")
            ]
            wanted = (expected["outcome"], expected["llm_calls"], *tokens)
            if (found.outcome, found.llm_calls, found.input_tokens, found.output_tokens) != wanted:
                wrong.append(expected["file"])
    assert (len(captures), wrong) == (62, SPREAD_OVER_TRACES)


@pytest.mark.parametrize("folder", ["agent-prism", "langfuse-exports"])
def test_exports_import_without_a_problem(shared_data, run_misstep, folder):
    imported = run_misstep("import", shared_data / folder, "--json").json()
    assert (imported["problems"], len(imported["skipped"])) == ([], 1)


@pytest.mark.parametrize(
    ("name", "agents", "tools", "counts"),
    [
        ("quo_tav", {"AgentExecutor"}, {"tavily_search", "tavily_extract"}, (3, 0, 0)),
        ("agno", {"Agent"}, {"duckduckgo_search"}, (2, 826, 245)),
        ("beeai", {"beeai-framework-main"}, {"search.wikipedia"}, (3, 5542, 0)),
        ("crewai", {"Software developer"}, set(), (1, 190, 164)),
        ("google-adk", {"hello_agent"}, {"say_hello"}, (2, 67, 9)),
        ("langgraph-python", {"LangGraph"}, {"Web-Search"}, (2, 168, 66)),
        ("openai-agents", {"Hello world"}, {"get_weather"}, (2, 140, 44)),
        ("vercel", {"ai.generateText"}, {"getWeather"}, (1, 62, 85)),
    ],
)
def test_exports_have_their_agents_tools_and_tokens(shared_data, name, agents, tools, counts):
    files = [*shared_data.glob(f"agent-prism/{name}*"), *shared_data.glob(f"langfuse-exports/{name}*")]
    [whole] = split_by_trace(step for fragment in read_paths(files) for step in fragment.steps)
    trace = resolve(assemble(whole.trace_id, [whole]))
    total = totals(trace)
    assert {step.agent for step in trace.steps if step.kind == "llm"} == agents
    assert {step.tool for step in trace.steps if step.kind == "tool"} == tools
    assert (total.llm_calls, total.input_tokens, total.output_tokens) == counts
