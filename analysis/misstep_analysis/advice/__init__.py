"""Advice drawn from a pattern's evidence. To add some, write an adviser and list it in `ADVISERS`."""

from collections.abc import Callable, Iterator

from misstep_analysis.advice import bad_results, changes, guarding, missing_arguments, refusals, values
from misstep_analysis.advice.case import Case
from misstep_analysis.patterns.model import Advice

__all__ = ["ADVISERS", "Case", "advise"]

# An adviser yields nothing unless the evidence makes its advice particular to the pattern.
ADVISERS: list[Callable[[Case], Iterator[Advice]]] = [
    missing_arguments.advise,
    values.advise,
    refusals.advise,
    bad_results.loops,
    bad_results.truncations,
    bad_results.empty_searches,
    guarding.advise,
    changes.advise,
]


def advise(case: Case) -> list[Advice]:
    return [advice for adviser in ADVISERS for advice in adviser(case)]
