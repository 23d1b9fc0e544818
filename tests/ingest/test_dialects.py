"""Each convention maps onto the same model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from misstep.model import Error, TraceInfo, Usage
from misstep_analysis.diagnosis import diagnose
from misstep_api.wiring import ephemeral_services
from misstep_ingest.dialects.plan import DIALECTS, KINDS
from tests.ingest.spans import TRACE, agent, chat, mapped, raised, request, span, tool

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is A1?"}]
CALL = {"id": "c1", "name": "lookup", "arguments": {"id": "A1"}}
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": '{"id": "A1"}'}}
TOKENS = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 30, "gen_ai.usage.output_tokens": 5}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "m",
    "llm.token_count.prompt": 30,
    "llm.token_count.completion": 5,
}


def flattened(prefix, infix=""):
    return {f"{prefix}.{n}.{infix}{key}": text for n, said in enumerate(ASKED) for key, text in said.items()}


MODEL_CALLS = {
    "openinference": OPENINFERENCE
    | flattened("llm.input_messages", "message.")
    | {
        "input.value": "the whole request",
        "input.mime_type": "text/plain",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c1",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "lookup",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": {"id": "A1"},
        "llm.finish_reason": "tool_calls",
    },
    "anthropic bodies": OPENINFERENCE
    | {
        "input.value": {"system": "Be brief.", "messages": ASKED[1:]},
        "output.value": {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "lookup", "input": {"id": "A1"}}],
            "stop_reason": "tool_use",
        },
    },
    "openai bodies": OPENINFERENCE
    | {
        "input.value": {"messages": ASKED},
        "output.value": {
            "choices": [
                {"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [OPENAI_CALL]}}
            ]
        },
    },
    "genai": TOKENS
    | {
        "gen_ai.operation.name": "chat",
        "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
        "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Where is A1?"}]}],
        "gen_ai.output.messages": [
            {"role": "assistant", "parts": [{"type": "tool_call", **CALL}], "finish_reason": "tool_call"}
        ],
    },
    "openllmetry": flattened("gen_ai.prompt")
    | {
        "llm.request.type": "chat",
        "gen_ai.response.model": "m",
        "gen_ai.usage.prompt_tokens": 30,
        "gen_ai.usage.completion_tokens": 5,
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.finish_reason": "tool_calls",
        **{f"gen_ai.completion.0.tool_calls.0.{key}": value for key, value in CALL.items()},
    },
    "langfuse": {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": "m",
        "langfuse.observation.usage_details": {"input": 30, "output": 5},
        "langfuse.observation.input": [
            *ASKED,
            {"role": "tool", "content": {"type": "function", "function": {}}},
        ],
        "langfuse.observation.output": {
            "role": "assistant",
            "tool_calls": [OPENAI_CALL],
            "finish_reason": "tool_calls",
        },
    },
    "vercel": {
        "ai.operationId": "ai.streamText.doStream",
        "ai.model.id": "m",
        "ai.usage.promptTokens": 30,
        "ai.usage.completionTokens": 5,
        "ai.prompt.messages": ASKED,
        "ai.response.toolCalls": [{"toolCallId": "c1", "toolName": "lookup", "input": '{"id": "A1"}'}],
        "ai.response.finishReason": "tool-calls",
    },
    "google adk": TOKENS
    | {
        "gcp.vertex.agent.llm_request": {
            "config": {"system_instruction": "Be brief."},
            "contents": [{"role": "user", "parts": [{"text": "Where is A1?"}]}],
        },
        "gcp.vertex.agent.llm_response": {
            "content": {
                "role": "model",
                "parts": [{"function_call": {"id": "c1", "name": "lookup", "args": {"id": "A1"}}}],
            }
        },
        "gen_ai.response.finish_reasons": ("tool_calls",),
    },
}
AS_EVENTS = [
    ("gen_ai.system.message", {"gen_ai.event.content": {"content": "Be brief."}}),
    ("gen_ai.user.message", {"content": [{"text": "Where is A1?"}]}),
    (
        "gen_ai.choice",
        {
            "finish_reason": "tool_use",
            "message": [{"toolUse": {"toolUseId": "c1", "name": "lookup", "input": {"id": "A1"}}}],
        },
    ),
]


@pytest.mark.parametrize(
    "one",
    [
        *(span(2, 1, attributes=found) for found in MODEL_CALLS.values()),
        span(2, 1, "x", TOKENS, events=AS_EVENTS),
    ],
    ids=[*MODEL_CALLS, "span events"],
)
def test_a_model_call_in_every_dialect(one):
    step = mapped(one)
    assert (step.kind, step.model, step.usage, step.finish_reason) == ("llm", "m", Usage(30, 5), "tool_calls")
    assert step.input == ASKED
    assert step.output == {"role": "assistant", "content": "", "tool_calls": [CALL]}
    assert (step.attributes, step.events) == ({"otel.scope.name": "tests"}, [])


RESULT = '{"status": "sent"}'
TOOL_MESSAGE = {"content": RESULT, "tool_call_id": "c1", "type": "tool"}


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.tool.name": "lookup",
            "gcp.vertex.agent.event_id": "e1",
            "gcp.vertex.agent.tool_call_args": {"id": "A1"},
            "gcp.vertex.agent.tool_response": {"result": RESULT},
        },
        {"openinference.span.kind": "TOOL", "input.value": "{'id': 'A1'}", "output.value": RESULT},
        {
            "tool.name": "lookup",
            "input.value": {"args": [], "kwargs": {"id": "A1"}},
            "output.value": {"type": "tool", "data": TOOL_MESSAGE},
        },
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "lookup",
            "traceloop.entity.input": {"inputs": {"id": "A1"}, "metadata": {"step": 2}, "kwargs": {}},
            "traceloop.entity.output": {"output": {"lc": 1, "kwargs": TOOL_MESSAGE}, "kwargs": {}},
        },
        {
            "langfuse.observation.type": "tool",
            "langfuse.observation.input": {"id": "A1"},
            "langfuse.observation.output": TOOL_MESSAGE,
        },
        {
            "gen_ai.tool.name": "lookup",
            "gen_ai.tool.call.arguments": {"id": "A1"},
            "gen_ai.tool.call.result": {"content": [{"type": "text", "text": RESULT}], "isError": False},
        },
        {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.args": {"id": "A1"},
            "ai.toolCall.result": json.dumps(RESULT),
        },
    ],
)
def test_arguments_and_results_leave_their_envelopes(attributes):
    step = mapped(span(2, 1, "lookup", attributes))
    assert (step.kind, step.tool, step.status) == ("tool", "lookup", "ok")
    assert (step.input, step.output) == ({"id": "A1"}, {"status": "sent"})


def test_a_tool_whose_content_is_in_events():
    events = [
        ("gen_ai.tool.message", {"role": "tool", "content": {"id": "A1"}, "id": "c1"}),
        ("gen_ai.choice", {"message": [{"text": "Error: no such order"}], "id": "c1"}),
    ]
    step = mapped(tool(2, 1, attributes={"gen_ai.tool.status": "error"}, events=events))
    assert (step.input, step.status, step.error.message) == ({"id": "A1"}, "error", "Error: no such order")


def test_a_span_that_defeats_its_dialect_is_kept_as_it_came(monkeypatch):
    monkeypatch.setattr("misstep_ingest.dialects.envelopes.result_of", lambda _: 1 / 0)
    step = mapped(tool(2, 1, error="down"))
    assert (step.marks, step.status, step.attributes["gen_ai.tool.name"]) == (["unmapped"], "error", "lookup")


def test_a_reply_whose_content_was_not_captured_is_unknown():
    events = [("gen_ai.choice", {"finish_reason": "stop"})]
    step = mapped(chat(2, 1, attributes={"gen_ai.response.finish_reasons": ["length"]}, events=events))
    assert (step.output, step.finish_reason) == (None, "length")


def test_errors():
    glued = "ValueError('bad')Traceback (most recent call last):\n  File x"
    assert mapped(tool(2, 1, error=glued)).error == Error(
        message="ValueError('bad')", stack="Traceback (most recent call last):\n  File x"
    )
    limited = mapped(
        chat(
            2,
            1,
            None,
            {"http.response.status_code": 429},
            error="",
            events=raised("openai.RateLimitError", "slow"),
        )
    )
    assert (limited.error, limited.events) == (Error("RateLimitError", "slow", 429), [])
    assert mapped(tool(2, 1, attributes={"error.type": "503"})).error.status_code == 503
    handled = mapped(tool(2, 1, events=raised("KeyError")))
    assert (handled.status, len(handled.events)) == ("ok", 1)


@pytest.mark.parametrize(
    ("one", "kind", "status"),
    [
        (tool(2, 1, events=raised("langgraph.errors.GraphInterrupt")), "tool", "paused"),
        (
            span(2, 1, attributes={"langfuse.observation.status_message": "(Interrupt(value=1),)"}),
            "step",
            "paused",
        ),
        (tool(2, 1, attributes={"pydantic_ai.tool.deferral.name": "ApprovalRequired"}), "tool", "paused"),
        (agent(2, 1, error="Command(graph='__parent__')"), "agent", "ok"),
        (tool(2, 1, error="x", events=raised("ParentCommand")), "handoff", "ok"),
        (tool(2, 1, "transfer_to_billing"), "handoff", "ok"),
        (tool(2, 1, "transfer_to_savings", {"gen_ai.tool.call.arguments": {"amount": 5}}), "tool", "ok"),
        (tool(2, 1, error="", events=raised("asyncio.CancelledError")), "tool", "cancelled"),
    ],
)
def test_control_flow_is_no_error(one, kind, status):
    step = mapped(one)
    assert (step.kind, step.status, step.error) == (kind, status, None)


def test_retrieved_documents_and_their_absence():
    query = {"openinference.span.kind": "RETRIEVER", "input.value": "refunds"}
    found = {f"retrieval.documents.{n}.document.content": f"page {n}" for n in range(12)}
    assert mapped(span(2, 1, "r", query | found)).output == [{"content": f"page {n}"} for n in range(12)]
    assert mapped(span(2, 1, "r", query)).output == []
    assert mapped(span(2, 1, "r", {"openinference.span.kind": "RETRIEVER"})).output is None
    step = mapped(span(2, 1, "r", {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": []}))
    assert (step.kind, step.output) == ("retrieval", [])


def test_facts_of_the_run_come_from_resource_and_span():
    resource = {
        "service.name": "shop",
        "service.version": "2.1",
        "vcs.ref.head.revision": "abc",
        "host.name": "a",
    }
    said = {
        "enduser.id": 7,
        "gen_ai.conversation.id": "s",
        "llm.prompt_template.version": "v3",
        "colour": "red",
    }
    step = mapped(span(1, attributes=said | {"misstep.outcome": "failure"}), resource)
    assert step.attributes == {"colour": "red"}
    assert step.trace == TraceInfo(
        project="shop",
        user_id="7",
        session_id="s",
        release="2.1",
        commit="abc",
        prompt_version="v3",
        outcome="failure",
        attributes={"host.name": "a"},
    )
    assert mapped(span(1), {"service.name": "unknown_service:python"}).trace.project is None


def test_langfuse_counts_cached_tokens_apart():
    details = {"input": 74, "input_cache_read": 64, "output": 14, "total": 152}
    assert mapped(span(2, 1, attributes={"langfuse.observation.usage_details": details})).usage == Usage(
        138, 14, 64
    )


KEYS = sorted(
    {
        key
        for dialect in DIALECTS
        for keys in (*dialect.fields.values(), dialect.markers, dialect.kind_keys)
        for key in keys
    }
    | {
        "message",
        "gen_ai.prompt.0",
        "gen_ai.prompt.0.role",
        "gen_ai.prompt.0.role.x",
        "llm.input_messages.0.message",
    }
)
WORDS = st.sampled_from(
    "role content parts tool_calls type text kwargs args messages choices message id name lc data "  # noqa: SIM905
    "tool assistant tool_use tool_result usage input output models_usage error function value".split()
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.just(""),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(WORDS, parts, max_size=5),
    max_leaves=12,
)
ATTRIBUTES = st.dictionaries(st.sampled_from(KEYS), ANYTHING, min_size=6, max_size=25)


@given(st.lists(st.tuples(st.sampled_from(sorted(KINDS)), ATTRIBUTES), min_size=1, max_size=4))
def test_no_attribute_of_any_shape_loses_a_span(drawn):
    spans = [
        span(n, n - 1, "x", {"misstep.kind": kind} | found) for n, (kind, found) in enumerate(drawn, start=1)
    ]
    with ephemeral_services() as services:
        receipt = services.pipeline.accept_request(json.dumps(request(*spans)).encode(), "otlp-json")
        [stored] = services.store.read([TRACE])
    assert not any(step.marks == ["unmapped"] for step in stored.content.steps)
    assert receipt.accepted == diagnose(stored.trace()).step_count == len(spans)
