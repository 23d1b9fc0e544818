"""How often the ranker names the guilty step of real logs, and how many real failures are noticed."""

import json
import random
from collections import Counter, defaultdict
from statistics import mean

import click
from scipy.stats import binomtest

from benchmarks.labelled import TAU_BENCH, read_traces, shared_data, tau_bench, who_and_when
from benchmarks.train_ranker import steps_of, train
from misstep_analysis.diagnosis import diagnose

_FOLDS = 10


def ranked(rows, weights):
    def score(row):
        return sum(value * weights.get(name, 0.0) for name, value in row[1].items())

    return [index for index, _ in sorted(rows, key=score, reverse=True)]


def hits(log, order):
    agents = {step.step_id: step.agent or "" for step in log.trace.steps}
    return (
        order[0] == log.step,
        log.step in order[:3],
        agents[str(order[0])].lower() == (log.agent or "").lower(),
    )


def held_out(logs, steps, fold_of):
    """Each log's hits, from a model trained on the other folds."""
    results = defaultdict(list)
    for fold in set(map(fold_of, logs)):
        seen = [at for at, log in enumerate(logs) if fold_of(log) != fold]
        weights = train([logs[at] for at in seen], [steps[at] for at in seen])
        for log, rows in zip(logs, steps, strict=True):
            if fold_of(log) == fold:
                results[log.source].append(hits(log, ranked(rows, weights)))
    return results


def cross_validate(logs, steps, repeats):
    results = defaultdict(list)
    for seed in range(repeats):
        tasks = sorted({log.task for log in logs})
        random.Random(seed).shuffle(tasks)
        folds = {task: place % _FOLDS for place, task in enumerate(tasks)}
        for source, found in held_out(logs, steps, lambda log, folds=folds: folds[log.task]).items():
            results[source] += found
    return results


def with_interval(rate, count):
    interval = binomtest(round(rate * count), count).proportion_ci(method="wilson")
    return f"{rate:.1%} ({interval.low:.0%}-{interval.high:.0%})"


def report(title, logs, results):
    print(title)
    for source, found in sorted(results.items()):
        mine = [log for log in logs if log.source == source]
        exact, top_three, agent = (mean(column) for column in zip(*found, strict=True))
        constant = Counter(log.step for log in mine).most_common(1)[0][1] / len(mine)
        print(
            f"  {source} ({len(mine)} logs): step {with_interval(exact, len(mine))}, "
            f"top three {with_interval(top_three, len(mine))}, "
            f"agent {with_interval(agent, len(mine)) if mine[0].agent else 'not labelled'}, "
            f"best constant guess {constant:.1%}"
        )


def detection(path):
    failed = [not record["reward"] for record in json.loads(path.read_text(encoding="utf-8"))]
    flagged = [diagnose(trace).outcome == "failure" for trace in read_traces(path)]
    right = sum(truth and guess for truth, guess in zip(failed, flagged, strict=True))
    print(
        f"tau-bench with the reward hidden: "
        f"precision {right / sum(flagged):.1%} ({right} of {sum(flagged)}), "
        f"recall {right / sum(failed):.1%} ({right} of {sum(failed)})"
    )


@click.command()
@click.option("--repeats", default=5, show_default=True, help="Shuffles of the tasks into folds.")
def main(repeats):
    folder = shared_data()
    logs = who_and_when(folder) + tau_bench(folder)
    steps = [steps_of(log) for log in logs]
    title = f"{_FOLDS}-fold cross-validation by task, mean of {repeats} shuffles, with 95% intervals"
    report(title, logs, cross_validate(logs, steps, repeats))
    report("Trained on the other two sources only", logs, held_out(logs, steps, lambda log: log.source))
    detection(folder / TAU_BENCH)


if __name__ == "__main__":
    main()
