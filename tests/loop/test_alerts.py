import hmac
import os
import time

import pytest

from misstep_analysis.alerts import AlertSettings, Condition, deliver_alerts, list_alerts, raise_alerts
from misstep_api.erasure import erase
from misstep_storage.contract import DAY_NS, HOUR_NS
from tests.api.runs import fetch
from tests.loop.receiver import SECRET, receiver
from tests.loop.traffic import LONG_AGO, SECOND, Gateway, analysed, call, run


@pytest.fixture
def inbox():
    with receiver() as inbox:
        yield inbox


@pytest.fixture
def settings(inbox):
    return AlertSettings(webhook_url=inbox.url, webhook_secret=SECRET)


def tick(services, settings, seconds=0, checks=()):
    now_ns = time.time_ns() + seconds * SECOND
    raised = raise_alerts(services.store, settings, checks, now_ns)
    deliver_alerts(services.store, settings, lambda: now_ns)
    return [alert.kind for alert in raised]


def test_a_new_pattern_is_announced_once_and_signed(services, settings, inbox, client):
    analysed(services, [run(call("book", error="no seat left"))])
    assert [tick(services, settings), tick(services, settings)] == [["pattern.new"], []]
    [request] = inbox.requests
    signed = request.headers["Misstep-Timestamp"].encode() + b"." + request.body
    assert (
        request.headers["Misstep-Signature"]
        == "sha256=" + hmac.digest(SECRET.encode(), signed, "sha256").hex()
    )
    assert "no seat left" in request.json["title"]
    assert fetch(client, "alerts")["items"][0]["deliveries"]["webhook"]["state"] == "sent"


def test_an_escalation_is_announced(services, settings):
    def day(number, failures):
        at_ns = LONG_AGO + number * DAY_NS
        return [
            run(call("book", error="no seat left" if n < failures else None), at_ns=at_ns) for n in range(100)
        ]

    analysed(services, day(0, 2) + day(1, 2))
    tick(services, settings)
    analysed(services, day(3, 40))
    assert "pattern.escalating" in tick(services, settings)


def test_a_failed_delivery_is_retried_later_with_its_id_and_in_order(services, settings, inbox):
    inbox.statuses = [503, 500]
    tick(services, settings, checks=[Condition("check", "kafka", "failing", "lag nears retention")])
    tick(services, settings, 1, checks=[Condition("check", "kafka", "healthy", "no lag")])
    assert len(inbox.requests) == 1
    for seconds in (20, 60, 120):
        tick(services, settings, seconds)
    assert [one.json["kind"] for one in inbox.requests] == ["check.failing"] * 3 + ["check.healthy"]
    assert len({one.headers["Misstep-Id"] for one in inbox.requests[:3]}) == 1


def test_a_refused_alert_does_not_hold_up_the_next(services, settings, inbox):
    inbox.statuses = [400]
    tick(services, settings, checks=[Condition("check", name, "failing", "down") for name in ("a", "b")])
    assert {one.deliveries["webhook"].state for one in list_alerts(services.store).items} == {
        "failed",
        "sent",
    }


def test_a_flapping_tool_is_announced_once_in_the_quiet_time(services, settings):
    gateway, kinds = Gateway(errors=0), []
    analysed(services, gateway.runs(200))
    for errors in (1, 0, 1):
        analysed(services, gateway.runs(10 if errors else 60, errors=errors))
        kinds += tick(services, settings)
    assert [kind for kind in kinds if kind.startswith("tool")] == ["tool.down", "tool.healthy"]
    assert tick(services, settings, HOUR_NS // SECOND + 1) == ["tool.down"]


def test_a_flood_of_patterns_is_summed_up(services, settings):
    analysed(services, [run(call(f"tool_{letter}", error="boom")) for letter in "abcdefghijklmn"])
    assert tick(services, settings) == ["pattern.new"] * 10 + ["pattern.many"]


def test_slack_reads_no_mention_or_link_in_trace_text(services, inbox):
    analysed(services, [run(call("<!channel>", error="see <!here|this>"))])
    tick(services, AlertSettings(slack_url=inbox.url))
    [request] = inbox.requests
    assert b"<!" not in request.body
    assert {block["text"]["type"] for block in request.json["blocks"]} == {"plain_text"}


def test_an_erased_trace_takes_its_unsent_alert_along(services, settings, inbox):
    [failure] = analysed(services, [run(call("book", error="no seat left"))])
    raise_alerts(services.store, settings, [], time.time_ns())
    erase(services, [failure.trace_id])
    tick(services, settings)
    assert inbox.requests == list_alerts(services.store).items == []


def test_a_webhook_without_a_secret_is_refused(run_misstep, inbox):
    result = run_misstep("job", "alerts", env={**os.environ, "MISSTEP_ALERT_WEBHOOK_URL": inbox.url})
    assert result.returncode == 1
    assert "MISSTEP_ALERT_WEBHOOK_SECRET" in result.stderr
