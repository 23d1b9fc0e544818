"""OpenTelemetry's GenAI conventions, in their old and new spellings."""

from typing import Any

from misstep.model import Event
from misstep_ingest.dialects.dialect import Dialect
from misstep_ingest.values import structured

DIALECT = Dialect(
    kind_keys=("gen_ai.operation.name", "gen_ai.span.kind"),
    kinds={
        **dict.fromkeys(("chat", "text_completion", "generate_content", "chat.completions"), "llm"),
        **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
        **dict.fromkeys(("create_agent", "agent_step"), "step"),
        **dict.fromkeys(("handoff", "agent_handoff"), "handoff"),
        **dict.fromkeys(("retrieval", "retrieve"), "retrieval"),
        "execute_tool": "tool",
        "embeddings": "embedding",
    },
    fields={
        "input_messages": ("gen_ai.input.messages", "gen_ai.prompt"),
        "output_messages": ("gen_ai.output.messages", "gen_ai.completion"),
        "instructions": ("gen_ai.system_instructions",),
        "input": ("gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text", "gen_ai.tool.input"),
        "output": ("gen_ai.tool.call.result", "gen_ai.tool.output"),
        "documents": ("gen_ai.retrieval.documents",),
        "agent": ("gen_ai.agent.name",),
        "workflow": ("gen_ai.workflow.name",),
        "tool": ("gen_ai.tool.name",),
        "model": ("gen_ai.response.model", "gen_ai.request.model"),
        "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        "cache_read": (
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
            "gen_ai.usage.input_tokens.cached",
        ),
        "cache_write": (
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_write.input_tokens",
            "gen_ai.usage.cache_creation_input_tokens",
            "gen_ai.usage.cache_write_input_tokens",
        ),
        "cost": ("gen_ai.usage.cost",),
        "finish_reason": ("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason"),
        "session_id": ("gen_ai.conversation.id",),
        "user_id": ("gen_ai.user",),
        "prompt_version": ("gen_ai.prompt.version",),
    },
    lists={"input_messages": ("gen_ai.prompt",), "output_messages": ("gen_ai.completion",)},
    spent=("gen_ai.usage.total_tokens",),
)

_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_ATTRIBUTE_EVENTS = {
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
    "gen_ai.client.inference.operation.details",
}


def lift_content(events: list[Event], attributes: dict[str, Any]) -> list[Event]:
    """Moves content that was sent as span events into the attributes. Returns the other events."""
    others, sent, received = [], [], []
    for event in events:
        if event.name in _ATTRIBUTE_EVENTS:
            attributes.update(event.attributes)
        elif role := _MESSAGE_EVENTS.get(event.name):
            sent.append(_message(_body(event), role))
        elif event.name == "gen_ai.choice":
            body = _body(event)
            message = structured(body.get("message"))
            fields = message if isinstance(message, dict) else {"content": message}
            received.append(_message({**body, **fields}, "assistant"))
        else:
            others.append(event)
    if sent:
        attributes.setdefault("gen_ai.input.messages", sent)
    if received:
        attributes.setdefault("gen_ai.output.messages", received)
    return others


def _body(event: Event) -> dict[str, Any]:
    body = structured(event.attributes.get("gen_ai.event.content"))
    return body if isinstance(body, dict) else event.attributes


def _message(body: dict[str, Any], role: str) -> dict[str, Any]:
    return {"role": role, **body, "content": structured(body.get("content"))}
