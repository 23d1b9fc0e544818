import pytest

from tests.loop.traffic import analysed, call, run

PAYMENTS = [{"id": "card", "amount": 200}, {"id": "voucher", "amount": 55}]


@pytest.mark.parametrize(
    ("error", "arguments", "expected"),
    [
        ("cannot read date 'next Friday'", {"day": "next Friday"}, ["'next Friday'", "YYYY-MM-DD", "`day`"]),
        ("invalid date", {"when": "tomorrow", "room": "12"}, ["'tomorrow'", "`when`"]),
        ("日期格式无效: 下周三", {"day": "下周三"}, ["'下周三'", "absolute date"]),
        ("invalid start, use DD/MM/YYYY", {"start": "March 3rd"}, ["`start`", "DD/MM/YYYY", "'March 3rd'"]),
        (
            "cabin must be one of economy, business; got 'coach'",
            {"cabin": "coach"},
            ["one of economy, business."],
        ),
        ("invalid currency", {"currency": "euros"}, ["three capital letters", "'euros'"]),
        ("missing required argument 'seat'", {"row": "4"}, ["book needs `seat`"]),
        (
            "payments do not match: total 305, paid 255",
            {"payments": PAYMENTS},
            ["`amount` values in `payments`"],
        ),
        ("customer not found", {"customer_id": "c_77"}, ["`customer_id`", "never make one up"]),
    ],
)
def test_advice_names_what_the_evidence_shows(services, error, arguments, expected):
    successes = [run(call("book", currency="EUR")) for _ in range(12)]
    failures = [run(call("book", error=error, **arguments)) for _ in range(3)]
    analysed(services, successes + failures)
    [pattern] = services.patterns.ranked().items
    [advice] = [advice for advice in pattern.advice if advice.kind == "prompt"]
    assert all(part in advice.text for part in expected), advice.text
    assert set(advice.trace_ids) == {failure.trace_id for failure in failures}


@pytest.mark.parametrize("error", ["something went wrong", "the booking service timed out tomorrow"])
def test_no_prompt_advice_where_nothing_is_particular(services, error):
    analysed(services, [run(call("book", error=error, day="tomorrow")) for _ in range(3)])
    [pattern] = services.patterns.ranked().items
    assert [advice for advice in pattern.advice if advice.kind == "prompt"] == []


def test_advice_on_the_tau_bench_payment_pattern_is_specific_to_it(shared_data, run_misstep):
    report = run_misstep(
        "diagnose", *(shared_data / "tau-bench").glob("*.json"), "--outcome-field=reward", "--json"
    )
    texts = {
        one["title"]: " ".join(each["text"] for each in one["advice"]) for one in report.json()["patterns"]
    }
    [payment] = [text for title, text in texts.items() if "payment amount" in title]
    assert "book_reservation" in payment
    assert "`amount` values in `payment_methods` add up" in payment
    assert sum("add up" in text for text in texts.values()) == 1
