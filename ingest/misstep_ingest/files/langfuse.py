"""Langfuse exports: a trace with its observations, or a table of observations."""

from typing import Any

from misstep.model import Step
from misstep_ingest.dialects.mapping import to_steps
from misstep_ingest.otlp.span import Span
from misstep_ingest.times import to_ns
from misstep_ingest.values import as_name, as_text, dig, structured

_OBSERVATION_FIELDS = {
    "type": "type",
    "input": "input",
    "output": "output",
    "model": "model.name",
    "providedModelName": "model.name",
    "usageDetails": "usage_details",
    "costDetails": "cost_details",
    "level": "level",
    "statusMessage": "status_message",
    "promptVersion": "prompt.version",
}
_TRACE_FIELDS = {"userId": "user.id", "sessionId": "session.id", "release": "release"}
_METADATA_PARTS = ("attributes", "resourceAttributes", "scope")


def is_langfuse(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    trace = record.get("trace") or record
    if isinstance(record.get("observations", dig(trace, "observations")), list):
        return bool(dig(trace, "id")) and ("trace" in record or "timestamp" in record)
    return {"id", "traceId", "type", "startTime"} <= record.keys()


def read_langfuse(record: dict[str, Any]) -> list[Step]:
    """Raises `ValueError` for an observation that has no id or an unreadable time."""
    if "traceId" in record:
        return to_steps([_span(record, {**record, "id": record["traceId"]})])
    trace = record.get("trace") or record
    observations = record.get("observations") or trace.get("observations") or []
    if not all(isinstance(observation, dict) and observation.get("id") for observation in observations):
        raise ValueError("an observation is not an object with an id; export the trace with its observations")
    spans = [_span(observation, trace) for observation in observations or [_as_observation(trace)]]
    known = {span.span_id for span in spans}
    roots = [span for span in spans if span.parent_id not in known]
    if len(roots) == 1:
        if len(spans) > 1:
            roots[0].parent_id = None  # Its parent is in a service that does not report to Langfuse.
        # The trace's own input and output are the root's, where it has none.
        for side in ("input", "output"):
            if trace.get(side) is not None:
                roots[0].attributes.setdefault(f"langfuse.observation.{side}", trace[side])
    return to_steps(spans)


def _as_observation(trace: dict[str, Any]) -> dict[str, Any]:
    return {"id": trace["id"], "name": trace.get("name"), "startTime": trace.get("timestamp")}


def _span(observation: dict[str, Any], trace: dict[str, Any]) -> Span:
    metadata = _as_object(observation.get("metadata"))
    # Where the observation came by OTLP, its first attributes tell more than Langfuse's reading of them.
    attributes = dict(_as_object(metadata.get("attributes")))
    for key, value in metadata.items():
        if key not in _METADATA_PARTS:
            attributes[f"langfuse.observation.metadata.{key}"] = value
    for key, name in _OBSERVATION_FIELDS.items():
        if observation.get(key) not in (None, {}, ""):
            attributes[f"langfuse.observation.{name}"] = observation[key]
    if observation.get("usage") and not observation.get("usageDetails"):
        attributes["langfuse.observation.usage_details"] = {
            side: dig(observation["usage"], side) for side in ("input", "output")
        }
    attributes.update({name: trace[key] for key, name in _TRACE_FIELDS.items() if trace.get(key)})
    start_ns = to_ns(observation.get("startTime"))
    return Span(
        str(trace["id"]),
        str(observation["id"]),
        as_name(observation.get("parentObservationId")),
        as_text(observation.get("name")),
        start_ns,
        to_ns(observation.get("endTime")) or start_ns,
        attributes,
        _as_object(metadata.get("resourceAttributes")),
        as_text(_as_object(metadata.get("scope")).get("name")),
    )


def _as_object(value: Any) -> dict[str, Any]:
    value = structured(value)
    return value if isinstance(value, dict) else {}
