import subprocess
import sys

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from misstep.assembly import assemble
from misstep.model import Context, Error, Fragment, Step, TraceInfo
from misstep_analysis.diagnosis import diagnose
from misstep_storage.summary import Summary
from tests.analysis.runs import agent, diagnosed, llm, step, tool

ORDER = {"order": "A1"}
CUT = llm('{"price": 4', finish_reason="length")

ORIGINS = {
    "past wrappers": ("pay", agent("clerk", tool("pay", error="declined"), error="subtask failed")),
    "past a recovered error": (
        "pay",
        *[tool("lookup", ORDER, error="503"), tool("lookup", ORDER), tool("pay", error="declined")],
    ),
    "the first attempt": ("pay", *[tool("pay", ORDER, error="HTTP 503")] * 3),
    "past an outage that ended": ("pay2", tool("pay", error="HTTP 503"), tool("pay", error="HTTP 401")),
    "the fragment, not the parser": ("chat", CUT, step("step", "parse", error="Unterminated string")),
    "an outage owes nothing to the data": ("pay", CUT, tool("pay", error="HTTP 429")),
    "the empty list": (
        "search",
        tool("search", output=[]),
        step("step", "pick", error="list index out of range"),
    ),
    "the empty record that was handed on": (
        "get_order",
        *[tool("get_order", output={}), tool("price", {"order": {}}, error="cannot price this")],
    ),
    "not an innocent empty list": ("pay", tool("list_holds", output=[]), tool("pay", error="declined")),
    "the loop, not the limit": ("check", tool("lookup"), *[tool("check", ORDER)] * 4),
}


@pytest.mark.parametrize("case", ORIGINS)
def test_origin(case):
    origin, *steps = ORIGINS[case]
    summary = diagnosed(*steps, error="the run failed")
    assert (summary.suspects[0].step_id, summary.origin.certain) == (origin, True)
    assert summary.origin.path[-1] == "desk"


@pytest.mark.parametrize(
    "messages",
    [
        ("total is 1,203, but paid 833", "total is 5.50, but paid 4"),
        ("订单123失败", "订单98765失败"),
        ("no flight HAT030 on 2024-05-01", "no flight XY7 on 2025-11-30"),
        ("cannot open /tmp/a/b.txt", "cannot open /var/x/y.csv"),
        ("bad date 'next Monday'", "bad date '明天'"),
        ("KeyError: 'price'", "Traceback (most recent call last):\n  File x\nKeyError: 'price'"),
    ],
)
def test_variable_parts_do_not_change_a_signature(messages):
    assert len({diagnosed(tool("book", error=message)).signature.fingerprint for message in messages}) == 1


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("HTTP 429", 429),
        ("401 Unauthorized", 401),
        ("状态码：503", 503),
        ("price is 404, but paid 429", None),
    ],
)
def test_a_status_code_is_kept_and_an_amount_is_not(message, code):
    assert diagnosed(tool("book", error=message)).signature.status_code == code


def test_without_an_error_the_step_that_invented_the_answer_leads():
    summary = diagnosed(
        llm("Let me look that up for you now."),
        tool("search", output="The bridge opened in the spring."),
        llm("Based on the results, I will assume that the bridge is 4172 metres long and opened in 1931."),
        llm("The answer is 4172 metres."),
        info={"outcome": "failure"},
    )
    assert (summary.suspects[0].step_id, summary.origin.certain) == ("chat2", False)
    assert len({suspect.step_id for suspect in summary.suspects}) == 3
    assert summary.suspects[0].reason.startswith("No error proves it")


def test_an_opening_that_quotes_the_task_is_not_said_to_answer_it():
    task = "How long is the bridge?"
    summary = diagnosed(
        llm(f"Your task: {task} Plan: measure each span in metres, then add the spans."),
        llm("Each span was measured in metres."),
        llm("The spans add up to 4172 metres."),
        info={"outcome": "failure", "context": Context(task=task)},
    )
    assert "sets out the task" in {one.step_id: one.reason for one in summary.suspects}["chat"]


def test_a_correction_wins():
    summary = diagnosed(llm("Pay twice."), tool("pay", error="declined"), info={"origin_step_id": "chat"})
    assert [suspect.step_id for suspect in summary.suspects[:2]] == ["chat", "pay"]
    assert summary.origin.step_id == "chat"


def test_diagnosis_imports_no_numerical_library():
    check = "import sys, misstep_analysis.diagnosis; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


_KEYS = st.sampled_from(
    ["error", "errors", "status", "role", "content", "tool_calls", "code", "type", "name"]
)
_TEXT = (
    st.sampled_from(["", "Error: x", '{"a', "[]", "sorry, I couldn't", "timed out", "max turns"]) | st.text()
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 600) | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=5,
)
_IDS = st.sampled_from("abcdefgh")
_STEPS = st.builds(
    Step,
    st.just("t"),
    _IDS,
    parent_step_id=st.none() | _IDS,
    name=st.sampled_from(["", "search", "save_order", "final_answer"]),
    kind=st.sampled_from(["agent", "llm", "tool", "retrieval", "user", "handoff", "step"]),
    status=st.sampled_from(["ok", "ok", "error", "cancelled", "paused"]),
    start_ns=st.integers(0, 10**11),
    end_ns=st.integers(0, 10**11),
    input=_VALUES,
    output=_VALUES,
    error=st.none() | st.builds(Error, message=_TEXT),
    trace=st.none() | st.builds(TraceInfo, outcome=st.just("failure"), origin_step_id=st.none() | _IDS),
)


@given(st.lists(_STEPS, min_size=1, max_size=12))
def test_any_trace_gets_a_sound_summary_and_is_left_unchanged(steps):
    trace = assemble("t", [Fragment("t", steps)])
    before = msgspec.json.encode(trace)
    summary = diagnose(trace)
    assert msgspec.json.encode(trace) == before
    assert msgspec.json.decode(msgspec.json.encode(summary), type=Summary) == summary
    assert (summary.signature is not None) == (summary.outcome == "failure")
    if summary.outcome == "failure":
        assert len({suspect.step_id for suspect in summary.suspects}) >= min(3, len(trace.steps))


@pytest.mark.parametrize("later", [[], ["cancel_trip"]])
def test_in_a_conversation_the_suspect_that_asked_for_the_origin_says_so(later):
    steps = [Step("t", "0", kind="user", output="Book it.", trace=TraceInfo(outcome="failure"))]
    for name in ["book_trip", *later]:
        asks = {"role": "assistant", "tool_calls": [{"name": name, "arguments": {}}]}
        result = "Error: sold out" if name == "book_trip" else "ok"
        steps.append(Step("t", str(len(steps)), kind="llm", output=asks))
        steps.append(Step("t", str(len(steps)), kind="tool", tool=name, output=result))
    for place, one in enumerate(steps):
        one.sequence = place
    summary = diagnose(assemble("t", [Fragment("t", steps)]))
    reasons = {suspect.step_id: suspect.reason for suspect in summary.suspects}
    assert summary.origin.step_id == "2"
    assert reasons["1"].startswith("This step made the call at step 2. book_trip returned an error")
    assert summary.origin.certain == (summary.suspects[0].step_id == "1")


def test_agents_that_pass_a_job_back_and_forth_until_stopped_are_a_loop():
    summary = diagnosed(*[agent("a", llm()), agent("b", llm())] * 5, error="stopped by the supervisor")
    assert (summary.signature.kind, summary.origin.step_id) == ("loop", "a")
