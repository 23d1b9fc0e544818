"""Finds whether a series of good and bad calls ends in an episode of trouble.

An episode is hard to begin and hard to end, so a state does not flap. It is replayed from the calls
alone, so the answer is the same however often the analysis ran.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from misstep_analysis.rates import excess

Flags = NDArray[np.bool_]
Counts = NDArray[np.int64]

# Standard deviations. High, since every call is another look.
_TO_BEGIN = 4.2
_TO_END = 3.0


@dataclass(slots=True)
class Rule:
    """Trouble is a share of bad calls of `least` or more, in one of the `windows`, beyond doubt."""

    usual: float
    # How many calls `usual` rests on.
    evidence: int
    least: float
    windows: Sequence[int]


def open_episode(bad: Flags, rule: Rule) -> int | None:
    """The call at which the episode still going on became evident, or None."""
    sums = np.concatenate([[0], np.cumsum(bad)])

    def troubled(width: int, ends: Counts) -> Flags:
        hits = sums[ends] - sums[ends - width]
        sure = excess(hits, width, rule.usual * rule.evidence, rule.evidence) >= _TO_BEGIN
        # A wide window must not begin an episode that is already over.
        lately = sums[ends] - sums[ends - width // 3]
        enough: Flags = (hits >= rule.least * width) & (lately >= rule.least * (width // 3))
        return sure & enough

    def calm(width: int, ends: Counts) -> Flags:
        hits, starts = sums[ends] - sums[ends - width], ends - width
        better = excess(sums[starts] - sums[began], starts - began, hits, width) >= _TO_END
        usual: Flags = hits <= (rule.usual + rule.least) / 2 * width
        return usual & (better | (width == rule.windows[-1]))

    position = 0
    while onset := _first(troubled, rule.windows, position, len(bad)):
        evident, began = onset[0], onset[0] - onset[1]
        recovery = _first(calm, rule.windows, evident, len(bad))
        if recovery is None:
            return evident - 1
        position = recovery[0] - recovery[1]
    return None


def _first(
    test: Callable[[int, Counts], Flags], widths: Sequence[int], start: int, stop: int
) -> tuple[int, int] | None:
    """The end and width of the earliest window between `start` and `stop` that passes."""
    found = []
    for width in widths:
        ends = np.arange(start + width, stop + 1)
        found += [(int(end), width) for end in ends[test(width, ends)][:1]]
    return min(found, default=None)
