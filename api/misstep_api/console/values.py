"""Recorded values in the form that reads best: a conversation, a table of fields, or text."""

from typing import Any, NamedTuple

import msgspec

from misstep.model import Step
from misstep_analysis.content import calls_in, excerpt, parsed, text_of

_LONGEST_TEXT = 20_000
_MOST_FIELDS = 100


class Message(NamedTuple):
    role: str
    name: str
    content: Any
    calls: list[dict[str, Any]]


def messages(value: Any) -> list[Message]:
    """The messages, if that is what the value holds."""
    value = parsed(value)
    if isinstance(value, dict):
        value = value["messages"] if value.keys() == {"messages"} else [value]
    if not isinstance(value, list) or not all(isinstance(item, dict) and "role" in item for item in value):
        return []
    if not all(item.keys() & {"content", "tool_calls"} for item in value):
        return []
    return [
        Message(str(item["role"]), str(item.get("name") or ""), item.get("content"), calls_in(item))
        for item in value
    ]


def fields(value: Any) -> list[tuple[str, Any]]:
    """The fields, if the value is an object of a size that a table can show."""
    value = parsed(value)
    return list(value.items()) if isinstance(value, dict) and len(value) <= _MOST_FIELDS else []


def readable(value: Any) -> str:
    value = parsed(value)
    if isinstance(value, str):
        text = value or "(empty)"
    else:
        compact = msgspec.json.encode(value)
        text = msgspec.json.format(compact, indent=2 if len(compact) > 70 else 0).decode()
    if len(text) > _LONGEST_TEXT:
        return f"{text[:_LONGEST_TEXT]}\n… {len(text) - _LONGEST_TEXT:,} more characters are in the JSON"
    return text


def brief(value: Any, length: int = 160) -> str:
    """The start of a value on one line, without JSON's punctuation where it is a flat object."""
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return excerpt(value, length)
    if (named := fields(value)) and not messages(value):
        return excerpt(", ".join(f"{name}: {text_of(held)}" for name, held in named[:20]), length)
    return excerpt(text_of(value), length)


def gist(step: Step, length: int) -> str:
    """What came of a step, on one line."""
    if step.error:
        return excerpt(step.error.message or step.error.type, length)
    if step.decision:
        return excerpt(f"chose {step.decision.choice}", length)
    calls = ", ".join(str(call.get("name")) for call in calls_in(step.output))
    return brief(step.output, length) or (calls and excerpt(f"calls {calls}", length))
