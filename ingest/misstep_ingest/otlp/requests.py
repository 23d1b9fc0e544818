"""An export request, in either encoding, as steps."""

from typing import Any

from misstep.model import Step
from misstep_ingest.dialects.mapping import to_steps
from misstep_ingest.otlp.json import decode_json
from misstep_ingest.otlp.protobuf import decode_protobuf
from misstep_ingest.otlp.span import check_ids
from misstep_ingest.rejection import Rejection


def read_request(request: bytes | Any) -> tuple[list[Step], list[Rejection]]:
    """From protobuf bytes or decoded JSON. Raises `ValueError` if none of it can be read."""
    spans, rejections = (decode_protobuf(request), []) if isinstance(request, bytes) else decode_json(request)
    steps = []
    for step in to_steps(spans):
        if cause := check_ids(step.trace_id, step.step_id):
            rejections.append(Rejection(cause, [step.trace_id], {"steps": [step]}))
        else:
            steps.append(step)
    return steps, rejections
