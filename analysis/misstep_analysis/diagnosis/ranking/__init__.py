"""Ranks the steps of a failed run that holds no telling error, with a small linear model."""

import json
import math
from functools import cache
from importlib import resources

from misstep_analysis.diagnosis.ranking.features import REASONS, Features, describe_steps
from misstep_analysis.diagnosis.ranking.reading import is_briefing
from misstep_analysis.diagnosis.run import Node, Run

Weights = dict[str, float]


@cache
def shipped_weights() -> Weights:
    """Made by `python -m benchmarks.train_ranker`."""
    weights: Weights = json.loads(resources.files(__name__).joinpath("weights.json").read_text())["weights"]
    return weights


@cache
def _weights_for(shape: str) -> Weights:
    """Each feature has a weight for all runs, and may have another, added to it, for runs of one shape."""
    weights = shipped_weights()
    return {name: weight + weights.get(f"{shape}:{name}", 0.0) for name, weight in weights.items()}


def rank(run: Run, limit: int) -> list[tuple[Node, float, str]]:
    """The likeliest steps, each with its probability under the model and the reason for it."""
    shape, described = describe_steps(run)
    weights = _weights_for(shape)
    scored = [
        (sum([value * weights.get(name, 0.0) for name, value in features.items() if value]), node, features)
        for node, features in described
    ]
    scored.sort(key=lambda entry: -entry[0])
    total = sum(math.exp(score - scored[0][0]) for score, _, _ in scored)
    return [
        (node, math.exp(score - scored[0][0]) / total, _reason(run, node, features, weights))
        for score, node, features in scored[:limit]
    ]


def _reason(run: Run, node: Node, features: Features, weights: Weights) -> str:
    if is_briefing(run, node):
        return "No error proves it, but this step sets out the task and the plan that the rest follows."
    parts = {name: features.get(name, 0) * weights.get(name, 0.0) for name in REASONS}
    telling = sorted((name for name in parts if parts[name] > 0.02), key=lambda name: -parts[name])
    clauses = [REASONS[name] for name in telling[:2]] or ["stands where such runs most often go wrong"]
    return f"No error proves it, but this step {', and '.join(clauses)}."
