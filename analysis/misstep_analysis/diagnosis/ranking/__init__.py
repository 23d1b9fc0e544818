"""Ranks the steps of a failed run that holds no telling error, with a small linear model."""

import json
import math
from collections import defaultdict
from functools import cache
from importlib import resources

from misstep_analysis.diagnosis.ranking.features import REASONS, describe_steps
from misstep_analysis.diagnosis.run import Node, Run

Weights = dict[str, float]


@cache
def shipped_weights() -> Weights:
    """Made by `python -m benchmarks.train_ranker`."""
    weights: Weights = json.loads(resources.files(__name__).joinpath("weights.json").read_text())["weights"]
    return weights


def rank(run: Run, limit: int) -> list[tuple[Node, float, str]]:
    """The likeliest steps, each with its probability under the model and the reason for it."""
    weights = shipped_weights()
    scored = []
    for node, features in describe_steps(run):
        parts: Weights = defaultdict(float)
        for name, value in features.items():
            parts[name.rpartition(":")[2]] += value * weights.get(name, 0.0)
        scored.append((sum(parts.values()), node, parts))
    scored.sort(key=lambda entry: -entry[0])
    total = sum(math.exp(score - scored[0][0]) for score, _, _ in scored)
    return [
        (node, math.exp(score - scored[0][0]) / total, _reason(parts))
        for score, node, parts in scored[:limit]
    ]


def _reason(parts: dict[str, float]) -> str:
    telling = sorted(
        (name for name in parts if name in REASONS and parts[name] > 0.02), key=lambda name: -parts[name]
    )
    clauses = [REASONS[name] for name in telling[:2]] or ["stands where such runs most often go wrong"]
    return f"No error proves it, but this step {', and '.join(clauses)}."
