"""Puts the messages of each library into the trace model's one form."""

from collections.abc import Iterable
from typing import Any

import msgspec

Message = dict[str, Any]

_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_context_window_exceeded": "length",
    "max_messages": "length",
    "reasoning_deadline_exceeded": "length",
    "tool_use": "tool_calls",
    "function_call": "tool_calls",
    "refusal": "content_filter",
    "safety": "content_filter",
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_PARTS_KEPT_ELSEWHERE = ("tool_use", "tool_call", "tool_result", "thinking", "redacted_thinking", "reasoning")


def field(value: Any, *path: str) -> Any:
    """Reads through dicts and objects alike, as the libraries accept and return both."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value


def message(role: str, content: Any, calls: Iterable[Message] = (), **more: str | None) -> Message:
    """`more` may give `name` and `tool_call_id`."""
    optional = {"tool_calls": list(calls), **more}
    return {"role": _ROLES.get(role, role), "content": plain(content)} | {
        k: v for k, v in optional.items() if v
    }


def tool_call(call_id: str | None, name: str | None, arguments: Any) -> Message:
    """Arguments that are not valid JSON stay text, since that may be the very fault."""
    try:
        parsed = msgspec.json.decode(arguments or "{}") if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = arguments
    return {"id": call_id, "name": name, "arguments": parsed}


def plain(content: Any) -> Any:
    """Text where the content is only text, and otherwise its parts."""
    if not isinstance(content, list | tuple):
        return "" if content is None else content
    parts = [part for part in content if field(part, "type") not in _PARTS_KEPT_ELSEWHERE]
    if all(isinstance(part, str) or field(part, "type") in _TEXT_PARTS for part in parts):
        return "".join(map(_text, parts))
    return parts


def _text(part: Any) -> str:
    return part if isinstance(part, str) else field(part, "text") or field(part, "refusal") or ""


def thinking(content: Any) -> str | None:
    parts = content if isinstance(content, list) else []
    return "".join(text for part in parts if isinstance(text := field(part, "thinking"), str)) or None


def finish_reason(reason: Any) -> str | None:
    return _FINISH_REASONS.get(reason.lower(), reason.lower()) if isinstance(reason, str) else None
