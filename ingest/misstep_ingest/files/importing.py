"""Sends what files hold through the pipeline."""

from collections.abc import Iterable

from msgspec import Struct

from misstep.model import Fragment
from misstep_ingest.files.reading import Problem, Skipped
from misstep_ingest.pipeline import Pipeline

_BATCH_STEPS = 2000


class Imported(Struct):
    """What an import did."""

    # In input order.
    trace_ids: dict[str, None] = {}
    steps: int = 0
    problems: list[Problem] = []
    skipped: list[str] = []


def import_items(items: Iterable[Fragment | Problem | Skipped], pipeline: Pipeline) -> Imported:
    """Takes the stream of `read_paths`. Holds one batch in memory at a time."""
    imported = Imported()
    batch: list[Fragment] = []
    waiting = 0
    for item in items:
        if isinstance(item, Problem):
            imported.problems.append(item)
        elif isinstance(item, Skipped):
            imported.skipped.append(item.file)
        else:
            imported.trace_ids[item.trace_id] = None
            batch.append(item)
            waiting += len(item.steps) or 1
        if waiting >= _BATCH_STEPS:
            _write(batch, pipeline, imported)
            batch, waiting = [], 0
    _write(batch, pipeline, imported)
    return imported


def _write(batch: list[Fragment], pipeline: Pipeline, imported: Imported) -> None:
    receipt = pipeline.accept(batch)
    imported.steps += receipt.accepted
    imported.problems += [Problem("", "", cause) for cause in receipt.rejected]
