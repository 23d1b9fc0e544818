import pytest

from benchmarks.labelled import framework_captures
from misstep.assembly import assemble
from misstep.model import Event, Feedback, Fragment, Step
from misstep_analysis.diagnosis import diagnose
from tests.analysis.runs import SECOND, START, agent, diagnosed, kinds, llm, step, tool

ORDER = {"order": "A1"}
DOWN = "503 Service Unavailable"
DONE = llm("Your order has shipped.")

FAILURES = {
    "polite give-up": ("gave_up", tool("lookup", error=DOWN), llm("Sorry, I was unable to check that.")),
    "give-up in Chinese": ("gave_up", tool("lookup", error=DOWN), llm("抱歉，暂时无法查询。")),
    "retries that failed": (
        "gave_up",
        tool("a"),
        tool("lookup", error=DOWN),
        llm("I retried but couldn't get it."),
    ),
    "hidden error": ("glossed_over", tool("lookup", error=DOWN), DONE),
    "isError": ("glossed_over", tool("lookup", output={"isError": True, "content": "no"}), DONE),
    "error text": ("glossed_over", tool("lookup", output="Error: no such order"), DONE),
    "cut JSON": ("glossed_over", tool("lookup", output='{"items": [{"id": 1'), DONE),
    "cut reply": ("glossed_over", tool("lookup"), llm("Your order ha", finish_reason="length")),
    "no content": ("unmended", llm(), tool("lookup", error=DOWN), llm()),
    "the plan goes on": (
        "glossed_over",
        tool("get_order", ORDER, {"error": DOWN}),
        tool("get_shipping", ORDER),
        DONE,
    ),
    "a write is not replaced": (
        "glossed_over",
        tool("charge_card", ORDER, error=DOWN),
        tool("cache_result"),
        DONE,
    ),
    "one item of a batch": (
        "glossed_over",
        *[tool("fetch", {"n": 1}), tool("fetch", {"n": 2}, error=DOWN), tool("fetch", {"n": 3})],
        DONE,
    ),
    "the next stage is no retry": (
        "glossed_over",
        llm("Dra", input="Draft a brief on rail freight", finish_reason="length"),
        llm("Fine.", input="Polish this: Dra"),
    ),
    "a read does not make up for a write": (
        "glossed_over",
        tool("update_order", ORDER, error=DOWN),
        tool("get_order", ORDER),
        DONE,
    ),
    "error after some content": ("glossed_over", tool("fetch", output="A 12\n[ERROR] upstream failed"), DONE),
    "error in an envelope": ("glossed_over", tool("lookup", output="{'result': {'error': 'quota'}}"), DONE),
    "error from a sub-agent": ("glossed_over", agent("clerk", llm(), output="Error: no access"), DONE),
    "passed back and forth": (
        "no_answer",
        *[step("handoff", to) for to in "ab" * 4],
        llm("I can't do this."),
    ),
    "nothing retrieved": ("gave_up", tool("search_kb", output=[]), llm("Our pages say nothing about that.")),
    "pleading ignorance": ("gave_up", tool("find_part", output=[]), llm("I have no idea which one fits.")),
    "sending the asker on": ("gave_up", tool("find_part", output=[]), llm("Please ask your dealer.")),
    "putting it off": ("gave_up", tool("find_part", output=[]), llm("We will get back to you.")),
    "handing over": ("gave_up", tool("search_kb", ORDER, []), tool("escalate", ORDER), llm("One moment.")),
    "another record is no stand-in": (
        "glossed_over",
        *[tool("get_order", ORDER, error=DOWN), llm(), tool("get_shipping", ORDER), DONE],
    ),
    "the next round is no stand-in": (
        "glossed_over",
        step("step", "Step 1", tool("lookup", error=DOWN), error=DOWN),
        step("step", "Step 2", DONE),
    ),
    "a named error field": ("glossed_over", tool("lookup", output={"error_message": "db down"}), DONE),
    "an exit code": ("glossed_over", tool("shell", output={"exit_code": 2, "stderr": "boom"}), DONE),
    "a tool's own state": ("glossed_over", tool("translate", output={"status": "timeout"}), DONE),
    "a loop to the end": ("no_answer", *[tool("check", ORDER, "pending")] * 5),
    "figures from nowhere": ("unsupported", tool("search_kb", output=[]), llm("The warranty is 36 months.")),
    "a give-up that names the subject": (
        "gave_up",
        *[tool("search_kb", ORDER, []), tool("get_customer", {"id": 7}, {"tier": "gold"})],
        llm("The handbook is silent on that matter."),
    ),
    "a second search that did not help": (
        "gave_up",
        *[tool("search_kb", ORDER, []), tool("search_web", ORDER, ["Cheap flights to Malta"])],
        llm("I couldn't find the rule on this."),
    ),
    "a tool with final in its name": ("glossed_over", tool("get_final_price", output="Error: down"), DONE),
    "a formatter is no second source": (
        "glossed_over",
        *[tool("get_order", ORDER, error=DOWN), llm(), tool("format_reply", ORDER), DONE],
    ),
    "the next stage is no second source": (
        "glossed_over",
        *[
            step("step", "price", tool("quote", ORDER, error=DOWN)),
            step("step", "route", tool("depot", ORDER)),
        ],
        DONE,
    ),
    "no hits, among other fields": (
        "gave_up",
        *[tool("search_kb", output={"index": "help", "data": {"items": []}}), llm("I can't find that.")],
    ),
    "no hits, in prose": (
        "gave_up",
        *[tool("search_kb", output="Your search did not match anything."), llm("I can't find that.")],
    ),
    "a retrieval with no document recorded": ("gave_up", step("retrieval", "kb"), llm("I can't find that.")),
    "rounds without content": ("no_answer", *[llm(), tool("lookup", output=None)] * 5),
    "notice of a limit": ("no_answer", *[llm(), tool("lookup", ORDER)] * 3, llm("Stopped: max iterations.")),
}
SUCCESSES = {
    "retry": (tool("lookup", ORDER, error=DOWN), tool("lookup", ORDER), DONE),
    "corrected arguments": (tool("lookup", {}, error="id is required"), llm(), tool("lookup", ORDER), DONE),
    "backup": (tool("get_rates", error=DOWN), tool("cached_rates"), DONE),
    "owning up": (
        tool("get_news", error=DOWN),
        tool("get_weather"),
        llm("I couldn't get news, but here is the weather."),
    ),
    "another provider": (tool("acme_charge", ORDER, error=DOWN), tool("zeta_charge", ORDER), DONE),
    "a job that failed": (tool("job_status", output={"status": "failed"}), llm("That job failed.")),
    "a courteous no": (
        tool("search_flights", output=[]),
        llm("Sorry, there are no flights that day. If you need more, please contact us."),
    ),
    "a refusal after a call was put right": (
        *[tool("get_order", {}, error="id is required"), llm(), tool("get_order", ORDER)],
        llm("I can't refund it after 30 days."),
    ),
    "model retried": (llm(error="429"), DONE),
    "reply continued": (llm("Your or", finish_reason="length"), DONE),
    "error is null": (tool("lookup", output={"error": None, "errors": 0, "state": "shipped"}), DONE),
    "answer about errors": (tool("lookup"), llm("Error 504 means we could not connect. Try again later.")),
    "a ticket about an error": (
        tool("get_ticket", output={"id": 1, "title": "x", "owner": "b", "error": "NPE"}),
        DONE,
    ),
    "another source had it": (
        tool("search_kb", output=[]),
        tool("get_order", output="Friday"),
        llm("Not before Friday."),
    ),
    "what the user cannot do": (
        *[tool("get_terms", error=DOWN), tool("get_terms_backup")],
        llm("You can't return opened software."),
    ),
    "an answer from the stand-in": (
        *[tool("get_rates", error=DOWN), tool("cached_rates", output={"EUR": 1.08})],
        llm("I couldn't reach the bank. Yesterday it was 1.08."),
    ),
    "documents not recorded": (step("retrieval", "kb"), llm("The warranty is 36 months.")),
    "an answer without hits": (tool("search_web", output={"answer": "Friday", "results": []}), DONE),
    "made once it was not found": (tool("get_user", error="404 Not Found"), llm(), tool("create_user"), DONE),
    "log line": (tool("read_logs", output="ERROR: disk full"), DONE),
    "empty is the answer": (tool("list_orders", output=[]), llm("You have no orders.")),
    "paging": (*[tool("list_orders", {"page": page}, [page]) for page in range(6)], DONE),
    "polling": (*[tool("get_job", ORDER, state) for state in ["pending"] * 4 + ["done"]], DONE),
    "cut by the exporter": (tool("lookup", output=('{"text": "' + "a" * 5000)[:4096]), DONE),
    "delegation redone": (
        agent("first", agent("clerk", tool("book", ORDER, error=DOWN), error=DOWN), error="subtask failed"),
        agent("second", agent("clerk", tool("book", ORDER))),
        DONE,
    ),
}


