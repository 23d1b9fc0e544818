"""Reads the SDK's batches."""

from typing import Any

from misstep import wire
from misstep.model import SCHEMA_VERSION, Batch
from misstep_ingest.rejection import Rejection
from misstep_ingest.values import as_name, dig


def read_batch(data: bytes | dict[str, Any]) -> tuple[Batch, list[Rejection]]:
    """The part that can be read, and the rest. Raises `ValueError` if that is nothing at all."""
    batch, rejected = wire.decode_batch(data)
    rejections = [
        Rejection(
            f"{part.position}: {part.cause}",
            [as_name(dig(part.item, "trace_id")) or ""],
            {part.position.partition("[")[0]: [part.item]},
        )
        for part in rejected
    ]
    if batch.schema_version > SCHEMA_VERSION:
        cause = (
            f"schema version {batch.schema_version} is newer than this Misstep's {SCHEMA_VERSION}; upgrade it"
        )
        trace_ids = {step.trace_id for step in batch.steps} | {update.trace_id for update in batch.updates}
        return Batch(), [Rejection(cause, sorted(trace_ids), batch), *rejections]
    if batch.extra and not (batch.steps or batch.updates or batch.sender or rejected):
        raise ValueError("not a batch: it has no `steps` or `updates`; send OTLP to /v1/traces")
    return batch, rejections
