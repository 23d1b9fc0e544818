"""Commands that search by meaning, find similar failures, compare runs and ask the optional LLM."""

from typing import TYPE_CHECKING, Any

import click

from misstep_api.filters import Filters
from misstep_api.options import filter_options, json_option, limit_option
from misstep_api.output import note, print_json, print_table, printable
from misstep_api.wiring import open_services
from misstep_storage.contract import Page

if TYPE_CHECKING:
    from misstep_analysis.investigation.comparison import Side
    from misstep_analysis.investigation.search import Match


@click.command("semantic-search")
@click.argument("query")
@filter_options
@limit_option(10)
@json_option
def semantic_search(query: str, limit: int, as_json: bool, **filters: Any) -> None:
    """Find tasks, reasoning and conclusions by meaning."""
    from misstep_api import investigations

    with open_services() as services:
        page = investigations.search_meaning(services, query, Filters(**filters), limit)
    (print_json if as_json else _print_matches)(page)


@click.command()
@click.argument("trace_id")
@limit_option(10)
@json_option
def similar(trace_id: str, limit: int, as_json: bool) -> None:
    """List failures like this one."""
    from misstep_api import investigations

    with open_services() as services:
        page = investigations.similar_failures(services, trace_id, limit)
    (print_json if as_json else _print_matches)(page)


@click.command()
@click.argument("trace_id")
@click.argument("other_id", required=False)
@json_option
def compare(trace_id: str, other_id: str | None, as_json: bool) -> None:
    """Align a run with the nearest successful one, or with OTHER_ID."""
    from misstep_api import investigations

    with open_services() as services:
        result = investigations.compare(services, trace_id, other_id)
    if as_json:
        print_json(result)
        return
    rows = [
        (
            f"{'> ' if place == result.first_divergence else ''}{place + 1}",
            _brief(row.failed),
            _brief(row.other),
            row.difference,
        )
        for place, row in enumerate(result.rows)
    ]
    print_table(["Row", result.trace_id, result.other_trace_id, "Difference"], rows)
    click.echo(printable(result.note))


@click.command()
@json_option
def review(as_json: bool) -> None:
    """Ask the configured LLM about the leading patterns."""
    from misstep_api import investigations

    with open_services() as services:
        report = investigations.review(services)
    if as_json:
        print_json(report)
    else:
        click.echo(printable(f"Reviewed {report.reviewed} patterns. {report.note or ''}".strip()))


def _brief(side: Side | None) -> str:
    return f"{side.name}: {(side.output or side.input)[:80]}" if side else ""


def _print_matches(page: Page[Match]) -> None:
    rows = [(f"{one.score:.2f}", one.trace_id, one.step_id or "task", one.text) for one in page.items]
    print_table(["Score", "Trace", "Step", "Text"], rows)
    note(page.note or "")


COMMANDS = [semantic_search, similar, compare, review]
