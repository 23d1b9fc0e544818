"""One score for what a pattern costs, from parts that are shown."""

from collections.abc import Callable, Sequence

from misstep_analysis.patterns.baseline import Usual
from misstep_analysis.patterns.model import Certainty, Impact
from misstep_storage.summary import Summary

# Each part is the pattern's share of that harm among all patterns, times its weight.
_PARTS: dict[str, tuple[float, Callable[[Impact], float]]] = {
    "runs": (35, lambda impact: impact.runs),
    "users": (20, lambda impact: impact.users),
    "sessions": (5, lambda impact: impact.sessions),
    "waste": (10, lambda impact: impact.wasted_tokens),
    "feedback": (10, lambda impact: impact.feedback_lost),
    "value": (20, lambda impact: impact.value_lost),
}
# What cannot be pinned down cannot be fixed first.
CERTAINTY: dict[Certainty, float] = {"proven": 1.0, "likely": 0.8, "low": 0.4}


def losses(sample: Sequence[Summary], runs: float, usual: Usual) -> tuple[float, float]:
    """Feedback and business value lost, scaled from the sample to all `runs`.

    A failed run loses the value that it states, or else what a comparable success brings on average.
    """
    feedback = value = 0.0
    for one in sample:
        if one.profile.feedback is not None:
            feedback += one.weight * (usual.feedback - one.profile.feedback)
        value += one.weight * abs(one.profile.business_value or usual.value)
    scale = runs / sum(one.weight for one in sample)
    return round(max(feedback * scale, 0.0), 2), round(max(value * scale, 0.0), 2)


def score(impacts: Sequence[Impact]) -> None:
    """Fills in parts and scores. A harm that no pattern has gives its weight to the others."""
    totals = {name: sum(map(amount, impacts)) for name, (_, amount) in _PARTS.items()}
    present = {name: part for name, part in _PARTS.items() if totals[name] > 0}
    whole = sum(weight for weight, _ in present.values())
    for impact in impacts:
        impact.parts = {
            name: round(100 * weight / whole * amount(impact) / totals[name], 4)
            for name, (weight, amount) in present.items()
        }
        impact.score = round(sum(impact.parts.values()) * impact.trend * impact.certainty, 4)
