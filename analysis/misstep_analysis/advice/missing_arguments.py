"""For calls that leave out an argument which the tool needs."""

from collections.abc import Iterator

from misstep_analysis.advice.case import Case
from misstep_analysis.patterns.model import Advice


def advise(case: Case) -> Iterator[Advice]:
    tool, argument = case.signature.tool, case.signature.subject
    if not (tool and argument):
        return
    lacking = [
        failure
        for failure, origin in case.origins
        if not any(name.lower() == argument and value for name, value in origin.arguments.items())
    ]
    if lacking:
        yield case.instruction(
            f"{tool} needs `{argument}`. If the request does not give it, ask for it before calling {tool}.",
            lacking,
        )
