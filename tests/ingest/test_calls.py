"""Spans are not calls: what `resolve` makes of a whole trace."""

import copy

from misstep.model import Step, Trace, TraceInfo
from misstep_analysis.calls import resolve, totals
from tests.ingest.spans import agent, chat, resolved, span, span_id, tool

ASKS = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c1", "name": "lookup", "arguments": {"id": 1}}],
}
ANSWER = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Error: down"}]}
USER = {"role": "user", "content": "Where is it?"}
FIRST = {"gen_ai.input.messages": [USER], "gen_ai.output.messages": [ASKS]}
SECOND = {"gen_ai.input.messages": [USER, ASKS, ANSWER]}


def counts(*spans):
    total = totals(resolved(*spans))
    return total.llm_calls, total.input_tokens


def test_steps_take_the_nearest_agent_and_the_run_its_task():
    trace = resolved(agent(1), span(2, 1), agent(3, 2, "billing"), chat(4, 3, attributes=FIRST), tool(5, 2))
    assert [step.agent for step in trace.steps] == ["support", "support", "billing", "billing", "support"]
    assert trace.info.context.task == "Where is it?"


def test_wrappers_are_not_calls():
    outer = {"at": (1, 9)}
    assert counts(agent(1), chat(2, 1, None, **outer), span(3, 2), chat(4, 3)) == (1, 10)
    assert counts(agent(1), chat(2, 1, (20, 4), **outer), chat(3, 2), chat(4, 2)) == (2, 20)
    assert counts(agent(1), chat(2, 1, **outer), chat(3, 2, None)) == (1, 10)


def test_a_model_call_within_a_tool_of_a_model_call_is_its_own():
    assert counts(agent(1), chat(2, 1, at=(1, 9)), tool(3, 2), chat(4, 3, (7, 1))) == (2, 17)


def test_an_agent_keeps_tokens_that_no_child_reports():
    assert counts(agent(1, attributes={"gen_ai.usage.input_tokens": 50}), chat(2, 1, None)) == (1, 50)


def test_a_rejected_request_is_not_an_answered_call():
    assert counts(agent(1), chat(2, 1, None, error="429"), chat(3, 1)) == (1, 10)


def test_two_instrumentations_of_one_call_count_once_and_parallel_calls_twice():
    outer = chat(2, 1, at=(1, 5))
    assert counts(agent(1), outer, chat(3, 1, at=(1.1, 4.9), scope="other")) == (1, 10)
    assert counts(agent(1), outer, chat(3, 1, at=(1.1, 4.9))) == (2, 20)
    assert counts(agent(1), outer, chat(3, 1, (11, 2), at=(1.1, 4.9), scope="other")) == (2, 21)


def test_a_message_on_a_bus_counts_once_however_often_it_is_delivered():
    message = {"id": "m1", "source": "coder", "content": "Done.", "models_usage": {"prompt_tokens": 8}}
    deliveries = [
        span(number, 1, attributes={"recipient_agent_class": "Manager", "message": envelope})
        for number, envelope in ((2, {"message": message}), (3, {"response": {"chat_message": message}}))
    ]
    assert counts(span(1), *deliveries) == (1, 8)
    assert counts(span(1), *deliveries, chat(4, 1, (8, 0))) == (1, 8)


def test_tool_steps_are_implied_by_messages_when_there_are_no_tool_spans():
    trace = resolved(
        agent(1), chat(2, 1, attributes=FIRST), chat(4, 1, attributes=SECOND), chat(5, 1, attributes=SECOND)
    )
    assert [step.kind for step in trace.steps] == ["agent", "llm", "tool", "llm", "llm"]
    step = trace.steps[2]
    assert (step.tool, step.input, step.output, step.agent) == ("lookup", {"id": 1}, "Error: down", "support")
    assert (step.marks, step.depends_on) == (["implied"], [span_id(2)])


def test_calls_of_earlier_runs_in_the_history_imply_nothing():
    assert [step.kind for step in resolved(agent(1), chat(2, 1, attributes=SECOND)).steps] == ["agent", "llm"]


def test_a_tool_span_without_content_is_completed_from_the_messages():
    trace = resolved(agent(1), chat(2, 1, attributes=FIRST), tool(3, 1), chat(4, 1, attributes=SECOND))
    [step] = [step for step in trace.steps if step.kind == "tool"]
    assert (step.step_id, step.input, step.output) == (span_id(3), {"id": 1}, "Error: down")


def test_the_trace_is_left_unchanged_and_a_cycle_of_parents_does_no_harm():
    steps = [Step("t", "a", "b"), Step("t", "b", "a"), Step("t", "c", agent="x"), Step("t", "d", "c")]
    trace = Trace("t", TraceInfo(), steps)
    before = copy.deepcopy(trace)
    assert [step.agent for step in resolve(trace).steps] == [None, None, "x", "x"]
    assert trace == before
