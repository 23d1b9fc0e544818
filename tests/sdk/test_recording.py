import asyncio
import functools
import inspect
import random

import pytest

import misstep
from misstep import guards, live
from misstep.model import Context, Decision, Feedback, Option, Usage
from misstep.testing import capture
from misstep.wrapping import intercept_tools


@misstep.tool
def lookup(order_id, *, verbose=False):
    return {"id": order_id}


@misstep.agent("support")
def answer(question):
    return lookup("A1", verbose=True)["id"]


def test_nested_calls_form_one_trace(captured):
    assert answer("where?") == "A1"
    root, tool = captured.trace.steps
    assert (root.kind, root.agent, root.input, root.output) == (
        "agent",
        "support",
        {"question": "where?"},
        "A1",
    )
    assert (tool.kind, tool.agent, tool.tool, tool.parent_step_id) == (
        "tool",
        "support",
        "lookup",
        root.step_id,
    )
    assert tool.input == {"order_id": "A1", "verbose": True}
    assert root.start_ns <= tool.start_ns <= tool.end_ns <= root.end_ns
    assert misstep.current() is None


def test_without_init_everything_just_runs():
    assert answer("where?") == "A1"
    misstep.record(reasoning="none")
    misstep.decide("route", "a")
    misstep.feedback(misstep.trace_id(), 1)
    assert misstep.flush()


def test_methods_and_signatures_are_kept(captured):
    class Desk:
        @misstep.tool
        def ask(self, question, *more):
            """Asks."""

        @misstep.tool
        @staticmethod
        def ring(times):
            return times

    Desk().ask("a", "b")
    assert Desk().ring(2) == 2
    assert [step.input for step in captured.steps] == [{"question": "a", "args": ["b"]}, {"times": 2}]
    assert (Desk.ask.__doc__, str(inspect.signature(Desk.ask))) == ("Asks.", "(self, question, *more)")


def test_annotations_may_name_what_is_not_defined_at_run_time(captured):
    @misstep.tool
    @guards.idempotent
    def ship(order: Order, carrier: shipping.Carrier | None = None) -> Receipt[int]:  # noqa: F821
        shipped.append(order)

    shipped = []
    with misstep.agent("clerk"):
        ship("A1")
        ship(order="A1")
    assert shipped == ["A1"]
    assert [step.input for step in captured.steps if step.name == "ship"] == [{"order": "A1"}] * 2


def test_an_error_is_recorded_and_raised_unchanged(captured):
    error = ConnectionError("busy")
    error.status_code = 429
    with pytest.raises(ConnectionError) as raised, misstep.tool("charge"):
        raise error
    step = captured.step("charge")
    assert raised.value is error
    assert (step.status, step.error.type, step.error.status_code) == ("error", "ConnectionError", 429)
    assert "test_an_error_is_recorded" in step.error.stack


def test_a_cancelled_task_is_cancelled(captured):
    @misstep.tool
    async def wait():
        await asyncio.sleep(60)

    async def main():
        task = asyncio.create_task(wait())
        await asyncio.sleep(0)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert (captured.step("wait").status, captured.step("wait").error) == ("cancelled", None)


