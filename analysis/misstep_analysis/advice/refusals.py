"""For calls that break one of the tool's own rules, which the agent learns of only by failing."""

from collections.abc import Iterator

from misstep_analysis.advice.case import Case
from misstep_analysis.content import words
from misstep_analysis.faults import EXTERNAL, SELF_EXPLAINING
from misstep_analysis.grouping.points import fault_of
from misstep_analysis.patterns.model import Advice


def advise(case: Case) -> Iterator[Advice]:
    signature, origin = case.signature, case.failures[0].origin
    own_rule = signature.kind == "tool_error" and fault_of(signature) not in EXTERNAL | SELF_EXPLAINING
    if not (own_rule and origin and origin.text) or signature.subject:
        return
    said = {word.rstrip("s") for word in words(origin.text) if len(word) > 3}
    named = [
        name for name in origin.arguments if said & {word.rstrip("s") for word in words(name)} - {"total"}
    ]
    if named:
        arguments = " and ".join(f"`{name}`" for name in named[:2])
        yield Advice(
            kind="prompt",
            text=f"Add to the instructions of {signature.agent or 'the agent'}: “Before calling "
            f"{signature.tool}, check {arguments} against the data you have looked up. The call is refused "
            f"with '{origin.text}'. If that happens, work the value out again instead of guessing another.”",
            trace_ids=[one.trace_id for one in case.failures[:3]],
        )
