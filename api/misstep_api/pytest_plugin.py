"""Collects `*.misstep.json` files as tests of the agent that the fixture `misstep_agent` gives.

Every pytest run loads this module, so it imports nothing of Misstep until it meets such a file.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from misstep_analysis.cases import Agent


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return CaseFile.from_parent(parent, path=file_path) if file_path.name.endswith(".misstep.json") else None


@pytest.fixture
def misstep_agent() -> Agent:
    """Override it with a function that takes a case, runs your agent and returns the answer."""
    pytest.fail(
        "Define the fixture in conftest.py:\n\n"
        "@pytest.fixture\ndef misstep_agent():\n    return lambda case: my_agent(case.task)",
        pytrace=False,
    )


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from misstep_analysis.cases import check_case, load_case
        from misstep_storage.contract import BadRequest

        try:
            case = load_case(self.path)
        except BadRequest as error:
            raise self.CollectError(str(error)) from None

        def test(misstep_agent: Agent) -> None:
            if problems := check_case(case, misstep_agent):
                pytest.fail("\n".join(problems), pytrace=False)

        yield CaseTest.from_parent(self, name="case", callobj=test)


class CaseTest(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name
