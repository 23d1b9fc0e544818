"""Records the Messages calls of an Anthropic client."""

from typing import Any

from misstep.integrations.clients import instrument
from misstep.integrations.messages import Message, field, finish_reason, message, thinking, tool_call
from misstep.live import LiveStep

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def wrap_anthropic[C](client: C) -> C:
    """Returns the same client, sync or async. Each model call that it makes is now an `llm` step."""
    return instrument(client, {"/v1/messages": _Messages})


class _Messages:
    def __init__(self) -> None:
        self._reply: dict[str, Any] = {}
        self._usage: dict[str, int] = {}
        self._blocks: dict[int, dict[str, Any]] = {}

    def messages(self, body: dict[str, Any]) -> list[Any]:
        converted = [message("system", body["system"])] if body.get("system") else []
        for turn in body.get("messages", []):
            results = _blocks(turn, "tool_result")
            converted += [
                message("tool", field(each, "content"), tool_call_id=field(each, "tool_use_id"))
                for each in results
            ]
            if (said := _message(turn))["content"] or not results:
                converted.append(said)
        return converted

    def add(self, event: Any) -> None:
        usage = field(event, "usage") or field(event, "message", "usage")
        self._usage |= {name: count for name in _COUNTS if (count := field(usage, name)) is not None}
        if event.type == "message_start":
            self._reply["model"] = event.message.model
        elif event.type == "message_delta":
            self._reply["stop_reason"] = event.delta.stop_reason
        elif event.type == "content_block_start":
            names = ("type", "id", "name", "text", "thinking")
            self._blocks[event.index] = {name: field(event.content_block, name) or "" for name in names} | {
                "input": ""
            }
        elif event.type == "content_block_delta":
            for name, piece in (("text", "text"), ("thinking", "thinking"), ("input", "partial_json")):
                self._blocks[event.index][name] += field(event.delta, piece) or ""

    def streamed(self) -> Any:
        return self._reply and {**self._reply, "content": list(self._blocks.values()), "usage": self._usage}

    def read(self, reply: Any, step: LiveStep) -> None:
        step.record(
            output=_message(reply),
            reasoning=thinking(field(reply, "content")),
            finish_reason=finish_reason(field(reply, "stop_reason")),
            model=field(reply, "model"),
        )
        count_tokens(field(reply, "usage"), step)


def count_tokens(usage: Any, step: LiveStep) -> None:
    """Anthropic's input count leaves out the cached tokens, and the trace model's includes them."""
    fresh, output, read, written = (field(usage, name) or 0 for name in _COUNTS)
    step.usage(fresh + read + written, output, cache_read_tokens=read, cache_write_tokens=written)


def _blocks(turn: Any, kind: str) -> list[Any]:
    content = field(turn, "content")
    blocks = content if isinstance(content, list | tuple) else []
    return [block for block in blocks if field(block, "type") == kind]


def _message(turn: Any) -> Message:
    calls = [
        tool_call(*(field(use, name) for name in ("id", "name", "input")))
        for use in _blocks(turn, "tool_use")
    ]
    return message(field(turn, "role") or "assistant", field(turn, "content"), calls)
