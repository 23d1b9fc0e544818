from tests.analysis.runs import agent, diagnosed, finding, kinds, llm, step, tool

ORDER = {"order": "A1"}
DOWN = "503 Service Unavailable"


def nested(make, depth, attempts):
    """Each layer tries the one below `attempts` times."""
    steps = [tool("geocode", ORDER, error=DOWN)] * attempts
    for layer in range(depth - 1):
        steps = [make(f"layer_{layer}_", *steps, error="step failed")] * attempts
    return steps


def test_a_vertical_storm_is_priced():
    summary = diagnosed(
        *[llm(tokens=8000), tool("lookup", ORDER, error=DOWN)] * 3, llm(tokens=8000), tool("lookup", ORDER)
    )
    storm = finding(summary, "vertical_amplification")
    assert (storm.multiplier, storm.waste.tokens, storm.waste.seconds) == (4, 24_000, 6)
    assert (summary.outcome, summary.waste.tokens) == ("success", 24_000)


def test_one_retry_is_no_storm():
    assert kinds(diagnosed(tool("lookup", ORDER, error=DOWN), tool("lookup", ORDER))) == {"tool_error"}


def test_five_layers_of_three_attempts_make_243_calls():
    stages = diagnosed(*nested(lambda *a, **k: step("step", *a, **k), 5, 3), error="failed")
    assert finding(stages, "horizontal_amplification").multiplier == 243
    assert (
        finding(diagnosed(*nested(agent, 5, 3), error="failed"), "recursive_amplification").multiplier == 243
    )
    assert stages.suspects[0].step_id == "geocode"


def test_stages_that_each_retry_compound():
    stages = [tool(name, ORDER, error="bad input") for name in ("parse", "score", "rank") for _ in range(3)]
    summary = diagnosed(*stages)
    assert finding(summary, "horizontal_amplification").multiplier == 3
    assert summary.suspects[0].step_id == "parse"


def test_the_model_trying_variants_is_a_shadow_retry():
    tries = [
        one for day in ("1/2", "2.1", "Jan 2") for one in (llm(), tool("book", {"day": day}, error="bad day"))
    ]
    assert finding(diagnosed(*tries), "shadow_retry").multiplier == 3


def test_a_loop_is_seen_through_request_ids():
    calls = [tool("check", ORDER, {"state": "unknown", "request_id": n}) for n in range(4)]
    assert finding(diagnosed(*calls, llm("Done.")), "loop").step_ids == [
        "check",
        "check2",
        "check3",
        "check4",
    ]


def test_a_zombie_is_the_origin_of_its_callers_timeout():
    summary = diagnosed(
        agent("planner", tool("crawl", seconds=5, overrun=40), error="timed out"), llm("Sorry.")
    )
    assert finding(summary, "zombie").waste.seconds == 40
    assert (summary.signature.kind, summary.suspects[0].step_id) == ("zombie", "crawl")


def test_a_stall_is_a_long_silence_and_not_a_long_run():
    assert finding(diagnosed(llm(), tool("convert", seconds=120), llm()), "stall").step_ids == ["convert"]
    assert kinds(diagnosed(*[tool("convert", {"page": page}, seconds=40) for page in range(5)])) == set()


def test_a_half_finished_write_counts_until_it_is_undone():
    half = tool("reserve_stock", ORDER), tool("charge_card", ORDER, error="declined")
    assert finding(diagnosed(*half), "inconsistent_state").step_ids == ["reserve_stock", "charge_card"]
    assert "inconsistent_state" not in kinds(diagnosed(*half, tool("release_stock", ORDER)))


def test_bad_results_that_pass_on():
    assert "partial_output" in kinds(diagnosed(tool("export", output={"rows": [1], "truncated": True})))
    assert "silent_degradation" in kinds(diagnosed(tool("search_kb", output=[]), llm("It is covered.")))
    thin = {"id": 1, "name": None, "price": None, "stock": None}
    assert "silent_degradation" in kinds(diagnosed(tool("get_item", output=thin), llm("Here it is.")))


def test_a_knowledge_gap_keeps_the_question():
    summary = diagnosed(
        tool("search_kb", {"q": "kettles"}, []), llm("I don't know."), input="Do you sell kettles?"
    )
    assert ("knowledge_gap" in kinds(summary), summary.origin.question) == (True, "Do you sell kettles?")


def test_drift():
    assert finding(diagnosed(*[llm(tokens=4000 * n) for n in (1, 2, 4, 8)]), "context_growth").multiplier == 8
    assert "confidence_collapse" in kinds(diagnosed(llm(confidence=0.9), llm(confidence=0.3)))
    assert kinds(diagnosed(llm(confidence=0.9), llm(confidence=0.3), llm(confidence=0.8))) == set()


def test_an_empty_result_that_breaks_a_later_step_degraded_silently():
    summary = diagnosed(tool("get_order", output={}), tool("price", error="'total'"), error="crash")
    assert finding(summary, "silent_degradation").step_ids == ["get_order", "price"]


def test_one_ordinary_retry_beside_a_storm_is_no_compounding():
    steps = [tool("a", error="HTTP 503"), tool("a"), *[tool("b", error="HTTP 503")] * 2, tool("b")]
    assert kinds(diagnosed(*steps)) == {"tool_error", "vertical_amplification"}


def test_a_bare_receipt_shows_a_write_whatever_the_tool_is_called():
    summary = diagnosed(tool("stamp", output={"ok": True}), tool("save_order", error="conflict"))
    assert finding(summary, "inconsistent_state").step_ids == ["stamp", "save_order"]
