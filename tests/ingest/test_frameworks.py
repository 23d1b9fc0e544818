"""Frameworks with attributes of their own give the same calls and verdicts as the conventions do."""

import pytest

from misstep_analysis.diagnosis import diagnose
from tests.ingest.spans import mapped, resolved, span, tool

QUESTION, APOLOGY, CAUSE = "Where is A1?", "Sorry, I was unable to look up A1.", "the shop timed out"
ARGUMENTS = {"id": "A1"}


def haystack():
    def reply(part):
        meta = {"model": "m", "usage": {"prompt_tokens": 30, "completion_tokens": 5}}
        return {"role": "assistant", "meta": meta, "name": None, "content": [part]}

    def model(number, part):
        sides = {"input": asked, "output": {"replies": [reply(part)]}}
        name = "haystack.agent.step.llm"
        return span(number, 1, name, {f"{name}.{side}": value for side, value in sides.items()})

    asked = {"messages": [{"role": "user", "meta": {}, "content": [{"text": QUESTION}]}], "tools": None}
    component = {"name": "support", "type": "Agent", "input": asked}
    component["output"] = {"last_message": reply({"text": APOLOGY})}
    failed = {
        "haystack.tool.name": "lookup",
        "haystack.tool.error": True,
        "haystack.agent.step.tool.input": ARGUMENTS,
        "haystack.agent.step.tool.output": {"error": f"Failed to invoke Tool `lookup`. Error: {CAUSE}"},
    }
    return [
        span(1, None, "haystack.component.run", {f"haystack.component.{k}": v for k, v in component.items()}),
        model(2, {"tool_call": {"tool_name": "lookup", "arguments": ARGUMENTS, "id": "c1"}}),
        span(3, 1, "haystack.agent.step.tool", failed),
        model(4, {"text": APOLOGY}),
    ]


def logfire():
    def templated(number, parent, template, attributes, **fields):
        return span(number, parent, template, {"logfire.msg_template": template, **attributes}, **fields)

    def model(number, item):
        facts = {
            "gen_ai.operation.name": "chat",
            "gen_ai.response.model": "m",
            "gen_ai.usage.input_tokens": 30,
        }
        content = {"raw_input": [{"role": "user", "content": QUESTION}], "response": {"output": [item]}}
        return templated(number, 1, "Responses API", facts | content)

    error = {"message": "Error running tool (non-fatal)", "data": {"tool_name": "lookup", "error": CAUSE}}
    return [
        templated(1, None, "Agent run: {name!r}", {"name": "support"}),
        model(2, {"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": '{"id": "A1"}'}),
        templated(
            3,
            1,
            "Function: {name}",
            {"name": "lookup", "input": ARGUMENTS, "error": error},
            status={"code": 2},
        ),
        model(4, {"role": "assistant", "content": [{"type": "output_text", "text": APOLOGY}]}),
    ]


def mastra():
    def typed(number, parent, kind, own, attributes=None, **fields):
        own = {f"mastra.{kind}.{key}": value for key, value in own.items()}
        return span(number, parent, kind, {"mastra.span.type": kind, **own, **(attributes or {})}, **fields)

    def turn(number, output):
        facts = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "m",
            "gen_ai.usage.input_tokens": 30,
        }
        return [
            typed(number, 1, "model_step", {"step_index": number, "output": output}, at=(number, number + 3)),
            typed(number + 1, number, "model_inference", {}, facts),
        ]

    call = {"toolCallId": "c1", "toolName": "lookup", "args": ARGUMENTS}
    run = {"input": QUESTION, "output": {"text": APOLOGY, "files": []}}
    return [
        typed(1, None, "agent_run", run, {"gen_ai.agent.name": "support"}),
        *turn(2, {"text": "", "toolCalls": [call]}),
        typed(4, 2, "tool_call", {"input": ARGUMENTS}, {"gen_ai.tool.name": "lookup"}, error=CAUSE),
        *turn(6, {"text": APOLOGY}),
    ]


def mlflow():
    def typed(number, parent, name, kind, given, got, attributes=None, **fields):
        own = {"mlflow.spanType": f'"{kind}"', "mlflow.spanInputs": given, "mlflow.spanOutputs": got}
        return span(number, parent, name, own | (attributes or {}), **fields)

    def model(number, text):
        facts = {
            "mlflow.llm.model": '"m"',
            "mlflow.chat.tokenUsage": {"input_tokens": 30, "output_tokens": 5},
        }
        reply = {"choices": [{"message": {"role": "assistant", "content": text}}]}
        return typed(number, 1, "ChatOpenAI", "CHAT_MODEL", asked, reply, facts)

    asked = {"messages": [{"role": "user", "content": QUESTION}]}
    return [
        typed(1, None, "support", "AGENT", asked, f'"{APOLOGY}"'),
        model(2, "Looking."),
        typed(3, 1, "lookup", "TOOL", ARGUMENTS, "null", error=CAUSE),
        model(4, APOLOGY),
    ]


@pytest.mark.parametrize("framework", [haystack, logfire, mastra, mlflow])
def test_giving_up_after_a_tool_error(framework):
    trace = resolved(*framework())
    summary = diagnose(trace)
    calls = [step for step in trace.steps if step.kind == "llm"]
    [failed] = [step for step in trace.steps if step.kind == "tool"]
    assert (summary.outcome, summary.task, summary.agents) == ("failure", QUESTION, ["support"])
    assert (summary.llm_calls, summary.input_tokens) == (2, 60)
    assert (calls[-1].model, calls[-1].output) == ("m", APOLOGY)
    assert (failed.tool, failed.input, failed.error.message) == ("lookup", ARGUMENTS, CAUSE)


@pytest.mark.parametrize(
    ("message", "result"),
    [
        (f"Error running tool (non-fatal): {{'tool_name': 'lookup', 'error': '{CAUSE}'}}", ""),
        (f"{{'message': 'Error running tool', 'data': {{'tool_name': 'lookup', 'error': '{CAUSE}'}}}}", ""),
        ("Error running tool (non-fatal)", f"An error occurred while running the tool. Error: {CAUSE}"),
    ],
)
def test_the_agents_sdks_wrapping_of_an_error_is_taken_off(message, result):
    failed = tool(2, 1, attributes={"gen_ai.tool.call.result": result}, error=message)
    assert mapped(failed).error.message == CAUSE


def test_dspys_methods_are_named_for_their_objects():
    def method(number, parent, name, kind, given):
        return span(number, parent, name, {"openinference.span.kind": kind, "input.value": given})

    trace = resolved(
        method(1, None, "ReAct.forward", "CHAIN", {"input_args": {"question": QUESTION}}),
        method(2, 1, "LM.__call__", "LLM", {"prompt": "..."}),
        method(3, 1, "lookup.__call__", "TOOL", {"kwargs": ARGUMENTS}),
    )
    assert trace.info.context.task == QUESTION
    assert [(step.kind, step.agent, step.tool) for step in trace.steps] == [
        ("agent", "ReAct", None),
        ("llm", "ReAct", None),
        ("tool", "ReAct", "lookup"),
    ]


def test_a_nameless_agent_span_is_its_parents_agent():
    nameless = span(2, 1, "invoke_agent", {"gen_ai.operation.name": "invoke_agent"})
    assert mapped(nameless).agent is None
