"""Commands that run the analysis, show patterns and act on them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from misstep_api.filters import Filters
from misstep_api.options import cursor_option, filter_options, json_option, limit_option
from misstep_api.output import print_json, progress
from misstep_api.wiring import open_services

if TYPE_CHECKING:
    from misstep_analysis.patterns import Pattern, PatternBook, Status

_STATUSES = ("new", "ongoing", "escalating", "resolved", "regressed", "ignored")

pattern_argument = click.argument("pattern_id")


@click.command()
@json_option
def analyze(as_json: bool) -> None:
    """Diagnose and group everything stored, now."""
    from misstep_analysis import jobs
    from misstep_api.pattern_tables import print_report

    with open_services() as services:
        services.settle()
        with progress("Analysing", services.store.backlog()) as advance:
            report = jobs.analyze(services.store, services.embedder, advance)
        if as_json:
            print_json(report)
        else:
            print_report(services.patterns.ranked(limit=20))


@click.command("patterns")
@filter_options
@click.option("--status", type=click.Choice(_STATUSES), help="Only with this status.")
@limit_option(100)
@cursor_option
@json_option
def list_patterns(
    status: Status | None, limit: int, cursor: str | None, as_json: bool, **filters: Any
) -> None:
    """List failure patterns, greatest impact first."""
    from misstep_api.pattern_tables import print_report

    with open_services() as services:
        page = services.patterns.ranked(
            limit, cursor, where=Filters(**filters).resolve(services), status=status
        )
    (print_json if as_json else print_report)(page)


@click.command("pattern")
@pattern_argument
@json_option
def show_pattern(pattern_id: str, as_json: bool) -> None:
    """Show one pattern: its causes, impact, advice and variants."""
    _show(lambda book: book.get(pattern_id), as_json)


@click.command()
@pattern_argument
@click.option("--release", help="The first release with the fix. Without it, the fix is live now.")
@json_option
def resolve(pattern_id: str, release: str | None, as_json: bool) -> None:
    """Mark a pattern fixed. It reopens if it comes back."""
    _show(lambda book: book.resolve(pattern_id, release), as_json)


@click.command()
@pattern_argument
@json_option
def ignore(pattern_id: str, as_json: bool) -> None:
    """Stop calling attention to a pattern."""
    _show(lambda book: book.ignore(pattern_id), as_json)


@click.command()
@pattern_argument
@json_option
def reopen(pattern_id: str, as_json: bool) -> None:
    """Undo resolve or ignore."""
    _show(lambda book: book.reopen(pattern_id), as_json)


@click.command()
@pattern_argument
@click.argument("others", nargs=-1, required=True)
@json_option
def merge(pattern_id: str, others: tuple[str, ...], as_json: bool) -> None:
    """Move other patterns into the first."""
    _show(lambda book: book.merge(pattern_id, others), as_json)


@click.command()
@pattern_argument
@click.argument("variants", nargs=-1, required=True)
@json_option
def split(pattern_id: str, variants: tuple[str, ...], as_json: bool) -> None:
    """Move variants of a pattern into a new one. `misstep pattern` lists them."""
    _show(lambda book: book.split(pattern_id, variants), as_json)


def _show(action: Callable[[PatternBook], Pattern], as_json: bool) -> None:
    from misstep_api.pattern_tables import print_pattern

    with open_services() as services:
        pattern = action(services.patterns)
    (print_json if as_json else print_pattern)(pattern)


COMMANDS = [analyze, list_patterns, show_pattern, resolve, ignore, reopen, merge, split]
