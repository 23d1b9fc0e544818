import asyncio
import io
import subprocess
import sys
import zipfile
from contextlib import suppress

import pytest

import misstep
from misstep import guards
from misstep.assembly import split_by_trace
from misstep.testing import capture
from misstep_analysis.cases import check_case, load_case, save_cases
from misstep_analysis.cases.export import export_cases
from misstep_analysis.cases.model import Call, Case
from misstep_storage.contract import BadRequest
from tests.loop.traffic import analysed


class Refused(Exception):
    def __init__(self, field, *, reason):
        super().__init__(f"invalid {field}: {reason}")


real_calls = []


@misstep.tool
def book(day):
    real_calls.append(day)
    if not day[:4].isdigit():
        raise Refused("day", reason="cannot be read")
    return {"booked": day}


@misstep.tool
def send_mail():
    real_calls.append("mail")
    return "sent"


@misstep.agent
def clerk(day):
    return f"Booked for {book(day)['booked']}."


def recorded(services, *runs):
    with capture() as captured:
        for function, *arguments in runs:
            with suppress(Exception):
                function(*arguments)
    analysed(services, split_by_trace(captured.steps))
    real_calls.clear()
    return export_cases(services.store, services.patterns.ranked().items[0].id).items


@pytest.fixture
def case(services):
    return recorded(services, (clerk, "2031-05-01"), (clerk, "tomorrow"))[0]


def test_the_pattern_recurs_until_the_argument_is_right_and_no_tool_runs(case):
    assert "pattern recurs" in check_case(case, lambda case: clerk(**case.input))[0]
    assert "pattern recurs" in check_case(case, lambda _: clerk("01/05/2031"))[0]
    assert check_case(case, lambda _: clerk("2031-06-02")) == []
    assert real_calls == []


def test_a_new_failure_is_told_from_the_old(case):
    assert "new failure" in check_case(case, lambda _: clerk("2031-06-02").missing)[0]


def test_a_recorded_error_is_caught_by_its_own_class(case):
    def careful(case):
        try:
            return clerk(case.task)
        except Refused:
            return clerk("2031-06-02")

    assert check_case(case, careful) == []


def test_a_tool_with_no_reply_fails_the_case_unless_it_is_live(case):
    def mailing(_):
        with suppress(Exception):
            send_mail()
        return clerk("2031-06-02")

    assert "no reply for send_mail" in check_case(case, mailing)[0]
    assert real_calls == []
    case.live_tools = ["send_mail"]
    assert check_case(case, mailing) == []
    assert real_calls == ["mail"]


def test_each_edited_expectation_is_held(case):
    case.expect.answer_contains, case.expect.answer_lacks = ["BOOKED", "thanks"], ["booked for"]
    case.expect.calls, case.expect.never_calls = ["book", "send_mail"], [Call(tool="book")]
    problems = check_case(case, lambda _: clerk("2031-06-02"))
    assert [problem.split()[2] for problem in problems] == ["lacks", "contains", "never", "called,"]


def test_a_guard_on_an_async_tool_can_be_the_fix(services):
    async def quote():
        raise TimeoutError("the price feed timed out")

    def agent_with(guard):
        tool = misstep.tool(guard(quote))

        @misstep.agent
        async def broker(question):
            return f"It costs {await tool()}."

        return broker

    plain = agent_with(lambda function: function)
    [case] = recorded(services, (lambda: asyncio.run(plain("What does it cost?")),))
    assert "pattern recurs" in check_case(case, lambda case: plain(case.task))[0]
    guarded = agent_with(guards.fallback(lambda: "about 5", on=TimeoutError))
    assert check_case(case, lambda case: guarded(case.task)) == []


def test_a_run_that_only_a_person_judged_failed_does_not_pass_unchanged(services):
    @misstep.agent
    def judged(day):
        misstep.describe_run(outcome="failure")
        return clerk(day)

    [case] = recorded(services, (judged, "2031-05-01"))
    assert check_case(case, lambda case: clerk(case.task))


def test_files_round_trip_and_an_edited_one_is_never_overwritten(case, tmp_path, client):
    [path] = save_cases([case], tmp_path)
    archive = client.get(f"/api/v1/patterns/{case.fault.pattern_id}/cases.zip").content
    assert zipfile.ZipFile(io.BytesIO(archive)).read(path.name) == path.read_bytes()
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_case(path) == case
    path.write_text(path.read_text(encoding="utf-8-sig").replace("answer_lacks", "answer_lax"))
    assert save_cases([case], tmp_path) == []
    with pytest.raises(BadRequest, match="answer_lax"):
        load_case(path)


def test_the_plugin_loads_nothing_until_used_and_then_needs_only_the_base_install():
    program = """
import sys, misstep_api.pytest_plugin
assert not {"misstep", "msgspec"} & sys.modules.keys()
before = set(sys.modules)
import misstep_analysis.cases
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {name for name in loaded.split() if not name.startswith(("misstep", "_"))} <= {
        "msgspec",
        "typing_extensions",
    }


def test_cases_whose_ids_differ_only_outside_ascii_get_a_file_each(tmp_path):
    cases = [Case(trace_id=trace_id, task="Refund it") for trace_id in ("订单1", "退款1")]
    assert len(save_cases(cases, tmp_path)) == 2
