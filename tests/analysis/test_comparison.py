import pytest

from misstep.assembly import assemble
from misstep_analysis.investigation.comparison import compare
from tests.analysis.runs import agent, fragment, llm, step, tool

ASK = (step("user", "user", output="Change my seat."), llm("Which booking?"))
FIND = tool("get_booking", {"id": "A1234"})
CHANGE = tool("update_seat", {"id": "A1234", "cabin": "economy"})

DIVERGENCES = {
    None: (*ASK, *ASK, FIND, tool("get_booking", {"id": "B5678"}), CHANGE),
    "the failed run did not call update_seat here": (*ASK, *ASK, FIND),
    "the failed run called cancel_booking instead of update_seat": (FIND, *ASK, tool("cancel_booking")),
    "the failed run called get_booking, and the other did not": (*ASK, FIND, FIND, CHANGE),
    "update_seat was called with cabin first instead of economy": (
        FIND,
        tool("update_seat", {"id": "B5678", "cabin": "first"}),
    ),
    "get_booking went wrong: boom": (*ASK, *ASK, tool("get_booking", {"id": "A1234"}, error="boom")),
}


@pytest.mark.parametrize("expected", DIVERGENCES)
def test_runs_part_at_what_was_done_and_not_at_what_was_said(expected):
    runs = {"failed": DIVERGENCES[expected], "other": (*ASK, FIND, llm("Found it."), CHANGE)}
    result = compare(*(assemble(key, [fragment(agent("desk", *steps), key)]) for key, steps in runs.items()))
    first = result.first_divergence
    assert (first and result.rows[first].difference) == expected
    assert sum(row.failed is not None for row in result.rows) == len(runs["failed"]) + 1