@pytest.mark.parametrize("case", FAILURES)
def test_failure(case):
    ending, *steps = FAILURES[case]
    summary = diagnosed(*steps)
    assert (summary.outcome, summary.ending) == ("failure", ending)


@pytest.mark.parametrize("case", SUCCESSES)
def test_healthy_look_alike(case):
    summary = diagnosed(*SUCCESSES[case])
    assert (summary.outcome, summary.signature, summary.suspects) == ("success", None, [])
    assert kinds(summary) <= {"tool_error", "llm_error", "empty_retrieval"}


@pytest.mark.parametrize(
    ("reply", "outcome"), [("Ein Kollege meldet sich.", "failure"), ("Die Garantie gilt weiter.", "success")]
)
def test_after_an_empty_search_a_reply_beside_the_point_is_a_give_up(reply, outcome):
    assert diagnosed(tool("search_kb", output=[]), llm(reply), input="Gilt die Garantie?").outcome == outcome


def test_a_record_with_a_role_is_no_message_and_supports_its_figures():
    record = tool("get_staff", {"id": 7}, {"role": "admin", "days": 28})
    assert diagnosed(tool("search_kb", output=[]), record, llm("You get 28 days.")).outcome == "success"


def test_a_stated_outcome_outranks_the_steps():
    assert diagnosed(tool("lookup"), error="crash", info={"outcome": "success"}).outcome == "success"
    assert diagnosed(DONE, info={"feedback": Feedback(score=0)}).outcome == "failure"


