"""For calls that leave out an argument which the tool needs."""

from collections.abc import Iterator

from misstep_analysis.advice.case import Case
from misstep_analysis.patterns.model import Advice


def advise(case: Case) -> Iterator[Advice]:
    tool, argument = case.signature.tool, case.signature.subject
    lacking = [one for one in case.failures if one.origin and not one.origin.arguments.get(argument or "")]
    if tool and argument and lacking:
        yield Advice(
            kind="prompt",
            text=f"Add to the instructions of {case.signature.agent or 'the agent'}: “{tool} needs "
            f"`{argument}`. If the request does not give it, ask for it before calling {tool}.”",
            trace_ids=[one.trace_id for one in lacking[:3]],
        )
