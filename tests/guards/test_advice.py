import re

import pytest

import misstep
from misstep import guards
from misstep_analysis.advice import Case, guarding
from misstep_analysis.diagnosis import diagnose
from misstep_storage.summary import Finding, Signature, Summary
from tests.guards.fakes import Flaky


def run_snippet(advice, body):
    """The snippet's function, with `body` in place of its dots."""
    code = re.search(r"```python\n(.*)```$", advice.text, re.DOTALL)[1]
    exec(code, {})
    names = {"body": body}
    exec(code.replace(": ...", ": return body()"), names)
    return names[re.search(r"def (\w+)", code)[1]]


def advice_for(kind, **signature):
    failure = Summary(trace_id="t", outcome="failure")
    failure.findings = [Finding(kind=kind, step_ids=[], message="", multiplier=9)]
    return list(
        guarding.advise(Case(Signature(fingerprint="", kind="tool_error", **signature), [failure], [], []))
    )


def test_the_advised_guard_stops_the_cascade_that_it_was_drawn_from(captured, clock):
    def pipeline(protect, leaf):
        work = protect(misstep.tool("search")(leaf))
        for stage in ("draft", "review"):
            work = protect(misstep.step(stage)(work))
        with pytest.raises(ConnectionError):
            misstep.agent("writer")(work)()
        return leaf.calls

    def thrice(work):
        def call():
            for _ in range(2):
                try:
                    return work()
                except ConnectionError:
                    pass
            return work()

        return call

    assert pipeline(thrice, Flaky()) == 27
    failure = diagnose(captured.trace)
    [advice] = guarding.advise(Case(failure.signature, [failure], [], []))
    assert "27 times" in advice.text
    assert pipeline(lambda work: run_snippet(advice, work), Flaky()) == 3


@pytest.mark.parametrize(
    ("kind", "guard"),
    [
        ("recursive_amplification", "idempotent"),
        ("horizontal_amplification", "retry"),
        ("vertical_amplification", "cap"),
        ("shadow_retry", "cap"),
        ("zombie", "deadline"),
        ("stall", "deadline"),
        ("loop", "budget"),
        ("partial_output", "gate"),
        ("silent_degradation", "gate"),
        ("inconsistent_state", "idempotent"),
    ],
)
def test_every_snippet_runs(kind, guard):
    [advice] = advice_for(kind, tool="search")
    assert f"@guards.{guard}" in advice.text
    assert run_snippet(advice, lambda: "ok")() in ("ok", guards.Partial("ok"))


@pytest.mark.parametrize("tool", ["class", "3d", "查询", "guards", "a(): pass\nimport os #{x}"])
def test_a_tools_name_stays_text(tool, clock):
    [advice] = advice_for("tool_error", tool=tool, status_code=429)
    assert "\nimport os" not in advice.text.rpartition("```python")[2]
    assert run_snippet(advice, Flaky(2))() == "ok"


def test_a_retry_names_its_error_and_warns_of_a_write_done_twice():
    [advice] = advice_for("tool_error", tool="create_order", error_type="TimeoutError")
    assert "retry(on=TimeoutError, " in advice.text
    assert "idempotency key" in advice.text


def test_no_guard_is_advised_for_an_error_that_none_would_stop():
    assert advice_for("tool_error", tool="refund", message="order not found") == []
