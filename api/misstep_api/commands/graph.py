"""`misstep cypher`."""

from typing import Any

import click
import msgspec

from misstep_api.filters import Filters
from misstep_api.options import json_option
from misstep_api.output import note, print_json, print_table
from misstep_api.wiring import open_services


@click.command()
@click.argument("query")
@click.option("--param", "-p", "pairs", multiple=True, metavar="NAME=TEXT", help="A parameter that is text.")
@click.option(
    "--params", "encoded", default="{}", metavar="JSON", help="Parameters of any type, as an object."
)
@click.option("--project", help="Embedded only: load just this project's traces.")
@click.option("--since", help="Embedded only: an ISO 8601 time, or an age such as 24h.")
@click.option("--until", help="Embedded only.")
@json_option
def cypher(query: str, pairs: tuple[str, ...], encoded: str, as_json: bool, **scope: Any) -> None:
    """Run a read-only Cypher QUERY over the step graph."""
    try:
        parameters = msgspec.json.decode(encoded, type=dict) | dict(pair.split("=", 1) for pair in pairs)
    except ValueError:
        raise click.UsageError("--param takes NAME=TEXT, and --params a JSON object") from None
    with open_services() as services:
        reply = services.graph.query(query, parameters, Filters(**scope).resolve(services))
    if as_json:
        print_json(reply)
        return
    cells = (
        [cell if isinstance(cell, str) else msgspec.json.encode(cell).decode() for cell in row]
        for row in reply.rows
    )
    print_table(reply.columns, cells, "No rows.")
    note(reply.scope + (f" Only the first {len(reply.rows):,} rows are shown." if reply.truncated else ""))


COMMANDS = [cypher]
