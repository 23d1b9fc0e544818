import enum
import json
import os
import signal
import stat
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import msgspec
import pydantic
import pytest

import misstep
from misstep import guards
from tests.guards.fakes import Flaky, run_python

ORDER = """
    import os, signal, sys, threading
    from dataclasses import dataclass
    from misstep import guards

    @dataclass(frozen=True)
    class Receipt:
        lines: tuple

    class Shop:
        def __init__(self, region):
            self.region, self.lock = region, threading.Lock()

        @guards.idempotent
        def reserve(self, items):
            print("reserve", self.region, flush=True)
            return sorted(items)

    @guards.idempotent
    def charge(shop, items):
        print("charge", flush=True)
        return Receipt(tuple(items))

    @guards.idempotent
    def ship(receipt):
        if sys.argv[1] == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        print("ship", receipt)

    with guards.workflow("order/../1"):
        regions = ["eu", "us"] if sys.argv[1] == "crash" else ["us", "eu"]
        items = [Shop(region).reserve({"lamp", "desk", "rug"}) for region in regions][0]
        ship(charge(Shop("hq"), items))
"""


def test_a_workflow_killed_in_mid_run_resumes(tmp_path):
    crashed = run_python(ORDER, tmp_path, "crash", check=False)
    assert (crashed.returncode, crashed.stdout) == (-signal.SIGKILL, "reserve eu\nreserve us\ncharge\n")
    assert run_python(ORDER, tmp_path, "resume").stdout == "ship Receipt(lines=('desk', 'lamp', 'rug'))\n"
    assert run_python(ORDER, tmp_path, "resume").stdout == ""


HOLDER = """
    import sys
    from misstep import guards

    def charge():
        print("charging", flush=True)
        return input()

    charge.__module__, charge.__qualname__ = "shop", "charge"
    with guards.workflow("order", directory=sys.argv[1]):
        guards.idempotent(charge)()
"""


@pytest.mark.parametrize(("ending", "result"), [("finishes", "theirs"), ("is killed", "mine")])
def test_a_call_that_another_process_is_making_is_waited_for(tmp_path, ending, result):
    def charge():
        return "mine"

    charge.__module__, charge.__qualname__ = "shop", "charge"
    command = [sys.executable, "-c", textwrap.dedent(HOLDER), tmp_path]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder,
        guards.workflow("order", directory=tmp_path),
    ):
        assert holder.stdout.readline() == "charging\n"
        with pytest.raises(guards.DeadlineExceeded), guards.deadline(0.1):
            guards.idempotent(charge)()
        if ending == "is killed":
            holder.kill()
        else:
            print("theirs", file=holder.stdin, flush=True)
        assert guards.idempotent(charge)() == result


def test_checkpoints_go_to_the_state_folder_given_to_init(tmp_path, monkeypatch):
    monkeypatch.setenv("MISSTEP_DISABLED", "1")
    resumable = guards.workflow("order")(guards.idempotent(Flaky(0)))
    misstep.init(state_dir=tmp_path / "state")
    try:
        resumable()
    finally:
        misstep.shutdown()
    assert [path.suffix for path in tmp_path.glob("state/checkpoints/*/*")] == [".json"]


class Size(enum.Enum):
    BIG = 1


class Point(NamedTuple):
    x: int


class Line(msgspec.Struct):
    at: Point


class Reply(pydantic.BaseModel):
    when: datetime


@dataclass(slots=True)
class Basket:
    size: Size


@pytest.mark.parametrize(
    "value",
    [
        None,
        {"a": [1, 2.0, True, "é\ud800"], "$type": "tuple"},
        {(1, 2): frozenset({3}), 4: b"\xff"},
        [10**30, float("inf"), Decimal("1.10"), UUID(int=1), timedelta(days=1.5), Path("a")],
        [Line(Point(1)), Basket(Size.BIG), Reply(when=datetime(2020, 1, 1, tzinfo=UTC)), guards.Partial(1)],
    ],
)
def test_a_result_comes_back_as_it_was(value):
    calls = []
    call = guards.workflow("w")(guards.idempotent(lambda: calls.append(1) or value))
    assert [repr(call()), repr(call()), len(calls)] == [repr(value), repr(value), 1]


def test_what_a_function_captures_is_part_of_its_key():
    def price(item):
        return guards.idempotent(lambda: item["price"])()

    with guards.workflow("w"):
        assert price({"price": 1}) == 1
    with guards.workflow("w"):
        assert [price({"price": 2}), price({"price": 1})] == [2, 1]


def checkpoints(data_dir):
    return list(data_dir.rglob("*.json"))


def test_checkpoints_are_private_and_hold_no_id_or_argument(data_dir):
    with guards.workflow("ann@example.com") as workflow:
        guards.idempotent(len)("a secret")
        [path] = checkpoints(data_dir)
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:2])] == [
            0o600,
            0o700,
            0o700,
        ]
        assert json.loads(path.read_text()) == {"version": 1, "result": 8}
        assert "example" not in str(path.relative_to(data_dir))
        workflow.forget()
    assert not checkpoints(data_dir)


def test_an_expired_checkpoint_is_not_used_and_the_next_process_deletes_it(data_dir, tmp_path):
    call = guards.workflow("w", keep=0)(guards.idempotent(work := Flaky(0)))
    call(), call()
    assert work.calls == 2
    run_python("from misstep import guards\nwith guards.workflow('other'): pass", tmp_path)
    assert not checkpoints(data_dir)


@pytest.mark.parametrize(
    "content",
    ["", '{"version": 1, "resu', '{"version": 1, "result": {"$type": "builtins:OSError", "value": {}}}'],
)
def test_a_damaged_checkpoint_costs_only_its_step(data_dir, content):
    call = guards.workflow("w")(guards.idempotent(work := Flaky(0)))
    call()
    [path] = checkpoints(data_dir)
    expiry = path.stat().st_mtime
    path.write_text(content)
    os.utime(path, (expiry, expiry))
    assert [call(), call(), work.calls] == ["ok", "ok", 2]


def test_a_step_that_cannot_be_stored_still_succeeds_and_says_so(tmp_path, caplog):
    @guards.idempotent
    def unstorable():
        return Flaky()

    with guards.workflow("w"):
        assert isinstance(unstorable(), Flaky)
    assert "unstorable has no checkpoint" in caplog.text
    (tmp_path / "file").touch()
    with guards.workflow("w", directory=tmp_path / "file"):
        assert guards.idempotent(abs)(-1) == 1
