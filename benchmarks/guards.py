"""Runs the three amplifications unguarded, with tenacity and pybreaker at each layer, and with guards.

The code of each library really runs; only time is simulated, so every figure follows from the seed.
The libraries and the guards get the same attempts, pauses and thresholds. "Tuned" is tenacity told not to
retry an open breaker's error, and "patient" is guards that retry at the tool with longer pauses.
"""

import argparse
import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import misstep
from benchmarks import guards_world as parameters
from benchmarks.guards_world import PROTECTIONS, TOPOLOGIES, Work, World, simulated_world
from misstep import guards
from misstep.testing import capture
from misstep_analysis.diagnosis import diagnose
from misstep_storage.summary import Finding

OUTAGE_SECONDS = 30
RATE = 2.0
# Each makes the API's state at a time, from a source of chance.
BRIEF_FAULTS: dict[str, Callable[[Random], Callable[[float], bool]]] = {
    "2% of calls fail": lambda chance: lambda now: chance.random() < 0.02,
    "10% of calls fail": lambda chance: lambda now: chance.random() < 0.1,
    "down 1 s a minute": lambda chance: lambda now: now % 60 < 1,
    "down 3 s a minute": lambda chance: lambda now: now % 60 < 3,
}


@dataclass
class Storm:
    api_calls: int
    model_calls: int
    findings: list[Finding]


@dataclass
class Traffic:
    tasks: int
    completed: int
    wasted_tokens: int


async def completes(task: Work, after: float = 0) -> bool:
    await asyncio.sleep(after)
    try:
        await task()
    except Exception:
        return False
    return True


def observe(world: World, task: Work) -> Storm:
    """One task, with Misstep's diagnosis of its trace."""

    async def main() -> None:
        await completes(task)
        await asyncio.sleep(600)  # Whatever it left running.

    world.api_calls = world.model_calls = 0
    with capture(redact=False, clock=lambda: int((1 + world.clock.seconds) * 1e9)) as captured:
        world.run(main())
    return Storm(world.api_calls, world.model_calls, diagnose(captured.trace).findings)


def storm(topology: str, protection: str, seed: int, earlier_tasks: int = 0) -> Storm:
    """One task against an API that is down, after `earlier_tasks` have failed on it together."""

    async def earlier() -> None:
        await asyncio.gather(*(completes(task) for _ in range(earlier_tasks)))

    with simulated_world(seed) as world:
        task = TOPOLOGIES[topology](world, PROTECTIONS[protection])
        world.run(earlier())
        return observe(world, task)


def timeout(protection: str, seed: int) -> Storm:
    """A caller gives up after 5 s on a helper that would take 20 s. Neither library can stop it."""
    with simulated_world(seed, model_seconds=1) as world:

        @misstep.agent
        async def helper() -> None:
            for _ in range(20):
                await world.model()

        async def caller() -> str:
            _, late = await asyncio.wait([asyncio.create_task(helper())], timeout=5)
            if late:
                raise TimeoutError("The helper did not answer.")
            return "done"

        return observe(
            world, misstep.agent(guards.deadline(4.9)(caller) if protection.startswith("guarded") else caller)
        )


def traffic(
    topology: str, protection: str, seed: int, seconds: float, rate: float, **conditions: Any
) -> Traffic:
    """Tasks arrive at random for `seconds`. Tokens beyond what the completed ones needed are waste."""
    chance = Random(seed)
    arrivals = [chance.uniform(0, seconds) for _ in range(round(seconds * rate))]

    async def main() -> int:
        return sum(await asyncio.gather(*(completes(task, after) for after in arrivals)))

    with simulated_world(seed, **conditions) as world:
        task = TOPOLOGIES[topology](world, PROTECTIONS[protection])
        completed = world.run(main())
    needed = completed * (3 if topology == "recursive" else 1)
    return Traffic(len(arrivals), completed, (world.model_calls - needed) * parameters.CONTEXT_TOKENS)


def outage(topology: str, protection: str, seed: int, rate: float = RATE, **conditions: Any) -> Traffic:
    return traffic(
        topology,
        protection,
        seed,
        OUTAGE_SECONDS,
        rate,
        is_down=lambda now: now < OUTAGE_SECONDS,
        **conditions,
    )


