"""For results that are no errors and still lead nowhere: the same again, cut short, or empty."""

from collections.abc import Iterator
from statistics import median_low

from misstep_analysis.advice.case import Case, cited, commonest
from misstep_analysis.content import excerpt
from misstep_analysis.patterns.model import Advice


def loops(case: Case) -> Iterator[Advice]:
    tool = case.signature.tool
    if case.signature.kind == "loop" and tool:
        origin = case.origins[0][1]
        reply = f", as with '{excerpt(origin.text, 80)}'" if origin.text else ""
        yield case.instruction(
            f"If {tool} gets you no further{reply}, do not call {tool} again. Tell the user what it said.",
            case.failures,
            f"These runs call it {median_low(seen.attempts for _, seen in case.origins)} times as a rule.",
        )


def truncations(case: Case) -> Iterator[Advice]:
    tool = case.signature.tool
    if case.signature.kind == "partial_output" and tool:
        yield case.instruction(
            f"The result of {tool} can be cut short. If it ends in the middle of a value, ask {tool} for a "
            "smaller part, or say that the data is incomplete. Never answer from the part that came.",
            case.failures,
        )


def empty_searches(case: Case) -> Iterator[Advice]:
    tool = case.signature.tool
    if case.signature.kind != "knowledge_gap" or not tool:
        return
    if asked := [(failure, origin.question) for failure, origin in case.origins if origin.question]:
        examples, quoted = commonest(asked, 3)
        yield Advice(
            kind="knowledge",
            text=f"Give {tool} content for questions such as {examples}. `misstep gaps` lists them by topic.",
            trace_ids=cited(quoted),
        )
    if invented := [one for one in case.failures if one.ending in ("glossed_over", "unsupported")]:
        yield case.instruction(
            f"If {tool} finds nothing, say that you do not know. Never answer from memory.",
            invented,
            f"{len(invented)} of {len(case.failures)} sampled runs answered all the same.",
        )
