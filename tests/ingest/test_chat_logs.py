"""Chat logs as traces."""

import json

import msgspec
import pytest

from misstep.model import Usage
from misstep_ingest.files import Problem, ReadOptions, read_paths

HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.fixture
def read(tmp_path):
    def read(*records, **options):
        path = tmp_path / "log.jsonl"
        path.write_text("\n".join(map(json.dumps, records)))
        return list(read_paths([path], ReadOptions(**options)))

    return read


def outline(fragment):
    return [(step.step_id, step.kind, step.agent, step.tool) for step in fragment.steps]


def openai_call(call_id, name, **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def test_openai_tool_calls(read):
    messages = [
        {"role": "system", "content": "Be brief."},
        {
            "role": "user",
            "content": [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {}}],
        },
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [openai_call("a", "x", n=1), openai_call("b", "y", n=2)],
        },
        {"role": "tool", "tool_call_id": "b", "content": "two"},
        {"role": "tool", "tool_call_id": "a", "content": ""},
        {"role": "assistant", "content": None, "function_call": {"name": "z", "arguments": "{}"}},
        {"role": "function", "name": "z", "content": "three"},
        {"role": "assistant", "content": "Done", "usage": {"prompt_tokens": 9, "completion_tokens": 1}},
    ]
    [fragment] = read({"traj": messages})
    steps = fragment.steps
    assert [step.kind for step in steps] == ["system", "user", "llm", "tool", "tool", "llm", "tool", "llm"]
    assert [(s.step_id, s.tool, s.input, s.output, s.depends_on) for s in steps if s.kind == "tool"] == [
        ("3", "y", {"n": 2}, "two", ["2"]),
        ("4", "x", {"n": 1}, "", ["2"]),
        ("6", "z", {}, "three", ["5"]),
    ]
    assert (steps[7].input, steps[7].output, steps[7].usage) == (None, "Done", Usage(9, 1))
    assert steps[0].trace.context.task == "Look\n[image_url]"


def test_anthropic_blocks(read):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in "xy"]
    results = [
        {"type": "tool_result", "tool_use_id": "x", "content": [{"type": "text", "text": "fine"}]},
        {"type": "tool_result", "tool_use_id": "y", "content": "down", "is_error": True},
        {"type": "text", "text": "Hurry"},
    ]
    thought = {"type": "thinking", "thinking": "Try both."}
    [fragment] = read(
        {
            "messages": [
                {"role": "assistant", "content": [thought, *uses]},
                {"role": "user", "content": results},
            ]
        }
    )
    assert outline(fragment) == [
        ("0", "llm", "assistant", None),
        ("1", "tool", "assistant", "x"),
        ("1.1", "tool", "assistant", "y"),
        ("1.2", "user", None, None),
    ]
    asked, fine, failed, _ = fragment.steps
    assert (asked.reasoning, fine.output, failed.status, failed.error.message) == (
        "Try both.",
        "fine",
        "error",
        "down",
    )


@pytest.mark.parametrize(
    ("speakers", "agents"),
    [
        ([("user", "alice"), ("assistant", "helper")], [None, "helper"]),
        ([("assistant", "Coder"), ("user", "Critic"), ("user", "Runner")], ["Coder", "Critic", "Runner"]),
        ([("assistant", "Coder"), ("user", "Computer_terminal")], ["Coder", "Computer_terminal"]),
        ([("human", None), ("Planner (thought)", None), ("Surfer", None)], [None, "Planner", "Surfer"]),
    ],
)
def test_who_is_an_agent(read, speakers, agents):
    [fragment] = read({"history": [{"role": role, "name": name, "content": "x"} for role, name in speakers]})
    assert [step.agent for step in fragment.steps] == agents


def test_labels_are_never_carried(read):
    labels = dict.fromkeys(("mistake_agent", "mistake_reason", "labels", "ground_truth", "info"), "SECRET")
    [fragment] = read({"question": "Why?", "history": [message | labels for message in HELLO], **labels})
    assert b"SECRET" not in msgspec.json.encode(fragment)
    assert fragment.steps[0].trace.context.task == "Why?"


def test_equal_records_stay_apart_and_ids_do_not_depend_on_neighbours(read):
    one, other = {"id": 1, "messages": HELLO}, {"id": 1, "messages": HELLO[:1]}
    ids = [fragment.trace_id for fragment in read(one, one, other)]
    assert len(set(ids)) == 3
    assert [fragment.trace_id for fragment in read(other, dict(reversed(one.items())))] == [ids[2], ids[0]]


def test_a_conversation_may_be_a_bare_list_or_one_message_a_line(read):
    assert read(HELLO) == read(*HELLO)
    assert len(read(HELLO, HELLO)) == 2


@pytest.mark.parametrize(
    ("value", "outcome"),
    [(1.0, "success"), ("yes", "success"), (0, "failure"), ("False", "failure"), (None, "failure")],
)
def test_stated_outcomes(read, value, outcome):
    [fragment] = read({"messages": HELLO, "reward": value}, outcome_field="reward")
    assert fragment.updates[0].trace.outcome == outcome


def test_a_missing_outcome_field_is_reported_and_the_run_kept(read):
    fragment, problem = read({"messages": HELLO}, outcome_field="rewrad")
    assert (len(fragment.steps), fragment.updates) == (2, [])
    assert "'rewrad'" in problem.cause


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-14T09:30:00Z",
        "2026-03-14 10:30:00+01:00",
        "2026/03/14 09:30",
        "14/03/2026 09:30",
        "3/14/2026 9:30 AM",
        "Sat, 14 Mar 2026 09:30:00 GMT",
        1773480600,
        "1773480600.0",
        1773480600000,
        1773480600 * 10**9,
    ],
)
def test_spellings_of_a_time(read, time):
    [fragment] = read([HELLO[0] | {"timestamp": time}, HELLO[1]])
    assert [step.start_ns for step in fragment.steps] == [1773480600 * 10**9] * 2
    assert [fragment] == read([HELLO[0] | {"timestamp": 1773480600}, HELLO[1]])


@pytest.mark.parametrize("time", ["03/04/2026", "09:30", "soon", "1969-01-01", "2026-03-14 09:30 XYZ"])
def test_a_time_that_would_be_a_guess_is_named(read, time):
    [problem] = read([HELLO[0] | {"timestamp": time}])
    assert isinstance(problem, Problem)
    assert time in problem.cause


@pytest.mark.parametrize("with_ids", [True, False])
def test_hundreds_of_parallel_calls_each_get_their_own_result(read, with_ids):
    calls = [openai_call(f"c{n}" if with_ids else None, "fetch", page=n) for n in range(500)]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": str(n)} for n, call in enumerate(calls)
    ]
    [fragment] = read({"messages": [{"role": "assistant", "content": None, "tool_calls": calls}, *results]})
    assert [(step.input, step.output) for step in fragment.steps[1:]] == [
        ({"page": n}, str(n)) for n in range(500)
    ]
