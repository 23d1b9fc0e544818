"""Commands that prove a fix: regression cases, replay and release comparison."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from misstep_api.filters import Filters
from misstep_api.options import filter_options, json_option
from misstep_api.output import note, print_json, print_table, printable, progress
from misstep_api.wiring import open_services
from misstep_storage.contract import BadRequest

if TYPE_CHECKING:
    from misstep_analysis.cases import Agent
    from misstep_analysis.replay import Resilience
    from misstep_analysis.replay.faults import Kind

_FAULTS = ("timeout", "rate_limit", "unreachable", "server_error", "truncation", "empty")


@click.command()
@click.argument("pattern_ids", nargs=-1, required=True)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="tests/cases",
    show_default=True,
)
@click.option("--limit", type=click.IntRange(1, 100), default=5, show_default=True, help="Cases per pattern.")
@json_option
def cases(pattern_ids: tuple[str, ...], folder: Path, limit: int, as_json: bool) -> None:
    """Export a pattern's failures as regression cases for pytest."""
    from misstep_analysis.cases import save_cases
    from misstep_analysis.cases.export import export_cases

    with open_services() as services:
        pages = [export_cases(services.store, pattern_id, limit) for pattern_id in pattern_ids]
    made = [case for page in pages for case in page.items]
    if not made:
        raise BadRequest(pages[0].note)
    written = [str(path) for path in save_cases(made, folder)]
    if as_json:
        return print_json({"written": written, "kept": len(made) - len(written)})
    for path in written:
        click.echo(printable(path))
    kept = (
        f" {len(made) - len(written)} that were already there are unchanged."
        if len(made) > len(written)
        else ""
    )
    return note(f"Wrote {len(written)} cases.{kept} pytest runs them against your fixture `misstep_agent`.")


@click.command()
@click.argument("function", metavar="MODULE:FUNCTION")
@click.option(
    "--runs", type=click.IntRange(1, 10_000), default=200, show_default=True, help="The latest runs."
)
@click.option(
    "--speed", type=click.FloatRange(0, 1e9), default=0, help="Times the recorded pace.  [default: no waits]"
)
@click.option("--concurrency", type=click.IntRange(1, 1000), default=4, show_default=True)
@click.option(
    "--fault-rate", type=click.FloatRange(0, 1), default=0.5, show_default=True, help="Of successful runs."
)
@click.option(
    "--fault", "kinds", type=click.Choice(_FAULTS), multiple=True, help="[default: those each tool has had]"
)
@click.option(
    "--burst", type=click.IntRange(1), default=1, show_default=True, help="Calls in a row that fail."
)
@click.option("--seed", type=int, default=0, show_default=True)
@filter_options
@json_option
def replay(
    function: str,
    runs: int,
    speed: float,
    concurrency: int,
    fault_rate: float,
    kinds: tuple[Kind, ...],
    burst: int,
    seed: int,
    as_json: bool,
    **filters: Any,
) -> None:
    """Play recorded traffic against your agent, with faults injected.

    FUNCTION is given each case and returns the answer. Decorated tools answer from the recording;
    models, and everything else, are called for real.
    """
    import contextlib
    import sys

    from misstep_analysis import replay as replaying

    plan = replaying.Plan(runs, speed, concurrency, fault_rate, kinds, burst, seed)
    # What the agent prints must not get into the result.
    with (
        contextlib.redirect_stdout(sys.stderr),
        open_services() as services,
        progress("Replaying", runs) as advance,
    ):
        where = Filters(**filters).resolve(services)
        result = replaying.replay(services.store, _import_agent(function), plan, where, advance)
    (print_json if as_json else _print_resilience)(result)


@click.command()
@click.argument("before", required=False)
@click.argument("after", required=False)
@click.option("--project", help="Only with this project.")
@json_option
def releases(before: str | None, after: str | None, project: str | None, as_json: bool) -> None:
    """Show which patterns went, came or grew between two releases.

    By default, between the two latest.
    """
    from misstep_analysis.releases import compare_releases

    with open_services() as services:
        result = compare_releases(services.store, before, after, project)
    if as_json:
        return print_json(result)
    both = (result.before, result.after)
    print_table(
        ["Release", "Runs", "Failed", "95% interval"],
        ([one.name, one.runs, f"{one.failure_rate:.1%}", f"{one.low:.1%} to {one.high:.1%}"] for one in both),
    )
    return print_table(
        ["Change", "Pattern", result.before.name, result.after.name, "Id"],
        (
            [one.change, one.title, f"{one.rate_before:.1%}", f"{one.rate_after:.1%}", one.pattern_id]
            for one in result.patterns
        ),
        "Neither has a failure.",
    )


def _import_agent(name: str) -> Agent:
    import pkgutil
    import sys

    sys.path.insert(0, "")
    try:
        agent: Agent = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise BadRequest(f"cannot import {name}: {error}") from None
    if not callable(agent):
        raise BadRequest(f"{name} is not a function; write MODULE:FUNCTION")
    return agent


def _print_resilience(result: Resilience) -> None:
    click.echo(
        f"{result.runs:,} runs in {result.seconds:g} s; P50 {result.p50_ms:g} ms, P95 {result.p95_ms:g} ms; "
        f"longest wait for a worker {result.longest_delay_seconds:g} s.\n"
        f"{result.survived:,} of the {result.injected:,} runs that met a fault survived it."
    )
    print_table(
        ["Tool", "Fault", "Runs", "Survived", "Failed\nopenly", "Failed\nsilently", "Calls"],
        (
            [
                one.tool,
                one.fault,
                one.runs,
                one.survived,
                one.failed_openly,
                one.failed_silently,
                f"{one.amplification:g}x",
            ]
            for one in result.trials
        ),
        "No fault was injected. --fault names one that production has not seen.",
    )
    broken = result.broken_trace_ids
    click.echo(
        f"With no fault, {result.mended:,} failures now succeed and {len(broken):,} successes now fail."
    )
    if result.first_break:
        click.echo(printable(f"For example {broken[0]}: {result.first_break}"))
    if result.left_recording:
        click.echo(
            f"{result.left_recording:,} runs called a tool with no recorded reply, and are not judged."
        )


COMMANDS = [cases, replay, releases]
