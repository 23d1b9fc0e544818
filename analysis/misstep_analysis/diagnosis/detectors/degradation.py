"""Bad results that passed for good ones."""

from collections.abc import Iterator

from misstep_analysis.content import excerpt
from misstep_analysis.diagnosis import answers
from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.run import ids
from misstep_storage.summary import Finding


def partial_outputs(evidence: Evidence) -> Iterator[Finding]:
    for node in evidence.run.troubled:
        trouble = node.trouble
        if trouble and trouble.silent and trouble.kind != "empty" and not (trouble.cure or trouble.doubtful):
            what = "its result is an error" if node.failed else trouble.message
            yield Finding(
                kind="partial_output",
                step_ids=ids([node]),
                message=f"{node.label} reported success, but {what}.",
            )


def empty_results(evidence: Evidence) -> Iterator[Finding]:
    run, verdict = evidence.run, evidence.verdict
    empty = [node for node in run.troubled if node.trouble and node.trouble.kind == "empty"]
    unmet = [node for node in empty if node.trouble and not node.trouble.cure]
    searches = [node for node in unmet if node.seeks_knowledge]
    gap = verdict.source is not None and verdict.source.kind == "knowledge_gap"
    if unmet and (gap or searches):
        sought = excerpt(", ".join(map(str, (searches or unmet)[0].arguments.values())), 80)
        message = f"{(searches or unmet)[0].label} found nothing{f' for: {sought}' if sought else '.'}"
        yield Finding(
            kind="knowledge_gap" if gap else "empty_retrieval", step_ids=ids(unmet), message=message
        )
    passed_on = searches or [node for node in unmet if node.step.kind == "llm"]
    if (
        passed_on
        and run.answer
        and verdict.ending != "gave_up"
        and not answers.admits_nothing_found(run.answer)
    ):
        invented = ", ".join(sorted(answers.unsupported_figures(run))[:3])
        message = f"{passed_on[0].label} gave nothing, and the run answered without saying so."
        message += f" Nothing it was given supports {invented}." if invented else ""
        yield Finding(kind="silent_degradation", step_ids=ids(passed_on), message=message)
    starved = [node for node in run.troubled if gap and unmet and node.failed and node.follows(unmet[0])]
    if starved:
        message = f"{unmet[0].label} passed on an empty result, and {starved[0].label} then failed."
        yield Finding(kind="silent_degradation", step_ids=ids([unmet[0], starved[0]]), message=message)
    if verdict.ending == "glossed_over" and verdict.source:
        message = f"The answer does not mention that {verdict.source.node.label} went wrong."
        yield Finding(kind="silent_degradation", step_ids=ids([verdict.source.node]), message=message)
    for node in run.nodes:
        if node.step.marks and {"degraded", "incomplete"} & set(node.step.marks):
            yield Finding(
                kind="degraded", step_ids=ids([node]), message=f"A guard flagged the result of {node.label}."
            )
        elif node.is_call and not node.trouble and (flaw := _thinness(node.step.output)):
            yield Finding(
                kind="silent_degradation", step_ids=ids([node]), message=f"{node.label} passed on {flaw}."
            )


def _thinness(result: object) -> str | None:
    """What makes a well-formed result a poor one."""
    if not isinstance(result, dict):
        return None
    if result.get("degraded") is True or result.get("stale") is True:
        return "a result that it flags as degraded or stale"
    values = list(result.values())
    blank = values.count(None) + values.count("")
    return (
        f"a result with {blank} of {len(result)} fields blank" if blank >= max(3, 0.6 * len(result)) else None
    )