def test_a_guards_fallback_makes_good_only_what_it_guarded():
    fell_back = [Event("guard.fallback", START + 2 * SECOND, {"since_sequence": 2})]
    broken, sound = tool("pay", error=DOWN), tool("lookup")
    assert diagnosed(sound, broken, DONE, events=fell_back).outcome == "success"
    assert diagnosed(broken, sound, DONE, events=fell_back).outcome == "failure"
    assert diagnosed(sound, sound, sound, broken, DONE, events=fell_back).outcome == "failure"


def test_a_pause_lasts_until_the_model_is_called_again():
    pause = step("step", "approval", status="paused")
    assert diagnosed(llm(), pause).outcome == "paused"
    assert diagnosed(llm(), pause, DONE).outcome == "success"


def test_a_run_without_its_root_is_incomplete():
    orphan = Step("t", "2", parent_step_id="1", status="error")
    assert diagnose(assemble("t", [Fragment("t", [orphan])])).outcome == "incomplete"


@pytest.mark.parametrize(
    ("info", "weight"),
    [
        ({}, 1),
        ({"sample_weight": 0}, 0),
        ({"sample_weight": 20}, 20),
        ({"sample_weight": 20, "outcome": "success"}, 1),
        ({"sample_weight": 20, "feedback": Feedback(comment="thanks")}, 20),
    ],
)
def test_sampling_weight(info, weight):
    assert diagnosed(DONE, info=info).weight == weight


def test_outcomes_of_real_frameworks(shared_data):
    for expected, trace in framework_captures(shared_data):
        summary = diagnose(trace)
        assert summary.outcome == expected["outcome"], expected["file"]
        if summary.signature:
            assert summary.signature.tool == (expected["failing_tool"] or expected["repeated_tool"])
