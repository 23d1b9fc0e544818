"""Commands for reports, alerts and coding assistants."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from misstep_api.filters import Scope
from misstep_api.options import json_option, limit_option, scope_options
from misstep_api.output import format_time, print_json, print_table
from misstep_api.wiring import open_services

if TYPE_CHECKING:
    from misstep_analysis.reports import Format

_BY_SUFFIX: dict[str, Format] = {".html": "html", ".htm": "html", ".json": "json"}


@click.command()
@click.argument("day", required=False)
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A .html, .md or .json file."
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["html", "markdown", "json"]),
    help="[default: by the file's name]",
)
@scope_options
@json_option
def report(day: str | None, output: Path | None, format_: Format | None, as_json: bool, **scope: Any) -> None:
    """Write a report as HTML, Markdown or JSON.

    With a DAY such as 2027-01-31, the scheduled report of that day.
    """
    from misstep_analysis.reports import ReportArchive, build_report, render

    if day and any(scope.values()):
        raise click.UsageError("a scheduled report takes no filters")
    with open_services() as services:
        if day:
            made = ReportArchive(services.store).get(day)
        else:
            made = build_report(
                services.store, services.embedder, Scope(**scope).resolve(services), time.time_ns()
            )
    named = _BY_SUFFIX.get(output.suffix.lower()) if output else None
    content = render(made, "json" if as_json else format_ or named or "markdown")
    if output:
        output.write_bytes(content)
    else:
        click.echo(content)


@click.command()
@limit_option(50)
@json_option
def alerts(limit: int, as_json: bool) -> None:
    """List the latest alerts, and whether they were sent."""
    from misstep_analysis.alerts import list_alerts

    with open_services() as services:
        page = list_alerts(services.store, limit)
    if as_json:
        return print_json(page)
    rows = (
        [
            format_time(alert.at_ns),
            alert.title,
            "\n".join(f"{name}: {one.state} {one.problem or ''}" for name, one in alert.deliveries.items()),
        ]
        for alert in page.items
    )
    return print_table(["Time (UTC)", "Alert", "Delivery"], rows, "No alert has been raised.")


@click.command()
def mcp() -> None:
    """Serve patterns and their evidence to a coding assistant, read-only."""
    from misstep_api.assistant import assistant_server

    with open_services() as services:
        assistant_server(services).run("stdio")


COMMANDS = [report, alerts, mcp]
