import gc
import threading
import time

import pytest

import misstep
from misstep import faults
from misstep.delivery.sender import THREAD_NAME


@misstep.tool
def work(number, padding=""):
    return number


def numbers(collector):
    return sorted(step.output for step in collector.steps)


@pytest.fixture(autouse=True)
def _fresh_warnings(monkeypatch):
    monkeypatch.setattr(faults, "_logged", set())


def test_steps_reach_the_real_server(server_url, client, tmp_path):
    misstep.init(server_url, state_dir=tmp_path, compress=True, release="2.0")
    with misstep.agent("support", input="你好") as run:
        work(1)
    assert misstep.flush()
    misstep.shutdown()
    trace = client.get(f"/api/v1/traces/{run.trace_id}").json()
    assert [step["input"] for step in trace["steps"]] == ["你好", {"number": 1}]


def test_steps_are_sent_without_a_flush(collector):
    arrived = threading.Event()
    collector.answer = lambda batch: (arrived.set(), (200, {}))[1]
    misstep.init(api_key="k", release="2.0")
    work(1)
    assert arrived.wait(30)
    assert collector.headers[0]["Authorization"] == "Bearer k"
    assert collector.headers[0]["Content-Encoding"] is None


def test_a_burst_larger_than_the_queue_arrives_whole_in_bounded_batches(collector):
    misstep.init(queue_bytes=200_000)
    threads = [
        threading.Thread(target=lambda first=first: [work(n, "pad " * 250) for n in range(first, 6000, 3)])
        for first in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert misstep.flush(60)
    assert numbers(collector) == list(range(6000))
    assert max(collector.sizes) < 1_000_000


@pytest.mark.parametrize("status", [301, 400, 401, 404, 429, 500, 503])
def test_flush_says_whether_it_delivered_and_an_outage_loses_nothing(collector, status):
    misstep.init()
    collector.answer = lambda batch: (status, {"Location": collector.url})
    work(1)
    assert misstep.flush(0.1) is False
    work(2)
    collector.come_up()
    assert misstep.flush(30) is True
    assert numbers(collector) == [1, 2]


def test_retry_after_is_obeyed_even_by_a_flush(collector):
    asked = []

    def answer(batch):
        asked.append(time.monotonic())
        return (429, {"Retry-After": "1"}) if len(asked) == 1 else (200, {})

    collector.answer = answer
    misstep.init()
    work(1)
    assert misstep.flush(30)
    assert asked[1] - asked[0] >= 1


def test_one_refused_step_is_dropped_counted_and_logged_once(collector, caplog):
    collector.answer = lambda batch: (400 if {3, 5} & {step.output for step in batch.steps} else 200, {})
    misstep.init()
    for number in range(8):
        work(number)
    assert misstep.flush(30) is False
    assert numbers(collector) == [0, 1, 2, 4, 6, 7]
    assert collector.batches[-1].drops == {"refused": 2}
    assert len(caplog.records) == 1
    assert misstep.flush(30) is True


def test_a_full_spool_drops_and_the_server_hears_of_it_after_a_restart(collector, tmp_path):
    collector.go_down()
    misstep.init(queue_bytes=10_000, spool_bytes=50_000)
    for number in range(200):
        work(number, "pad " * 250)
    misstep.shutdown()
    assert sum(path.stat().st_size for path in tmp_path.glob("sdk/spool-1/*/*")) < 51_000
    collector.come_up()
    misstep.init()
    assert misstep.flush(30)
    (drops,) = [batch.drops for batch in collector.batches if batch.drops]
    assert 0 < drops["spool_full"] == 200 - len(collector.steps)


def test_without_a_writable_disk_an_outage_is_bridged_in_memory(collector, tmp_path):
    (tmp_path / "file").touch()
    misstep.init(state_dir=tmp_path / "file" / "below")
    collector.go_down()
    work(1)
    assert not misstep.flush(0.1)
    collector.come_up()
    assert misstep.flush(30)
    assert numbers(collector) == [1]


def test_the_spool_stays_where_it_was_when_the_program_changes_directory(collector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    collector.go_down()
    misstep.init(state_dir="state")
    monkeypatch.chdir(tmp_path / "state")
    work(1)
    misstep.shutdown()
    assert len(list(tmp_path.glob("state/spool-1/*/*.json"))) == 1


def test_a_user_with_no_home_can_record(collector):
    misstep.init(state_dir="~no-such-user/state")
    work(1)
    assert misstep.flush(30)
    assert numbers(collector) == [1]


def test_a_damaged_spool_file_is_counted_and_holds_up_nothing(collector, tmp_path):
    collector.go_down()
    misstep.init()
    work(1)
    misstep.shutdown()
    next(tmp_path.glob("sdk/spool-1/*/*.json")).write_text('{"steps": [')
    collector.come_up()
    misstep.init()
    work(2)
    assert not misstep.flush(30)
    assert numbers(collector) == [2]
    assert collector.batches[-1].drops == {"damaged_spool_file": 1}


def test_many_runs_and_inits_leave_one_thread_and_no_steps_behind(collector):
    for _ in range(20):
        misstep.init()
    for number in range(10_000):
        misstep.agent("never ends").start() if number % 2 else work(number)
    assert misstep.flush(60)
    gc.collect()
    assert len(collector.steps) == 5000
    assert sum(type(each) is misstep.LiveStep for each in gc.get_objects()) < 100
    assert [thread.name for thread in threading.enumerate()].count(THREAD_NAME) == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"endpoint": "localhost:4318"}, "endpoint"),
        ({"endpoint": "kafka://127.0.0.1:1"}, "topic"),
        ({"sampling": "some"}, "sampling"),
        ({"sample_rate": 5}, "sample_rate"),
        ({"api_keys": "k"}, "api_keys"),
        ({"queue_bytes": "1"}, "queue_bytes"),
        ({"exit_timeout": -1}, "exit_timeout"),
        ({"clock": time.time}, "clock"),
        ({"redaction_rules": "EMP-1"}, "redaction_rules"),
        ({"endpoint": "kafka://127.0.0.1:1/steps", "kafka": {"sasl_user": "u"}}, "sasl_user"),
    ],
)
def test_a_wrong_option_is_named(collector, options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        misstep.init(**options)


def test_it_can_be_switched_off(collector, monkeypatch):
    monkeypatch.setenv("MISSTEP_DISABLED", "1")
    misstep.init()
    work(1)
    assert misstep.flush()
    assert not collector.batches
