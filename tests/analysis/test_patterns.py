import random

import pytest
from scipy.stats import fisher_exact

from misstep.model import Feedback
from misstep_analysis.rates import fisher
from misstep_storage.contract import DAY_NS, HOUR_NS, TraceFilter
from tests.analysis.runs import START, agent, fragment, llm, tool


def test_a_description_says_who_what_and_how_much(desk):
    desk.fail(3, "lookup_order", "date is required", "orders")
    desk.fail(1, "pay")
    top = desk.analyze()[0]
    assert top.title == "lookup_order fails: date is required"
    assert top.description == (
        "In these runs, orders calls lookup_order, which fails with “date is required”. "
        "The run gave up. 75% of failures (3 runs)."
    )
    assert "lookup_order needs `date`" in top.advice[0].text


def test_an_empty_list_says_why(desk):
    assert desk.book.ranked().note == "Nothing has been analysed yet."
    desk.succeed(2)
    desk.analyze()
    assert desk.book.ranked().note == "None of the 2 runs analysed failed."


def test_impact_weighs_users_value_and_feedback_and_shows_its_parts(desk):
    desk.succeed(10, "pay", business_value=100.0)
    desk.fail(6, "lookup", user_id="same", business_value=1.0)
    for user in "abcde":
        desk.fail(1, "pay", user_id=user, feedback=Feedback(score=0.0))
    pay, lookup = desk.analyze()
    assert (pay.tool, pay.impact.users, pay.impact.value_lost, pay.impact.feedback_lost) == ("pay", 5, 500, 5)
    assert pay.impact.score == pytest.approx(sum(pay.impact.parts.values()), abs=1e-3)
    assert pay.impact.score + lookup.impact.score == pytest.approx(100, abs=1e-2)


def test_impact_is_corrected_for_sampling(desk):
    desk.fail(2, "lookup", sample_weight=10.0)
    desk.fail(5, "pay")
    top = desk.analyze()[0]
    assert (top.tool, top.count, top.share, top.impact.wasted_tokens) == ("lookup", 2, 0.8, 2000)


@pytest.mark.parametrize("callers", [("desk", "desk"), ("desk", "billing")])
def test_a_filter_recounts(desk, callers):
    desk.fail(3, "lookup", at=START)
    desk.fail(1, "lookup", at=START + DAY_NS)
    for caller in callers:  # Each caller has a signature of its own.
        desk.fail(1, "pay", "HTTP 429", caller, at=START + DAY_NS)
    desk.analyze()
    later = desk.book.ranked(where=TraceFilter(since_ns=START + HOUR_NS)).items
    assert [(one.tool, one.count, round(one.share, 2)) for one in later] == [
        ("pay", 2, 0.67),
        ("lookup", 1, 0.33),
    ]


def traffic(desk, seed, fails):
    rng = random.Random(seed)
    for minute in range(600):
        version = rng.choice(["v1", "v2"])
        facts = {
            "at": START + minute * 600 * 10**9,
            "prompt_version": version,
            "release": "2.0" if minute >= 400 else "1.0",
            # The cohort mostly goes with the prompt, and does nothing itself.
            "attributes": {"cohort": version * 2 if rng.random() < 0.8 else "other"}
            | {f"flag_{flag}": rng.choice("xyz") for flag in "abcdefghij"},
        }
        (desk.fail if rng.random() < fails(facts) else desk.succeed)(1, **facts)
    return desk.analyze()[0]


def test_a_cause_is_found_and_its_companion_is_not(desk):
    pattern = traffic(desk, 1, lambda facts: 0.3 if facts["prompt_version"] == "v2" else 0.01)
    assert [(cause.attribute, cause.value) for cause in pattern.causes] == [("prompt_version", "v2")]
    assert pattern.onset is None


@pytest.mark.parametrize("seed", range(5))
def test_no_cause_is_invented(desk, seed):
    pattern = traffic(desk, seed, lambda _: 0.1)
    assert (pattern.causes, pattern.onset) == ([], None)


def test_the_onset_names_the_release(desk):
    pattern = traffic(desk, 1, lambda facts: 0.3 if facts["release"] == "2.0" else 0)
    assert (pattern.onset.release, pattern.causes[0].value) == ("2.0", "2.0")
    assert 0 <= pattern.onset.at_ns - (START + 400 * 600 * 10**9) < 2 * HOUR_NS


def test_an_argument_can_be_the_cause(desk):
    for number in range(90):
        currency = ("EUR", "USD", "JPY")[number % 3]
        call = tool("pay", {"currency": currency}, **({"error": "rejected"} if currency == "JPY" else {}))
        desk.store.write([fragment(agent("desk", call, llm("Done.")), f"t{number}")])
    assert [(cause.attribute, cause.value) for cause in desk.analyze()[0].causes] == [("pay.currency", "JPY")]


def test_erasure_leaves_no_text_behind(desk, embedder):
    desk.embedder = embedder
    [erased] = desk.fail(1, "upload", "unsupported file type zanzibar")
    desk.fail(1, "upload", "file format is not supported")
    [before] = desk.analyze()
    desk.book.ignore(before.id)
    desk.store.erase([erased])
    [after] = desk.analyze()
    assert (after.id, after.count, after.status) == (before.id, 1, "ignored")
    for name in ("patterns", "pattern_specimens", "pattern_ranking", "pattern_members"):
        assert not any(b"zanzibar" in found.body for found in desk.store.documents.page(name, 100))
    assert desk.store.documents.count("vectors") == 1


def test_a_passing_outage_is_not_blamed_on_the_release_that_was_live(desk):
    outage = range(START + 500 * 600 * 10**9, START + 530 * 600 * 10**9)
    assert traffic(desk, 1, lambda facts: 0.8 * (facts["at"] in outage)).causes == []


def test_successes_are_sampled_from_all_of_a_busy_hour(desk, monkeypatch):
    monkeypatch.setattr("misstep_analysis.patterns.baseline._SIZE", 240)
    hour = START // HOUR_NS * HOUR_NS
    for second in range(900):
        add = desk.succeed if second % 10 else desk.fail
        add(1, at=hour + second * 10**9, release="1.0" if second < 450 else "2.0")
    [pattern] = desk.analyze()
    assert (pattern.causes, pattern.onset) == ([], None)


def test_a_title_quotes_only_the_runs_given_as_examples(desk, embedder):
    """Alerts and kept reports hold the title, and are erased with those runs."""
    desk.embedder = embedder
    tasks = [f"move my trip to rome {number}" for number in range(7)] + ["move my trip to rome"]
    for number, task in enumerate(tasks):
        root = agent("desk", tool("move_trip"), llm("Done."), input=task)
        desk.store.write([fragment(root, f"t{number}", outcome="failure")])
    [pattern] = desk.analyze()
    quoted = [tasks[int(trace_id[1:])] for trace_id in pattern.example_trace_ids]
    assert any(pattern.title.endswith(f"“{task}”") for task in quoted)


def test_the_exact_test_agrees_with_scipy():
    rng = random.Random(1)
    for _ in range(200):
        total, other_total = rng.randint(1, 300), rng.randint(1, 4000)
        hits, other_hits = rng.randint(0, total), rng.randint(0, other_total)
        table = [[hits, total - hits], [other_hits, other_total - other_hits]]
        expected = fisher_exact(table, alternative="greater").pvalue
        assert fisher(hits, total, other_hits, other_total) == pytest.approx(expected, rel=1e-6)