def test_every_fact_reaches_the_trace(captured):
    with misstep.agent("support"):
        misstep.context(task="refund", role="clerk", tools=["lookup"], history=[{"role": "user"}])
        misstep.describe_run(user_id=7, session_id="s", business_value=12, outcome="failure")
        misstep.decide("route", "billing", {"billing": 0.8, "sales": 0.2}, reason="money", confidence=0.8)
        with misstep.step("search", kind="retrieval", purpose="find the policy") as search:
            search.record(output=[], interpretation="nothing there")
        with misstep.step("think", kind="llm", model="m"):
            misstep.record(reasoning="so", confidence=0.4, attributes={"a": 1})
            misstep.record(attributes={"b": 2})
            misstep.usage(10, 2, cache_read_tokens=5)
            misstep.usage(1, 1)
            misstep.depends_on(search)
            misstep.event("retry", attempt=2)
        trace_id = misstep.trace_id()
    misstep.feedback(trace_id, 0, "wrong, write to ada@example.com")

    info, think = captured.trace.info, captured.step("think")
    assert info.context == Context("refund", "clerk", None, ["lookup"], [{"role": "user"}])
    assert (info.user_id, info.business_value, info.outcome) == ("7", 12, "failure")
    assert info.feedback == Feedback(0, info.feedback.comment)
    assert info.feedback.comment.startswith("wrong, write to <email#")
    assert captured.step("route").decision == Decision(
        "billing", [Option("billing", 0.8), Option("sales", 0.2)], "money"
    )
    assert (think.reasoning, think.confidence, think.attributes) == ("so", 0.4, {"a": 1, "b": 2})
    assert (think.usage, think.depends_on) == (Usage(11, 3, 5), [search.id])
    assert (think.events[0].name, think.events[0].attributes) == ("retry", {"attempt": 2})


def test_a_fact_of_the_wrong_type_becomes_an_attribute(captured):
    with misstep.step("s", confidence="high", mood="calm"):
        misstep.describe_run(outcome="great", business_value=float("nan"))
    assert captured.step("s").attributes == {"confidence": "high", "mood": "calm"}
    assert captured.trace.info.attributes == {"outcome": "great", "business_value": "nan"}


def test_capture_raises_what_production_would_only_log():
    reached = []
    with pytest.raises(ValueError, match="many"), capture(), misstep.step("s"):
        reached.append(misstep.usage("many"))
    assert reached == [None]


def test_a_seeded_host_neither_repeats_ids_nor_is_disturbed(captured):
    draws = []
    for _ in range(2):
        random.seed(1)
        answer("q")
        draws.append(random.random())
    assert len(captured.traces) == 2
    assert draws == [random.Random(1).random()] * 2


def test_tool_calls_can_be_intercepted(captured):
    @misstep.tool
    async def fetch():
        return "real"

    with intercept_tools(lambda step, proceed: {"id": step.data.input["order_id"] + "!"}):
        assert answer("q") == "A1!"
    with intercept_tools(lambda step, proceed: proceed()):
        assert asyncio.run(fetch()) == "real"
    assert answer("q") == "A1"


def test_usage_hooks_and_run_state_work_without_init(monkeypatch):
    def spend(step, usage):
        step.run.state["spent"] = step.run.state.get("spent", 0) + usage.input_tokens

    monkeypatch.setattr(live, "usage_hooks", [spend])
    with misstep.agent("a") as root:
        for _ in range(2):
            with misstep.step("think"):
                misstep.usage(5)
    assert root.run.state == {"spent": 10}


def test_a_plain_function_that_returns_a_coroutine_lasts_until_that_ends(captured):
    async def fetch():
        misstep.record(purpose="Find it.")
        raise ConnectionError

    with pytest.raises(ConnectionError):
        asyncio.run(misstep.tool(functools.wraps(fetch)(lambda: fetch()))())
    assert (captured.step("fetch").status, captured.step("fetch").purpose) == ("error", "Find it.")


def test_a_thumb_is_a_score(captured):
    misstep.feedback("t", False)
    assert captured.updates[0].trace.feedback.score == 0


def test_recording_a_decision_does_not_raise_when_a_limit_has_run_out(captured):
    with misstep.agent("run"), guards.budget(1):
        guards.spend(5)
        misstep.decide("route", "give up")
    assert captured.step("route").decision.choice == "give up"


def test_equal_calls_look_equal_whatever_the_addresses_of_their_arguments(captured):
    call = misstep.tool(lambda callback: None)
    for callback in [lambda: None for _ in range(2)]:
        call(callback)
    assert captured.steps[0].input == captured.steps[1].input
