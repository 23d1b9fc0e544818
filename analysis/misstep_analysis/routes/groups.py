"""Groups of finished runs, and whether one does better than another."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from misstep_analysis.content import words
from misstep_analysis.rates import excess, interval
from misstep_storage.summary import Summary

_LEAST_RUNS = 10
# Standard deviations, and the gap in share, at which a word shows that two groups had unlike requests.
_TELLING_WORD, _TELLING_GAP = 4.0, 0.15


class Group:
    def __init__(self, runs: Sequence[Summary]) -> None:
        self.runs = runs
        self.failures = [run for run in runs if run.outcome == "failure"]
        # Under sampling a run stands for others, but is still one piece of evidence.
        weight = sum([run.weight for run in runs])
        self.rate = 1 - sum(run.weight for run in self.failures) / weight if weight else 0.0
        self.low, self.high = interval(self.rate * len(runs), len(runs))

    def __str__(self) -> str:
        return f"{self.rate:.0%} of {len(self.runs):,} runs"

    def beats(self, other: Group) -> bool:
        """Whether it succeeds more often beyond doubt, and not for being given other requests."""
        enough = min(len(self.runs), len(other.runs)) >= _LEAST_RUNS
        return enough and self.low > other.high and self._asked_alike(other)

    @cached_property
    def _words(self) -> Counter[str]:
        return Counter(word for run in self.runs for word in words(run.task))

    def _asked_alike(self, other: Group) -> bool:
        mine, theirs = len(self.runs), len(other.runs)
        return not any(
            abs(self._words[word] / mine - other._words[word] / theirs) >= _TELLING_GAP
            and abs(excess(self._words[word], mine, other._words[word], theirs)) >= _TELLING_WORD
            for word in self._words.keys() | other._words.keys()
        )
