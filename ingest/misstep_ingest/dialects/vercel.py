"""The Vercel AI SDK's `ai.*` attributes. From version 7 it mostly speaks GenAI."""

from misstep.model import Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.values import as_text, structured

_FUNCTIONS = ("ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject")


def _refine(step: Step, fields: Fields) -> None:
    # A Langfuse export keeps the calls alone, as the output.
    if step.kind == "llm" and '"toolCallId"' in as_text(fields.get("output")):
        fields.setdefault("response_calls", fields["output"])
    if "response_text" in fields or "response_calls" in fields:
        fields["output_messages"] = {
            "role": "assistant",
            "content": fields.get("response_text", ""),
            "tool_calls": structured(fields.get("response_calls")),
            "reasoning": fields.get("response_reasoning"),
        }


DIALECT = Dialect(
    kind_keys=("ai.operationId",),
    kinds={
        **dict.fromkeys(_FUNCTIONS, "agent"),
        **{f"{function}.{call}": "llm" for function in _FUNCTIONS for call in ("dogenerate", "dostream")},
        **dict.fromkeys(("ai.embed.doembed", "ai.embedmany.doembed"), "embedding"),
        **dict.fromkeys(("ai.embed", "ai.embedmany"), "step"),
        "ai.toolcall": "tool",
    },
    fields={
        "input_messages": ("ai.prompt.messages", "ai.prompt"),
        "response_text": ("ai.response.text", "ai.response.object", "ai.result.text"),
        "response_calls": ("ai.response.toolCalls", "ai.result.toolCalls"),
        "response_reasoning": ("ai.response.reasoning",),
        "input": ("ai.toolCall.args", "ai.toolCall.input"),
        "output": ("ai.toolCall.result", "ai.toolCall.output"),
        "agent": ("ai.telemetry.functionId",),
        "tool": ("ai.toolCall.name",),
        "call_id": ("ai.toolCall.id",),
        "model": ("ai.response.model", "ai.model.id"),
        "input_tokens": ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
        "output_tokens": ("ai.usage.outputTokens", "ai.usage.completionTokens"),
        "cache_read": ("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        "cache_write": ("ai.usage.inputTokenDetails.cacheWriteTokens",),
        "finish_reason": ("ai.response.finishReason", "ai.finishReason"),
        "user_id": ("ai.telemetry.metadata.userId", "ai.settings.context.userId"),
        "session_id": ("ai.telemetry.metadata.sessionId", "ai.settings.context.sessionId"),
    },
    spent=("ai.usage.totalTokens",),
    markers=("ai.operationId",),
    refine=_refine,
)
