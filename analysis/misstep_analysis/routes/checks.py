"""Steps that need a check in front of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from misstep_analysis.blame import blamed_arguments
from misstep_analysis.patterns.model import Advice
from misstep_analysis.routes.groups import Group
from misstep_storage.summary import Summary

_LEAST_FAILURES = 5
_LEAST_SHARE = 0.03
_MOST_TOOLS = 10
_MOST_CANDIDATES = 10


def needed_checks(runs: Sequence[Summary]) -> Iterator[Advice]:
    origins: dict[str, list[Summary]] = defaultdict(list)
    for run in runs:
        if run.signature and run.signature.tool:
            origins[run.signature.tool].append(run)
    for tool, failures in sorted(origins.items(), key=lambda item: -len(item[1]))[:_MOST_TOOLS]:
        callers = [run for run in runs if tool in run.profile.path]
        if len(failures) >= _LEAST_FAILURES and callers:
            yield from _earlier_step(tool, callers)
            yield from _validation(tool, failures, len(callers))


def _earlier_step(tool: str, callers: Sequence[Summary]) -> Iterator[Advice]:
    """A step that some runs already take first, and that makes the difference."""
    takers: dict[str, list[Summary]] = defaultdict(list)
    for run in callers:
        for step in dict.fromkeys(run.profile.path[: run.profile.path.index(tool)]):
            takers[step].append(run)
    everyone = Group(callers)
    for step in sorted(takers, key=lambda step: -len(takers[step]))[:_MOST_CANDIDATES]:
        checked = Group(takers[step])
        if checked.rate <= everyone.rate:
            continue
        took_it = {run.trace_id for run in checked.runs}
        unchecked = Group([run for run in callers if run.trace_id not in took_it])
        if checked.beats(unchecked):
            yield Advice(
                kind="check",
                text=f"Run {step} before {tool}: {checked} succeed with it, and {unchecked} without.",
                trace_ids=[run.trace_id for run in unchecked.failures[:3]],
            )
            return


def _validation(tool: str, failures: Sequence[Summary], callers: int) -> Iterator[Advice]:
    refused: dict[str, list[str]] = defaultdict(list)
    for run in failures:
        for argument in blamed_arguments(run):
            refused[argument].append(run.trace_id)
    for argument, trace_ids in refused.items():
        if len(trace_ids) >= max(_LEAST_FAILURES, _LEAST_SHARE * callers):
            yield Advice(
                kind="check",
                text=f"Validate `{argument}` before {tool}: {len(trace_ids):,} of the {callers:,} runs that "
                "call it failed because it refused that argument.",
                trace_ids=trace_ids[:3],
            )
