"""Misstep's own JSON: a batch, a fragment, a trace, a bare step, or the API's reply for one trace."""

from collections.abc import Iterator
from typing import Any

from misstep import wire
from misstep.assembly import split_by_trace
from misstep.model import Fragment, Step, TraceInfo, Update
from misstep_ingest.batches import read_batch


def is_native(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    if "trace_id" in record and ("step_id" in record or "updates" in record):
        return True
    steps = record.get("steps")
    has_steps = isinstance(steps, list) and any(
        isinstance(step, dict) and "step_id" in step for step in steps
    )
    return has_steps or ("schema_version" in record and (steps is not None or "updates" in record))


def read_native(record: dict[str, Any]) -> Iterator[Fragment | str]:
    """Fragments, and the causes of any parts left out. Raises `ValueError` if nothing can be read."""
    if "step_id" in record:
        step = wire.decode(record, Step)
        yield Fragment(step.trace_id, [step])
    elif "trace_id" in record:
        fragment, rejected = wire.decode_fragment(record)
        if record.get("info"):
            _take_apart(fragment, wire.decode(record["info"], TraceInfo))
        yield from split_by_trace(fragment.steps, fragment.updates)
        yield from (f"{part.position}: {part.cause}" for part in rejected)
    else:
        batch, rejections = read_batch(record)
        yield from split_by_trace(batch.steps, batch.updates)
        yield from (rejection.cause for rejection in rejections)


def _take_apart(assembled: Fragment, info: TraceInfo) -> None:
    """Leaves out what reading a trace adds to it, since that will be worked out again."""
    assembled.steps = [step for step in assembled.steps if step.kind != "tool" or "implied" not in step.marks]
    for step in assembled.steps:
        step.marks = [mark for mark in step.marks if mark != "orphan"]
    assembled.updates.append(Update(assembled.trace_id, 0, info))
