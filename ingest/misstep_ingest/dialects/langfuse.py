"""Langfuse's SDK attributes."""

from typing import Any

from misstep.model import Error, Step, Usage
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.usage import make_usage, read_usage
from misstep_ingest.values import as_count, as_text, dig, first, structured

_OBSERVATION = "langfuse.observation."
_AS_ROOT = "langfuse.internal.as_root"
_CACHE_READ = (
    "input_cache_read",
    "input_cached_tokens",
    "cache_read_input_tokens",
    "prompt_details.cache_read",
)
_CACHE_WRITE = ("input_cache_creation", "cache_creation_input_tokens", "prompt_details.cache_write")


def _refine(step: Step, fields: Fields) -> None:
    if fields.get("level") == "ERROR" and step.error is None:
        step.status, step.error = "error", Error(message=as_text(fields.get("status_message")))
    if fields.get("level") == "WARNING":
        step.attributes[f"{_OBSERVATION}level"] = "WARNING"
    if step.attributes.get(_AS_ROOT) is True:
        step.parent_step_id = None  # The SDK makes a parent up when it is given a trace id.
    if step.kind == "step" and "output" in fields:
        # Before Langfuse had a type for tools, only the result showed one.
        fields["output"] = output = structured(fields["output"])
        if dig(output, "tool_call_id") and dig(output, "name") == step.name:
            step.kind = "tool"
    if isinstance(details := structured(fields.get("usage_details")), dict) and details:
        step.usage = _usage(details) if "input" in details or "output" in details else read_usage(details)
    if cost := dig(structured(fields.get("cost_details")), "total"):
        fields.setdefault("cost", cost)


def _usage(details: dict[str, Any]) -> Usage | None:
    """Langfuse splits each side into parts, so `input` is what is left beside cached tokens and the like."""
    counts = {key: as_count(value) for key, value in details.items()}
    sent, received = counts.get("input", 0), counts.get("output", 0)
    if sent + received != counts.get("total"):
        sent = sum(count for key, count in counts.items() if "input" in key or "prompt_details" in key)
        received = sum(count for key, count in counts.items() if "output" in key)
    return make_usage(sent, received, first(counts, *_CACHE_READ), first(counts, *_CACHE_WRITE))


DIALECT = Dialect(
    kind_keys=(f"{_OBSERVATION}type",),
    kinds={"generation": "llm", "event": "step"},
    fields={
        "input": (f"{_OBSERVATION}input",),
        "output": (f"{_OBSERVATION}output",),
        "model": (f"{_OBSERVATION}model.name",),
        "usage_details": (f"{_OBSERVATION}usage_details",),
        "cost_details": (f"{_OBSERVATION}cost_details",),
        "level": (f"{_OBSERVATION}level",),
        "status_message": (f"{_OBSERVATION}status_message",),
        "user_id": ("langfuse.user.id",),
        "session_id": ("langfuse.session.id",),
        "release": ("langfuse.release",),
        "prompt_version": (f"{_OBSERVATION}prompt.version",),
    },
    markers=(f"{_OBSERVATION}type", f"{_OBSERVATION}level", f"{_OBSERVATION}usage_details"),
    refine=_refine,
)
