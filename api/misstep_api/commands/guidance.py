"""Commands that show tool health, route advice and knowledge gaps."""

from typing import Any

import click

from misstep_api.filters import Scope
from misstep_api.options import json_option, scope_options
from misstep_api.output import note, print_json, print_table, printable
from misstep_api.wiring import open_services


@click.command()
@scope_options
@json_option
def tools(as_json: bool, **scope: Any) -> None:
    """Show which tools are healthy, degraded or down."""
    from misstep_analysis.tool_health import list_tools

    with open_services() as services:
        page = list_tools(services.store, where=Scope(**scope).resolve(services))
    if as_json:
        return print_json(page)
    rows = ([one.name, one.state, one.calls, one.errors, one.recent.p95_ms, one.reason] for one in page.items)
    return print_table(["Tool", "State", "Calls", "Errors", "Recent P95 ms", "Why"], rows, page.note or "")


@click.command()
@scope_options
@json_option
def routes(as_json: bool, **scope: Any) -> None:
    """Show which branches and paths succeed, and what to prefer."""
    from misstep_analysis.routes import list_routes

    with open_services() as services:
        page = list_routes(services.store, where=Scope(**scope).resolve(services))
    if as_json:
        return print_json(page)
    for fork in page.items:
        rows = (
            [one.name, one.runs, f"{one.success_rate:.0%}", f"{one.low:.0%} to {one.high:.0%}"]
            for one in fork.branches
        )
        print_table([f"{fork.kind.capitalize()}: {fork.name}", "Runs", "Succeed", "95% interval"], rows)
        for advice in fork.advice:
            click.echo(printable(f"  {advice.text}"))
    return note(page.note or "")


@click.command()
@click.argument("gap_id", required=False)
@scope_options
@json_option
def gaps(gap_id: str | None, as_json: bool, **scope: Any) -> None:
    """List unanswered questions by topic, or print one as a ticket."""
    from misstep_analysis.gaps import get_gap, list_gaps, ticket

    with open_services() as services:
        where = Scope(**scope).resolve(services)
        if gap_id:
            gap = get_gap(services.store, services.embedder, gap_id, where)
            return print_json(gap) if as_json else click.echo(ticket(gap), nl=False)
        page = list_gaps(services.store, services.embedder, where=where)
    if as_json:
        return print_json(page)
    rows = ([one.title, one.count, one.users, len(one.questions), one.id] for one in page.items)
    print_table(["Typical question", "Runs", "Users", "Wordings", "Id"], rows)
    return note(page.note or "")


COMMANDS = [tools, routes, gaps]
