"""Trains the step ranker on all labelled logs, and writes the weights that Misstep ships."""

import json
from collections import Counter
from importlib import resources

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.labelled import Labelled, shared_data, tau_bench, who_and_when
from misstep_analysis.calls import resolve
from misstep_analysis.diagnosis import ranking
from misstep_analysis.diagnosis.ranking.features import describe_steps
from misstep_analysis.diagnosis.summaries import examine

_PENALTY = 10
_ROUNDS = 4
# What is believed of any run before seeing data: a step that acts, asserts or precedes trouble is a likelier
# origin than one that relays, asks or repeats. The sum is one more feature, so that a belief keeps some
# weight even if no training log bears on it.
_FOR = (
    "changes_state first_change hands_over unsupported_arguments unsupported_figures first_code assumes "
    "concludes error_next first_error_next first_setback_next first_to_answer new_figures_in_answer delegate "
    "early_delegate low_confidence"
)
_AGAINST = "program_output coordinates directs asks brief repeats"
_PRIOR = dict.fromkeys(_FOR.split(), 0.5) | dict.fromkeys(_AGAINST.split(), -0.5)


def steps_of(log: Labelled) -> list[tuple[int, dict[str, float]]]:
    """The message index and features of each step that could be blamed, once more for the run's shape."""
    shape, described = describe_steps(examine(resolve(log.trace)))
    return [
        (
            int(node.step.step_id.partition(".")[0]),
            {prefix + name: float(row[name]) for name in row if row[name] for prefix in ("", f"{shape}:")},
        )
        for node, row in described
    ]


def train(logs: list[Labelled], steps: list[list[tuple[int, dict[str, float]]]]) -> dict[str, float]:
    """Logistic regression on the differences between each guilty step and the other steps of its log.

    Each round weighs a log's pairs towards the steps that the last round ranked high, since only the
    top of the ranking is ever shown.
    """
    vectorizer = DictVectorizer(sparse=False).fit([_PRIOR, *(one for rows in steps for _, one in rows)])
    # Maps the model's weights, of which the last is the prior's, to one weight for each feature.
    basis = np.column_stack([np.eye(len(vectorizer.feature_names_)), vectorizer.transform([_PRIOR])[0]])
    sizes = Counter(log.source for log in logs)
    differences = []
    for log, rows in zip(logs, steps, strict=True):
        guilty = np.array([index == log.step for index, _ in rows])
        if guilty.any() and not guilty.all():
            matrix = vectorizer.transform(features for _, features in rows)
            differences.append(
                (matrix[guilty][0] - matrix[~guilty], (len(logs) / len(sizes) / sizes[log.source]))
            )
    pairs = np.vstack([block for block, _ in differences]) @ basis
    weights = np.zeros(len(basis))
    for _ in range(_ROUNDS):
        rivals = [np.exp(-block @ weights / 2) for block, _ in differences]
        emphasis = np.concatenate(
            [r / r.sum() * share for r, (_, share) in zip(rivals, differences, strict=True)]
        )
        model = LogisticRegression(alpha=_PENALTY, fit_intercept=False)
        model.fit(np.vstack([pairs, -pairs]), [1] * len(pairs) + [0] * len(pairs), np.tile(emphasis, 2) / 2)
        weights = basis @ model.coef_[0]
    return {
        name: round(float(weight), 4) for name, weight in zip(vectorizer.feature_names_, weights, strict=True)
    }


def main():
    folder = shared_data()
    logs = who_and_when(folder) + tau_bench(folder)
    weights = train(logs, [steps_of(log) for log in logs])
    path = resources.files(ranking).joinpath("weights.json")
    trained_on = dict(Counter(log.source for log in logs))
    path.write_text(json.dumps({"trained_on": trained_on, "weights": weights}, indent=1) + "\n")
    print(f"Wrote {len(weights)} weights, trained on {trained_on}.")


if __name__ == "__main__":
    main()
