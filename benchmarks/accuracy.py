"""Detection, grouping, origins and causes on simulated systems, varied wordings and real frameworks."""

import os
from collections import Counter

import click

from benchmarks.labelled import framework_captures, shared_data
from benchmarks.simulated import SYSTEMS, wordings
from benchmarks.simulated.scoring import score
from misstep_analysis.diagnosis import diagnose
from misstep_api.wiring import ephemeral_services

_NO_MODEL = os.environ | {"MISSTEP_EMBEDDING_MODEL": "none"}


def with_and_without_a_model(work):
    with ephemeral_services() as usual, ephemeral_services(_NO_MODEL) as bare:
        if not usual.embedder.available():
            raise click.ClickException(usual.embedder.problem)
        return work(usual), work(bare)


def report_system(name, runs, seed, mistakes):
    result, bare = with_and_without_a_model(lambda services: score(services, SYSTEMS[name], runs, seed))
    print(
        f"{name} ({runs} runs, seed {seed}): precision {result.precision:.2f}, recall {result.recall:.2f}, "
        f"adjusted Rand {result.rand_index:.2f} ({bare.rand_index:.2f} with no model), "
        f"origin {result.origin:.2f}, findings {result.findings:.2f}, "
        f"planted cause {'found' if result.cause_found else 'missed'}, "
        f"invented {result.causes_invented or 'none'}"
    )
    for (scenario, what), count in sorted(result.mistakes.items()) if mistakes else ():
        print(f"  {count:4} {scenario}: {what}")


def report_wordings(part):
    result, bare = with_and_without_a_model(lambda services: wordings.score_errors(services, part))
    print(
        f"errors, {part} ({result.faults} faults, {result.patterns} patterns): "
        f"adjusted Rand {result.rand_index:.2f} ({bare.rand_index:.2f} with no model), "
        f"pair precision {result.precision:.2f}, pair recall {result.recall:.2f}"
    )
    replies, precision, recall = wordings.score_answers(part)
    print(f"give-ups, {part} ({replies} replies): precision {precision:.2f}, recall {recall:.2f}")


def report_frameworks():
    right, captures = Counter(), framework_captures(shared_data())
    for expected, trace in captures:
        summary = diagnose(trace)
        roots = [step.status for step in trace.steps if step.parent_step_id is None]
        by_root = "incomplete" if not roots else "failure" if "error" in roots else "success"
        right["outcome"] += summary.outcome == expected["outcome"]
        right["root"] += by_root == expected["outcome"]
        tokens = [
            expected[side] * expected["usage_sent_to_client"] for side in ("input_tokens", "output_tokens")
        ]
        counted = [summary.llm_calls, summary.input_tokens, summary.output_tokens]
        right["counts"] += counted == [expected["llm_calls"], *tokens]
        if summary.signature:
            right["failures"] += 1
            right["tool"] += summary.signature.tool == (expected["failing_tool"] or expected["repeated_tool"])
    print(
        f"{len(captures)} captures of real frameworks: {right['outcome']} outcomes right "
        f"({right['root']} by root status), model calls and tokens in {right['counts']}, "
        f"and the tool in {right['tool']} of {right['failures']} failures"
    )


@click.command()
@click.option("--runs", default=2000, show_default=True, help="For each system.")
@click.option("--seed", default=11, show_default=True)
@click.option("--mistakes", is_flag=True, help="List what was got wrong.")
def main(runs, seed, mistakes):
    for name in SYSTEMS:
        report_system(name, runs, seed, mistakes)
    for part in ("tuning", "held_out"):
        report_wordings(part)
    report_frameworks()


if __name__ == "__main__":
    main()
