"""Finds when a pattern began, and what was deployed then."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from misstep_analysis.formats import utc
from misstep_analysis.patterns.model import Onset
from misstep_analysis.rates import excess
from misstep_storage.summary import Summary

# Twice the log-likelihood ratio. Chance alone reaches about 10 somewhere along a few thousand runs.
_LEAST_EVIDENCE = 20
_LEAST_RISE = 3


def find_onset(failures: Sequence[Summary], successes: Sequence[Summary]) -> Onset | None:
    """The moment that best divides the runs into a time with few such failures and one with many."""
    runs = sorted([*failures, *successes], key=lambda one: (one.start_ns, one.trace_id))
    failed = np.array([one.outcome == "failure" for one in runs])
    if not successes or runs[0].start_ns == runs[-1].start_ns:
        return None
    before = np.arange(1, len(runs), dtype=np.float64)
    early = np.cumsum(failed, dtype=np.float64)[:-1]
    late, after = len(failures) - early, len(runs) - before
    evidence = excess(late, after, early, before) ** 2
    evidence[~failed[1:] | (late / after < _LEAST_RISE * early / before)] = 0
    split = int(evidence.argmax()) + 1
    if evidence[split - 1] < _LEAST_EVIDENCE:
        return None
    first = [one for one in runs[split:] if one.outcome == "failure"][:10]
    release = _newcomer(runs[:split], first, lambda one: one.release)
    commit = _newcomer(runs[:split], first, lambda one: one.profile.commit)
    deployed = " and ".join(
        f"{kind} {name}" for kind, name in (("release", release), ("commit", commit)) if name
    )
    explanation = f"It {'jumped' if early[split - 1] else 'began'} around {utc(first[0].start_ns)} UTC"
    explanation += f", when {deployed} arrived." if deployed else "."
    return Onset(at_ns=first[0].start_ns, release=release, commit=commit, explanation=explanation)


def _newcomer(
    earlier: Sequence[Summary], first: Sequence[Summary], version: Callable[[Summary], str | None]
) -> str | None:
    """The version of most of the first failures, if few earlier runs had it."""
    name, count = Counter(map(version, first)).most_common(1)[0]
    established = sum(version(one) == name for one in earlier) > 0.2 * len(earlier)
    return None if established or count < 0.7 * len(first) else name
