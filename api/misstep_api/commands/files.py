"""`misstep import` and `misstep diagnose`."""

import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from misstep_api.options import json_option
from misstep_api.output import note, print_json, printable, progress
from misstep_api.settings import from_environment
from misstep_api.wiring import Services, ephemeral_services, open_services

if TYPE_CHECKING:
    from misstep.model import Fragment
    from misstep_ingest.files import Problem, Skipped
    from misstep_ingest.files.importing import Imported

_PROBLEMS_SHOWN = 20


def _reading_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)),
        click.option(
            "--outcome-field", metavar="NAME", help="A field of each record that is truthy on success."
        ),
        click.option("--failed", is_flag=True, help="Every run failed."),
        click.option("--project", help="File the runs under this project."),
        json_option,
    )
    return functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)


@click.command("import")
@_reading_options
def import_files(as_json: bool, **reading: Any) -> None:
    """Store the traces in files or folders.

    Reads Misstep JSON, OTLP, Langfuse exports and chat logs, gzipped or not. Importing twice changes
    nothing. Exits with 1 if anything could not be read; the rest is still stored.
    """
    from misstep_ingest.files.importing import import_items

    with open_services() as services:
        imported = import_items(_read(**reading), services.pipeline)
    _require_traces(imported)
    counts = {"traces": len(imported.trace_ids), "steps": imported.steps}
    if as_json:
        print_json({**counts, "problems": imported.problems, "skipped": imported.skipped})
    else:
        click.echo("Imported {traces} traces ({steps} steps). Next: misstep analyze".format(**counts))
    _finish(imported)


@click.command()
@_reading_options
def diagnose(as_json: bool, **reading: Any) -> None:
    """Report on the traces in files or folders, storing nothing.

    Takes the same inputs as `misstep import`.
    """
    from misstep.model import Fragment
    from misstep_ingest.files.importing import import_items

    items, again = itertools.tee(_read(**reading))
    opening = next((item for item in again if isinstance(item, Fragment)), None)
    del again  # Or it would keep every item.
    # A key from the input is secret from the report's readers, yet gives the same report each time.
    key = hashlib.sha256(ascii(opening and opening.steps).encode()).hexdigest()
    with ephemeral_services({"MISSTEP_REDACTION_KEY": key, **os.environ}) as services:
        imported = import_items(items, services.pipeline)
        _require_traces(imported)
        _report(services, imported, as_json)
    _finish(imported)


def _report(services: Services, imported: Imported, as_json: bool) -> None:
    from misstep_analysis.jobs import analyze
    from misstep_api.pattern_tables import print_report
    from misstep_api.traces import with_patterns
    from misstep_storage.contract import TraceFilter

    with progress("Diagnosing", len(imported.trace_ids)) as advance:
        analyze(services.store, services.embedder, advance)
    patterns = services.patterns.ranked()
    if not as_json:
        print_report(patterns)
        return
    summaries = {summary.trace_id: summary for summary in services.store.summaries(TraceFilter())}
    traces = with_patterns(services, [summaries[key] for key in imported.trace_ids if key in summaries])
    print_json(
        {"traces": traces, "patterns": patterns.items, "note": patterns.note, "problems": imported.problems}
    )


def _read(paths: tuple[Path, ...], **options: Any) -> Iterator[Fragment | Problem | Skipped]:
    from misstep_ingest.files import ReadOptions, list_files, read_paths
    from misstep_ingest.settings import IngestSettings

    if options["failed"] and options["outcome_field"]:
        raise click.UsageError("give --failed or --outcome-field, not both")
    with progress("Reading", sum(file.stat().st_size for file in list_files(paths))) as advance:
        yield from read_paths(paths, ReadOptions(**options, limits=from_environment(IngestSettings)), advance)


def _require_traces(imported: Imported) -> None:
    if not imported.trace_ids:
        _finish(imported)
        raise click.ClickException("no traces were found")


def _finish(imported: Imported) -> None:
    if skipped := imported.skipped:
        note(f"Passed over what holds no traces: {', '.join(skipped[:3])}{', ...' * (len(skipped) > 3)}")
    if problems := imported.problems:
        lines = [str(problem) for problem in problems[:_PROBLEMS_SHOWN]]
        if len(problems) > _PROBLEMS_SHOWN:
            lines.append(f"and {len(problems) - _PROBLEMS_SHOWN} more, which --json lists")
        raise click.ClickException(printable("\n".join(lines)))


COMMANDS = [diagnose, import_files]
