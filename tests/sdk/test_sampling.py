from contextlib import suppress

import pytest

import misstep
from misstep import sampling
from misstep.testing import capture
from misstep_analysis.diagnosis import diagnose
from misstep_api.demo.clock import Clock
from misstep_api.demo.desk import SupportDesk, TurnLimitExceeded
from misstep_api.demo.traffic import requests


def run(result="fine", answer="Done.", calls=(1,), **facts):
    with misstep.agent("support", input="question", output=answer, **facts):
        misstep.context(task="question")
        misstep.describe_run(user_id="u")
        for argument in calls:
            with misstep.tool("lookup", input=argument, output=result):
                misstep.usage(5, 1)


def test_a_healthy_run_leaves_a_skeleton():
    with capture(sampling="tiers", sample_rate=0) as captured:
        run()
    root, tool = captured.trace.steps
    assert (root.input, root.output, tool.input, tool.output, captured.trace.info.context) == (None,) * 5
    assert (tool.marks, tool.tool, tool.usage.input_tokens) == (["skeleton"], "lookup", 5)
    assert (captured.trace.info.user_id, captured.trace.info.sample_weight) == ("u", 0)


@pytest.mark.parametrize(
    "sign",
    [
        {"confidence": 0.69},
        {"finish_reason": "length"},
        {"calls": (1, 2, 1)},
        {"answer": "I'm sorry, that is beyond me."},
        *(
            {"result": result}
            for result in (
                [],
                "",
                {"hits": [], "took": 3},
                {"order": None},
                {"isError": True},
                {"status": 503},
                {"partial": True},
                '{"rows": [1, 2',
                "Error: no such user",
                "502 Bad Gateway",
                "0 documents",
                "查询失败",
            )
        ),
    ],
    ids=str,
)
def test_a_warning_sign_keeps_the_detail(sign):
    with capture(sampling="tiers", sample_rate=0) as captured:
        run(**sign)
    assert captured.step("support").input == "question"
    assert captured.trace.info.sample_weight == 1


def test_a_stated_failure_or_a_handled_error_keeps_the_detail():
    with capture(sampling="tiers", sample_rate=0) as captured:
        with misstep.agent("stated", output="Done."):
            misstep.describe_run(outcome="failure")
        with misstep.agent("handled", output="Done."), suppress(KeyError), misstep.tool("lookup"):
            raise KeyError
    assert [trace.steps[0].output for trace in captured.traces] == ["Done."] * 2


def test_diagnosis_is_the_same_under_tiers():
    def outcomes(**options):
        clock = Clock(10**18)
        desk = SupportDesk(clock=clock)
        with capture(clock=clock, **options) as captured:
            for request in requests(250):
                with suppress(TurnLimitExceeded):
                    desk.answer(request.question)
        return [(diagnose(trace).outcome, trace.info.sample_weight) for trace in captured.traces]

    full, tiered = outcomes(), outcomes(sampling="tiers", sample_rate=0)
    assert [outcome for outcome, _ in tiered] == [outcome for outcome, _ in full]
    assert {weight for outcome, weight in tiered if outcome == "failure"} == {1}
    assert sum(weight == 0 for _, weight in tiered) > 100


def test_the_random_share_follows_the_trace_id_and_its_weights_add_up():
    def kept():
        with capture(sampling="tiers", sample_rate=0.1) as captured:
            for number in range(1, 3001):
                with misstep.resume(f"00-{number:032x}-{'1' * 16}-01"):
                    run(calls=())
        return {trace.trace_id: trace.info.sample_weight for trace in captured.traces}

    weights = kept()
    assert weights == kept()
    assert set(weights.values()) == {0, 10}
    assert sum(weights.values()) == pytest.approx(3000, rel=0.15)


def test_runs_that_never_end_are_released_in_full_when_the_buffer_fills(monkeypatch):
    monkeypatch.setattr(sampling, "BUFFER_BYTES", 20_000)
    with capture(sampling="tiers", sample_rate=0) as captured:
        for _ in range(100):
            endless = misstep.agent("endless").start().enter()
            with misstep.tool("lookup", output="x " * 500):
                pass
            endless.leave()
        assert len(captured.steps) > 80
        assert misstep.flush()
        assert [step.marks for step in captured.steps] == [[]] * 100
