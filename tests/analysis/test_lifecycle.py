import time

import pytest

from misstep_storage.contract import DAY_NS, BadRequest
from tests.analysis.runs import START


def status(desk, **options):
    return desk.analyze(**options)[0].status


def test_a_new_pattern_becomes_ongoing(desk):
    desk.fail(2)
    assert status(desk) == "new"
    assert status(desk, now_ns=time.time_ns() + 8 * DAY_NS) == "ongoing"


@pytest.mark.parametrize(("successes", "expected"), [(50, "escalating"), (750, "new")])
def test_a_rising_rate_escalates_and_rising_traffic_does_not(desk, successes, expected):
    for day in range(5):
        desk.fail(2, at=START + day * DAY_NS)
        desk.succeed(50, at=START + day * DAY_NS)
    desk.fail(30, at=START + 5 * DAY_NS)
    desk.succeed(successes, at=START + 5 * DAY_NS)
    assert status(desk) == expected


def test_a_fix_regresses_on_a_new_run_and_not_on_a_late_report(desk):
    desk.fail(2)
    desk.book.resolve(desk.analyze()[0].id)
    desk.fail(1, at=time.time_ns() - 10**10)
    assert status(desk) == "resolved"
    desk.fail(1, "lookup", "boom", "another_agent", at=time.time_ns())
    assert status(desk) == "regressed"
    changes = [(one.before, one.after, one.by_person) for one in desk.book.transitions(10).items]
    assert changes == [(None, "new", False), ("new", "resolved", True), ("resolved", "regressed", False)]


def test_a_fix_in_a_release_allows_for_older_ones(desk):
    desk.fail(2, release="1.9")
    assert desk.book.resolve(desk.analyze()[0].id, "1.10").resolved_in == "1.10"
    desk.fail(1, release="1.9", at=time.time_ns())
    desk.fail(1, release="1.8", at=time.time_ns())
    assert status(desk) == "resolved"
    desk.fail(1, release="1.11", at=time.time_ns())
    assert status(desk) == "regressed"


def test_ignoring_lasts_until_reopened(desk):
    desk.fail(1)
    pattern = desk.book.ignore(desk.analyze()[0].id)
    desk.fail(50, at=time.time_ns())
    assert status(desk) == "ignored"
    assert desk.book.reopen(pattern.id).status == "ongoing"


def test_a_merge_holds_for_later_failures_and_keeps_the_old_id_working(desk):
    desk.fail(3, "lookup")
    desk.fail(2, "pay")
    kept, merged = desk.analyze()
    assert desk.book.merge(kept.id, [merged.id]).count == 5
    desk.fail(1, "pay", "boom", "billing")
    assert [(one.id, one.count) for one in desk.analyze()] == [(kept.id, 6)]
    assert desk.book.get(merged.id).id == kept.id
    with pytest.raises(BadRequest, match="other pattern"):
        desk.book.merge(merged.id, [kept.id])


def test_a_split_holds_through_regrouping(desk):
    desk.fail(3, "pay", "HTTP 429", "desk")
    desk.fail(2, "pay", "HTTP 429", "billing")
    [whole] = desk.analyze()
    with pytest.raises(BadRequest, match="leave some"):
        desk.book.split(whole.id, [variant.fingerprint for variant in whole.variants])
    part = desk.book.split(whole.id, [whole.variants[1].fingerprint])
    desk.fail(1, "pay", "rate limit reached")
    assert [(one.id, one.count) for one in desk.analyze()] == [(whole.id, 4), (part.id, 2)]


def test_commit_hashes_are_not_read_as_version_numbers(desk):
    desk.fail(2, release="c0ffee1")
    desk.book.resolve(desk.analyze()[0].id, "abc9120")
    desk.fail(1, release="fed4711", at=time.time_ns())
    assert status(desk) == "regressed"


def test_a_decision_outlasts_a_diagnosis_that_words_the_signature_anew(desk, monkeypatch):
    desk.fail(2, "pay", "rate limit reached")
    ignored = desk.book.ignore(desk.analyze()[0].id)
    monkeypatch.setattr("misstep_analysis.diagnosis.signatures.mask", lambda text, _=(): text.upper())
    desk.store.mark_all_pending()
    assert [(one.id, one.status, one.count) for one in desk.analyze()] == [(ignored.id, "ignored", 2)]
