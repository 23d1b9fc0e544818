import asyncio
from copy import deepcopy
from types import SimpleNamespace

import pytest

import misstep
from misstep import guards
from misstep_analysis.diagnosis import diagnose
from tests.guards.fakes import Flaky, events


def test_a_fallback_gets_the_arguments_and_makes_the_run_a_success(captured):
    @misstep.agent
    def answer():
        return guards.fallback(str.upper)(misstep.tool(Flaky()))("brief")

    assert answer() == "BRIEF"
    assert events(captured.step("answer")) == ["fallback"]
    assert diagnose(captured.trace).outcome == "success"


def test_a_fallback_does_not_excuse_another_failure_beside_it(captured):
    with misstep.agent("run") as run:
        guards.fallback(str)(misstep.tool("search")(Flaky()))()
        with pytest.raises(ConnectionError):
            misstep.tool("refund_order")(Flaky())()
        run.record(output="Your refund has been issued.")
    summary = diagnose(captured.trace)
    assert (summary.outcome, summary.signature.tool) == ("failure", "refund_order")


def test_a_fallback_that_fails_is_not_recorded_as_a_cure(captured):
    with pytest.raises(KeyError):
        misstep.agent(guards.fallback(Flaky(error=KeyError))(Flaky()))()
    assert events(captured.step("flaky")) == ["fallback_failed"]


def test_a_slow_model_gives_way_to_a_cheaper_one():
    async def cheaper(question):
        return f"short: {question}"

    @guards.fallback(cheaper, on=guards.DeadlineExceeded)
    @guards.deadline(0.01)
    async def best(question):
        await asyncio.sleep(60)

    assert asyncio.run(best("why")) == "short: why"


def test_a_stream_falls_back_before_its_first_item():
    def broken():
        yield Flaky()()

    async def broken_async():
        yield Flaky()()

    async def spare():
        yield "spare"

    async def drain(stream):
        return [item async for item in stream()]

    assert list(guards.fallback(lambda: iter("ab"))(broken)()) == ["a", "b"]
    assert list(guards.optional(broken)()) == []
    assert asyncio.run(drain(guards.fallback(spare)(broken_async))) == ["spare"]


def test_optional_work_is_skipped_for_the_errors_named():
    call = guards.optional(default=[], on=OSError)(Flaky())
    call().append("mine")
    assert call() == []
    with pytest.raises(KeyError), guards.optional(on=OSError):
        raise KeyError


def test_best_effort_returns_what_there_is_flagged(clock, captured):
    @misstep.agent
    @guards.best_effort
    @guards.deadline(2.5)
    def read(pages):
        guards.progress(done := [])
        for page in range(pages):
            clock.sleep(1)
            guards.check()
            done.append(page)
        return done

    assert read(1) == guards.Partial([0])
    assert read(9) == guards.Partial([0, 1], False, "DeadlineExceeded: The deadline of 2.5 s was exceeded.")
    assert [step.marks for step in captured.steps] == [[], ["incomplete"]]


@pytest.mark.parametrize(
    ("rules", "good", "bad", "flaw"),
    [
        ({}, 0, " ", "empty"),
        (
            {"fields": ["a", "b.c"]},
            {"a": 0, "b": SimpleNamespace(c="x")},
            {"a": 1, "b": {"c": []}},
            "b.c blank",
        ),
        ({"covers": ["tax", "价格"]}, {"text": "Taxes 和价格"}, {"tax": "syntax 价格"}, "not cover tax"),
        ({"citations": 2}, "As [1, 2] say.", "See [1] https://a.example/x and [1].", "cites 1 of 2"),
        ({"citations": 2}, {"sources": ["a", "b"]}, {"sources": ["a", "a", ""]}, "cites 1 of 2"),
        ({}, '{"a": 1} as asked', '[{"a": "unfin', "cut off"),
        ({}, "[1] ```x```", "Here:\n```python\nprint(", "cut off"),
        ({}, {"choices": ["length"]}, {"choices": [SimpleNamespace(finish_reason="length")]}, "cut off"),
        ({}, SimpleNamespace(stop_reason="end_turn"), SimpleNamespace(stop_reason="max_tokens"), "cut off"),
        ({"scorer": lambda text: len(text) / 5}, "long", "no", "scores 0.40"),
    ],
)
def test_gate_rules(rules, good, bad, flaw):
    gate = guards.gate(**rules)
    assert gate.check(good) is good
    with pytest.raises(guards.Degraded, match=flaw) as raised:
        gate(lambda: bad)()
    assert raised.value.result is bad


def test_a_gate_marks_the_step_and_triggers_the_fallback(captured):
    async def judge(text):
        return "sure" in text

    @misstep.agent
    @guards.fallback(lambda topics: "from the archive")
    @guards.gate(covers=lambda topics: topics, scorer=judge)
    async def write(topics):
        return "cats, maybe"

    assert asyncio.run(write(["cats"])) == "from the archive"
    assert (captured.step("write").marks, events(captured.step("write"))) == (
        ["degraded"],
        ["degraded", "fallback"],
    )


def openai_turn(number, *results):
    calls = [{"id": f"{number}{tool}", "type": "function", "function": {"name": tool}} for tool, _ in results]
    replies = [{"role": "tool", "tool_call_id": f"{number}{tool}", "content": text} for tool, text in results]
    return [{"role": "assistant", "content": None, "tool_calls": calls}, *replies]


def test_failed_calls_leave_the_chat_with_their_results():
    chat = [{"role": "user", "content": "Error: my order is late"}]
    chat += openai_turn(1, ("search", "Error: 429"), ("clock", "noon"))
    chat += openai_turn(2, ("search", "Error: 429")) + openai_turn(3, ("search", "Error: " + "x" * 9000))
    before = deepcopy(chat)
    trimmed = guards.trim_failures(chat, longest=23)
    summary = "Error: xxx … xxxxxxxxxx (failed 3 times)"
    assert trimmed == [chat[0], *openai_turn(1, ("clock", "noon")), *openai_turn(3, ("search", summary))]
    assert chat == before
    again = guards.trim_failures(trimmed + openai_turn(4, ("search", "Error: 500")))
    assert again[3:] == openai_turn(4, ("search", "Error: 500 (failed 4 times)"))


def test_anthropic_chats_are_trimmed_too():
    def turn(text):
        result = {"type": "tool_result", "tool_use_id": "same", "is_error": True, "content": text}
        said = [{"type": "text", "text": "Trying."}, {"type": "tool_use", "id": "same", "name": "search"}]
        return [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]

    assert guards.trim_failures(turn("down") + turn("down")) == turn("down (failed 2 times)")
