"""What Mastra adds to the GenAI conventions."""

from misstep.model import Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.values import structured

_TYPES = ("agent_run", "workflow_run", "model_generation", "model_step", "tool_call", "mcp_tool_call")
_TURN = "mastra.model_step.step_index"


def _refine(step: Step, fields: Fields) -> None:
    if _TURN in step.attributes:
        # The reply is on the turn around a model call, not on the call.
        step.kind = "llm"
    reply = structured(fields.get("output"))
    if step.kind != "tool" and isinstance(reply, dict) and "text" in reply:
        del fields["output"]
        message = {"role": "assistant", "content": reply["text"], "tool_calls": reply.get("toolCalls")}
        fields.setdefault("output_messages", message)


DIALECT = Dialect(
    kind_keys=("mastra.span.type",),
    kinds={
        "agent_run": "agent",
        "model_generation": "llm",
        "tool_call": "tool",
        "mcp_tool_call": "tool",
        "model_step": "step",
        "model_chunk": "step",
    },
    fields={side: tuple(f"mastra.{kind}.{side}" for kind in _TYPES) for side in ("input", "output")},
    markers=("mastra.span.type",),
    refine=_refine,
)
