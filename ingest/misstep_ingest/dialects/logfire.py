"""Logfire's spans for the OpenAI Agents SDK, named by a template and with their facts in plain keys."""

from misstep.model import Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.values import as_name, as_text

_KINDS = {
    "Agent run: {name!r}": "agent",
    "Function: {name}": "tool",
    "Handoff: {from_agent} → {to_agent}": "handoff",
}
_CONTENT = {"input": ("input", "raw_input"), "output": ("output", "response")}


def _refine(step: Step, fields: Fields) -> None:
    attributes = step.attributes
    if step.name in _KINDS:
        if step.kind in ("agent", "tool"):
            fields.setdefault(step.kind, as_name(attributes.get("name")))
        step.name = as_name(attributes.get("name")) or as_text(attributes.get("logfire.msg")) or step.name
    if step.kind in ("tool", "llm"):
        for side, keys in _CONTENT.items():
            for key in keys:
                if key in attributes and side not in fields:
                    fields[side] = attributes.pop(key)
    if step.error and not step.error.message:
        step.error.message = as_text(attributes.pop("error", None))


DIALECT = Dialect(
    names=_KINDS, spent=("logfire.json_schema",), markers=("logfire.msg_template",), refine=_refine
)
