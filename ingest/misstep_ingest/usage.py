"""Token counts and stop reasons, as the model vendors spell them."""

from typing import Any

from misstep.model import Usage
from misstep_ingest.values import as_count, dig, first, structured

_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "completed", "complete", "eos"), "stop"),
    **dict.fromkeys(("max_tokens", "max_output_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("tool_use", "tool_call", "toolcalls", "function_call"), "tool_calls"),
    **dict.fromkeys(("safety", "refusal", "content_filtered", "guardrail_intervened"), "content_filter"),
}


def make_usage(
    input_tokens: Any, output_tokens: Any, cache_read: Any = None, cache_write: Any = None
) -> Usage | None:
    """None where nothing was counted."""
    usage = Usage(as_count(input_tokens), as_count(output_tokens))
    if cache_read or cache_write:
        usage.cache_read_tokens, usage.cache_write_tokens = as_count(cache_read), as_count(cache_write)
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        if cached > usage.input_tokens:  # The sender left them out of the input, against the conventions.
            usage.input_tokens += cached
    return usage if usage.input_tokens or usage.output_tokens else None


def read_usage(raw: Any) -> Usage | None:
    """From the `usage` object of an OpenAI or Anthropic response."""
    if not isinstance(raw, dict):
        return None
    # Anthropic counts cached tokens apart from the input; OpenAI counts them in it.
    read, written = (as_count(raw.get(f"cache_{verb}_input_tokens")) for verb in ("read", "creation"))
    return make_usage(
        as_count(first(raw, "prompt_tokens", "input_tokens")) + (read + written) * ("input_tokens" in raw),
        first(raw, "completion_tokens", "output_tokens"),
        read or dig(first(raw, "prompt_tokens_details", "input_tokens_details"), "cached_tokens"),
        written,
    )


def read_finish_reason(value: Any) -> str | None:
    if value and isinstance(value := structured(value), list):
        value = value[0] if value else None
    if not value or not isinstance(value, str):
        return None
    # Some senders write an enum's member: FinishReason.STOP.
    reason = value.rpartition(".")[2].lower().replace("-", "_")
    return _FINISH_REASONS.get(reason, reason)
