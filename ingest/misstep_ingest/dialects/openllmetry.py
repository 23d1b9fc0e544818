"""OpenLLMetry: what Traceloop's instrumentations add to the GenAI conventions."""

from misstep.model import Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.values import structured

_PROPERTY = "traceloop.association.properties."


def _refine(step: Step, fields: Fields) -> None:
    if step.kind in ("tool", "agent") and "entity" in fields:
        fields.setdefault(step.kind, fields["entity"])
    for side, keys in (("input", ("inputs", "input_str")), ("output", ("outputs", "output"))):
        if side in fields:
            fields[side] = value = structured(fields[side])
            # LangChain's callback arguments surround the value with tags, ids and step numbers.
            if isinstance(value, dict) and "kwargs" in value:
                fields[side] = next((value[key] for key in keys if value.get(key) is not None), value)


DIALECT = Dialect(
    kind_keys=("traceloop.span.kind", "llm.request.type"),
    kinds={"workflow": "step", "task": "step", "completion": "llm", "rerank": "reranker"},
    fields={
        "entity": ("traceloop.entity.name",),
        "input": ("traceloop.entity.input", "gen_ai.task.input"),
        "output": ("traceloop.entity.output", "gen_ai.task.output"),
        "input_tokens": ("llm.usage.prompt_tokens",),
        "output_tokens": ("llm.usage.completion_tokens",),
        "finish_reason": ("llm.response.finish_reason", "llm.response.stop_reason"),
        "user_id": (f"{_PROPERTY}user_id", "llm.user"),
        "session_id": (f"{_PROPERTY}session_id",),
        "prompt_version": ("traceloop.prompt.version", f"{_PROPERTY}prompt_version"),
    },
    lists={"input_messages": ("llm.prompts",), "output_messages": ("llm.completions",)},
    spent=("llm.usage.total_tokens",),
    markers=("traceloop.span.kind",),
    refine=_refine,
)
