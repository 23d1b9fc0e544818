"""The few private attributes of Pydantic AI, Google ADK, Strands and LangSmith."""

from misstep.model import Error, Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.values import structured

_DEFERRAL = "pydantic_ai.tool.deferral.name"
_ADK_EVENT = "gcp.vertex.agent.event_id"
_TOOL_STATUS = ("gen_ai.tool.status", "tool.status")


def _refine(step: Step, fields: Fields) -> None:
    if _DEFERRAL in step.attributes:
        step.status, step.error = "paused", None
    elif step.error is None and any(step.attributes.get(key) == "error" for key in _TOOL_STATUS):
        step.status, step.error = "error", Error()
    if step.kind == "tool" and _ADK_EVENT in step.attributes:
        # ADK puts a result that is no object under this key.
        fields["output"] = result = structured(fields.get("output"))
        if isinstance(result, dict) and result.keys() == {"result"}:
            fields["output"] = result["result"]


DIALECT = Dialect(
    kind_keys=("langsmith.span.kind",),
    fields={
        "input_messages": ("gcp.vertex.agent.llm_request",),
        "output_messages": ("gcp.vertex.agent.llm_response",),
        "input": ("tool_arguments", "gcp.vertex.agent.tool_call_args"),
        "output": ("final_result", "tool_response", "gcp.vertex.agent.tool_response"),
        "agent": ("agent_name",),
        "input_tokens": ("gen_ai.aggregated_usage.input_tokens",),
        "output_tokens": ("gen_ai.aggregated_usage.output_tokens",),
        "cache_read": ("gen_ai.aggregated_usage.cache_read.input_tokens",),
        "cost": ("operation.cost",),
        "session_id": ("gcp.vertex.agent.session_id", "langsmith.trace.session_id"),
    },
    markers=(_DEFERRAL, _ADK_EVENT, *_TOOL_STATUS),
    refine=_refine,
)
