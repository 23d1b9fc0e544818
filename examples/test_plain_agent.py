"""Asserting on a trace in your own tests, with no server: `pytest examples/test_plain_agent.py`."""

import runpy
from pathlib import Path

from misstep.testing import capture

support = runpy.run_path(str(Path(__file__).with_name("plain_agent.py")))["support"]


def test_an_unknown_order_is_looked_up_once():
    with capture() as captured:
        support("B2")
    assert captured.step("lookup_order").error.type == "LookupError"
    assert captured.step("support").confidence < 0.5
