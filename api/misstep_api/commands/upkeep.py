"""Commands that look after a deployment."""

from pathlib import Path
from typing import Any

import click
import msgspec

from misstep_api.filters import Filters
from misstep_api.options import filter_options, json_option
from misstep_api.output import print_json, print_table, progress
from misstep_api.wiring import open_services
from misstep_storage.contract import PARTITIONS


@click.command()
@click.argument("name")
@click.option(
    "--partition",
    "partitions",
    type=click.IntRange(0, PARTITIONS - 1),
    multiple=True,
    help="For diagnosis and tiering. May be repeated.  [default: all]",
)
@json_option
def job(name: str, partitions: tuple[int, ...], as_json: bool) -> None:
    """Run a periodic job once, such as analysis or tiering."""
    from misstep_api.jobs import run_job

    with open_services() as services:
        result = run_job(services, name, partitions)
    _report(result, msgspec.json.format(msgspec.json.encode(result)).decode(), as_json)


@click.command()
@click.option("--trace", "trace_ids", multiple=True, metavar="ID", help="May be repeated.")
@click.option("--user", "user_id", metavar="ID", help="Every run of this user so far.")
@click.confirmation_option(
    prompt="Erasure cannot be undone, and the same traces are refused if sent again. Go on?"
)
@json_option
def erase(trace_ids: tuple[str, ...], user_id: str | None, as_json: bool) -> None:
    """Erase traces, or all of a user's, from every store."""
    from misstep_api import erasure

    with open_services() as services:
        count = erasure.erase(services, trace_ids, user_id)
    _report({"traces": count}, f"Erased {count:,} traces.", as_json)


@click.command()
@click.argument("trace_ids", nargs=-1)
@filter_options
@json_option
def restore(trace_ids: tuple[str, ...], as_json: bool, **filters: Any) -> None:
    """Bring cold traces back into lists, search and the graph, by id or by filter."""
    from misstep_storage.cold import tiering

    if bool(trace_ids) == any(filters.values()):
        raise click.UsageError("give either trace ids or a filter such as --since")
    with open_services() as services:
        store = services.store
        wanted = trace_ids or [
            summary.trace_id for summary in store.summaries(Filters(**filters).resolve(services))
        ]
        count = tiering.restore(store, wanted, services.announce_changed)
    _report({"traces": count}, f"Restored {count:,} traces.", as_json)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["diagnoses", "indices", "graph"]))
@json_option
def rebuild(parts: tuple[str, ...], as_json: bool) -> None:
    """Make derived data again from the stored traces: all of it, or the parts named."""
    from misstep_analysis.jobs import analyze
    from misstep_api.erasure import finish_erasures

    parts = parts or ("diagnoses", "indices", "graph")
    with open_services() as services:
        finish_erasures(services)
        if "diagnoses" in parts:
            services.store.mark_all_pending()
            with progress("Diagnosing", services.store.backlog()) as advance:
                analyze(services.store, services.embedder, advance)
        if "indices" in parts:
            with progress("Indexing"):
                services.store.reindex()
        # The graph shows outcomes, so it follows the diagnoses.
        if "graph" in parts or "diagnoses" in parts:
            with progress("Building the graph"):
                services.graph.rebuild()
    _report({"rebuilt": parts}, f"Rebuilt: {', '.join(parts)}.", as_json)


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check connections, lag and settings. Exits with 1 if any check fails."""
    from misstep_api.checks import run_checks

    with open_services() as services:
        checks = run_checks(services)
    if as_json:
        print_json({"items": checks})
    else:
        print_table(["Check", "", "Found"], [(c.name, "ok" if c.ok else "FAILS", c.detail) for c in checks])
    if not all(check.ok for check in checks):
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@json_option
def backup(folder: Path, as_json: bool) -> None:
    """Copy the embedded store and its cold files into a new FOLDER, even while the server runs."""
    with open_services() as services:
        services.back_up(folder)
    _report(
        {"folder": str(folder)}, f"Copied. To restore, set MISSTEP_DATA_DIR to a copy of {folder}.", as_json
    )


def _report(result: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        click.echo(text)


COMMANDS = [job, erase, restore, rebuild, doctor, backup]
