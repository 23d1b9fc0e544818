import asyncio
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

import misstep
from misstep import guards
from misstep.advisor import Advisor
from misstep.assembly import split_by_trace
from misstep.testing import capture
from misstep_api.demo.clock import Clock
from misstep_api.server import running_server
from tests.loop.traffic import LONG_AGO, Gateway, analysed, call, run


def test_traffic_moves_to_the_backup_before_errors_begin_and_comes_back(services, server_url):
    clock, used, slowness = Clock(LONG_AGO), Counter(), 1.0
    advisor = Advisor(server_url, seed=1)

    @misstep.tool
    def spare_gateway():
        used["backup"] += 1
        clock.work(0.3)
        return "paid"

    @advisor.protect(spare_gateway, probe=0.2)
    @misstep.tool
    def gateway():
        used["primary"] += 1
        clock.work(0.2 * slowness)
        if slowness > 4:
            raise TimeoutError("the gateway timed out")
        return "paid"

    def serve(runs):
        used.clear()
        with capture(clock=clock) as captured:
            for _ in range(runs):
                with suppress(TimeoutError), misstep.agent("checkout") as agent:
                    agent.record(output=gateway())
        analysed(services, split_by_trace(captured.steps))
        assert advisor.refresh()

    with advisor:
        serve(300)
        assert used == {"primary": 300}
        while advisor.state("gateway") == "healthy":
            slowness += 0.25
            serve(25)
        assert slowness <= 2.25
        serve(200)
        assert used["backup"] > 140
        slowness = 1.0
        serve(400)
        serve(50)
        assert used == {"primary": 50}


def test_a_tool_that_is_down_is_refused_until_the_server_goes(services):
    analysed(services, Gateway().runs(20, errors=1))
    with running_server(services) as url:
        advisor = Advisor(url, interval=0.2)

        @advisor.protect(probe=0)
        async def gateway():
            return "called"

        while advisor.state("gateway") != "down":
            time.sleep(0.01)
        with pytest.raises(guards.Unavailable):
            asyncio.run(gateway())
    with advisor:
        while advisor.state("gateway") == "down":
            time.sleep(0.01)
        assert not advisor.refresh()
        assert asyncio.run(gateway()) == "called"
        assert {advisor.choose("pick", ["first", "second"]) for _ in range(100)} == {"first"}


def test_a_planner_prefers_the_better_branch_and_still_explores(services, server_url):
    random = Random(0)
    analysed(
        services,
        (
            run(call(choice, error="boom" if random.random() < failing else None), choice=choice)
            for choice, failing in [("web", 0.5), ("index", 0.1)] * 60
        ),
    )
    with Advisor(server_url, seed=0) as advisor, capture() as captured:
        advisor.refresh()
        picks = Counter(advisor.choose("pick", ["web", "index", "untried"]) for _ in range(1000))
        with misstep.agent("planner"):
            choice = advisor.choose("pick", ["web", "index"])
    assert picks["index"] > 900
    assert min(picks["web"], picks["untried"]) > 15
    assert captured.step("pick").decision.choice == choice


def test_a_kafka_endpoint_is_refused():
    with pytest.raises(ValueError, match="http"):
        Advisor("kafka://127.0.0.1:9092/steps")


def test_the_manual_s_example_runs(server_url):
    manual = (Path(__file__).parents[2] / "docs" / "advice.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    program = f"{example}\nassert advisor.refresh()\nassert checkout(5)[1] == {{'charged': 5}}"
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"MISSTEP_ENDPOINT": server_url}, check=True
    )
