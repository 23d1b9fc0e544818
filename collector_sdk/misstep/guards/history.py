"""Keeps failed tool calls from swelling a model's context."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from misstep.guards.frames import note

_ERROR = re.compile(r'\s*(?:\w*(?:error|exception)\s*[:(]|traceback \(|\{\s*"error"\s*:\s*["{]|错误)', re.I)
_COUNTED = re.compile(r" \(failed (\d+) times\)$")
# A call, its result, and how many failures it stands for.
_Failure = tuple[Mapping[str, Any], Mapping[str, Any], int]


def trim_failures(
    messages: Sequence[Any], *, longest: int = 300, failed: Callable[[str], bool] | None = None
) -> list[Any]:
    """A copy of an OpenAI or Anthropic chat in which each tool keeps only its latest failure, shortened.

    A call is removed together with its result. `failed` recognises an error from a result's text; by default
    it is one flagged `is_error`, or one that starts like `Error:`, `KeyError:` or `{"error":`.
    """
    is_error = failed or _ERROR.match
    plain = [_as_mapping(message) for message in messages]
    latest: dict[object, _Failure] = {}
    calls: dict[object, Mapping[str, Any]] = {}
    # By the identity of each part, since some models use a call's id again in later turns.
    changes: dict[int, Mapping[str, Any] | None] = {}
    for part in (part for message in plain for part in _parts(message)):
        if part.get("type") == "tool_use" or "function" in part:
            calls[part.get("id")] = part
        elif call := calls.get(part.get("tool_call_id") or part.get("tool_use_id") or object()):
            text = _text(part.get("content"))
            if part.get("is_error") or is_error(text):
                tool = call.get("name") or call["function"].get("name")
                counted = _COUNTED.search(text)  # The chat may have been trimmed before.
                text, count = (text[: counted.start()], int(counted[1])) if counted else (text, 1)
                if tool in latest:
                    earlier_call, earlier_result, earlier_count = latest[tool]
                    changes[id(earlier_call)] = changes[id(earlier_result)] = None
                    count += earlier_count
                latest[tool] = call, part, count
                if count > 1 or len(text) > longest:
                    changes[id(part)] = {**part, "content": _summary(text, count, longest)}
    if changes:
        note("trimmed_failures", removed=sum(change is None for change in changes.values()) // 2)
    rewritten = (
        _rewrite(mapping, changes) if any(id(part) in changes for part in _parts(mapping)) else message
        for message, mapping in zip(messages, plain, strict=True)
    )
    return [message for message in rewritten if message is not None]


def _summary(text: str, count: int, longest: int) -> str:
    """A traceback says most at its end, so both ends are kept."""
    if len(text) > longest:
        half = max(longest - 3, 2) // 2
        text = f"{text[:half]} … {text[-half:]}"
    return text if count == 1 else f"{text} (failed {count} times)"


def _as_mapping(message: Any) -> Mapping[str, Any]:
    """The client libraries' own objects are often appended to a chat as they came."""
    if hasattr(message, "model_dump"):
        message = message.model_dump(exclude_none=True)
    if not isinstance(message, Mapping):
        return {}
    if isinstance(content := message.get("content"), list):
        return {**message, "content": [_as_mapping(block) or block for block in content]}
    return dict(message)


def _parts(message: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield message
    for name in ("content", "tool_calls"):
        if isinstance(parts := message.get(name), list):
            yield from (part for part in parts if isinstance(part, Mapping))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content if isinstance(block, Mapping))
    return content if isinstance(content, str) else ""


def _rewrite(message: Mapping[str, Any], changes: Mapping[int, Mapping[str, Any] | None]) -> Any:
    if id(message) in changes:
        return changes[id(message)]
    kept = dict(message)
    for name in ("content", "tool_calls"):
        if isinstance(parts := kept.get(name), list):
            kept[name] = [new for part in parts if (new := changes.get(id(part), part)) is not None]
    if not kept.get("tool_calls"):
        kept.pop("tool_calls", None)
    if kept.get("role") == "assistant":
        # What it said only led up to the calls that are gone.
        calls_left = any(part.get("type") == "tool_use" or "function" in part for part in _parts(kept))
        return kept if calls_left else None
    return kept if kept.get("content") else None
