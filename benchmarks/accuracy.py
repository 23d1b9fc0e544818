"""Detection, grouping, origins and causes on the simulated systems."""

import click

from benchmarks.simulated import SYSTEMS
from benchmarks.simulated.paraphrases import score_paraphrases
from benchmarks.simulated.scoring import score
from misstep_api.wiring import ephemeral_services


@click.command()
@click.option("--runs", default=2000, show_default=True, help="For each system.")
@click.option("--seed", default=1, show_default=True)
@click.option("--mistakes", is_flag=True, help="List what was got wrong.")
def main(runs, seed, mistakes):
    for name, system in SYSTEMS.items():
        with ephemeral_services() as services:
            result = score(services, system, runs, seed)
            model = services.embedder.name if services.embedder.available() else "no model"
        print(
            f"{name} ({runs} runs, seed {seed}, {model}): precision {result.precision:.3f}, "
            f"recall {result.recall:.3f}, adjusted Rand {result.rand_index:.3f}, origin {result.origin:.3f}, "
            f"findings {result.findings:.3f}, planted cause {'found' if result.cause_found else 'missed'}, "
            f"invented {result.causes_invented or 'none'}"
        )
        for (scenario, what), count in sorted(result.mistakes.items()) if mistakes else ():
            print(f"  {count:4} {scenario}: {what}")
    with ephemeral_services() as services:
        print(f"paraphrases alone: adjusted Rand {score_paraphrases(services):.3f}")


if __name__ == "__main__":
    main()
