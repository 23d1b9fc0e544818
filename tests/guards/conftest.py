import pytest

from misstep import guards
from misstep.testing import capture


@pytest.fixture
def clock():
    with guards.simulated_clock() as clock:
        yield clock


@pytest.fixture
def captured():
    with capture() as captured:
        yield captured