def brief_faults(topology: str, protection: str, seed: int, fault: str, seconds: float = 300) -> Traffic:
    return traffic(topology, protection, seed, seconds, RATE, is_down=BRIEF_FAULTS[fault](Random(seed + 1)))


def _row(label: str, cells: Any) -> None:
    print(f"{label:<34}" + "".join(f"{cell:>22}" for cell in cells))


def _diagnosis(findings: list[Finding]) -> str:
    notable = [f for f in findings if f.multiplier or f.kind == "zombie"]
    return (
        ", ".join(f"{f.kind.split('_')[0]} {f'{f.multiplier:g}x' if f.multiplier else ''}" for f in notable)
        or "-"
    )


def print_storms(seed: int) -> None:
    print()
    _row("One task, API down", PROTECTIONS)
    cases = [(topology, topology, 0) for topology in TOPOLOGIES]
    for label, topology, earlier in [*cases, ("vertical, breaker open", "vertical", parameters.FAILURES)]:
        storms = [storm(topology, protection, seed, earlier) for protection in PROTECTIONS]
        _row(label, (f"{each.api_calls} API, {each.model_calls} model" for each in storms))
        _row("  diagnosed", (_diagnosis(each.findings) for each in storms))
    storms = [timeout(protection, seed) for protection in PROTECTIONS]
    _row("caller times out", (f"{each.model_calls} model" for each in storms))
    _row("  diagnosed", (_diagnosis(each.findings) for each in storms))


def print_outages(seed: int) -> None:
    print(f"\nA {OUTAGE_SECONDS} s outage: wasted tokens, their ratio to guarded, and tasks completed")
    for topology in TOPOLOGIES:
        for model_seconds, rate in ((0.15, RATE), (0.15, RATE / 4), (1.0, RATE)):
            runs = [outage(topology, each, seed, rate, model_seconds=model_seconds) for each in PROTECTIONS]
            least = runs[list(PROTECTIONS).index("guarded")].wasted_tokens
            cells = (
                f"{run.wasted_tokens // 1000}k {run.wasted_tokens / least:.1f}x {run.completed}/{run.tasks}"
                for run in runs
            )
            _row(f"{topology}, model {model_seconds:g} s, {rate:g}/s", cells)


def print_brief_faults(seed: int) -> None:
    print(f"\nBrief faults for 300 s at {RATE:g} tasks/s: tasks completed, and wasted tokens")
    for topology in TOPOLOGIES:
        for fault in BRIEF_FAULTS:
            runs = [brief_faults(topology, protection, seed, fault) for protection in PROTECTIONS]
            _row(
                f"{topology}, {fault}", (f"{r.completed}/{r.tasks} {r.wasted_tokens // 1000}k" for r in runs)
            )


def print_other_seeds(seeds: range) -> None:
    print("\nOther seeds: the horizontal outage's saving, and tasks failed when down 3 s a minute")
    for seed in seeds:
        wasted, failed = {}, {}
        for protection in ("unguarded", "guarded"):
            wasted[protection] = outage("horizontal", protection, seed).wasted_tokens
            runs = [brief_faults(topology, protection, seed, "down 3 s a minute") for topology in TOPOLOGIES]
            failed[protection] = sum(run.tasks - run.completed for run in runs)
        saving = f"{wasted['unguarded'] / wasted['guarded']:.0f}x"
        _row(f"seed {seed}", [saving, *(f"{count} {protection}" for protection, count in failed.items())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    print(
        f"seed {seed}; {parameters.CONTEXT_TOKENS} tokens a model call; "
        f"{parameters.API_SECONDS} s an API call; "
        f"first pause {parameters.WAIT} s ({parameters.PATIENT_WAIT} s patient, none unguarded); "
        f"a breaker, outside its layer's retry, opens at "
        f"{parameters.FAILURES} failures; pybreaker resets after {parameters.RESET} s, guards by default"
    )
    print_storms(seed)
    print_outages(seed)
    print_brief_faults(seed)
    print_other_seeds(range(seed + 1, seed + 6))


if __name__ == "__main__":
    main()
