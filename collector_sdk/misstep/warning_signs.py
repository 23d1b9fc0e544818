"""Cheap local signs that a run may have gone wrong. A false alarm only costs storage."""

import re
from typing import Any

import msgspec

from misstep.model import Step, TraceInfo

LOW_CONFIDENCE = 0.7
_CALLS = ("tool", "retrieval", "llm", "agent", "handoff")
_LOOKED_AT = 300
_TROUBLE = re.compile(
    r"error|exception|traceback|fail|invalid|denied|forbidden|unauthori|time[d ]*out|unavailable|rate.?limit"
    r"|too many|truncat|not found|no (?:\w+ ){0,2}(?:results?|match|found)|\b(?:http|status)\W{0,3}[45]\d\d"
    r"|错误|失败|异常|超时|截断|未找到|没有找到|无结果"
)
_GIVING_UP = re.compile(
    r"sorry|apolog|unable|can(?:no|.)t|could(?: no|n.)t|(?:turn|step|iteration) limit|抱歉|无法"
)
_SUCCESS_FLAGS = ("ok", "success", "found", "complete")
_STATUS_KEYS = ("status", "status_code", "code")


def is_suspicious(steps: list[Step], info: TraceInfo) -> bool:
    """`steps` are in order of ending, so the outermost is last."""
    if info.outcome not in (None, "success"):
        return True
    confidences = [step.confidence for step in steps if step.confidence is not None]
    if confidences and confidences[-1] < LOW_CONFIDENCE:
        return True
    answer = steps[-1].output
    if isinstance(answer, str) and _GIVING_UP.search(answer[:_LOOKED_AT].lower()):
        return True
    return any(map(_shows_trouble, steps)) or _repeats_a_call(steps)


def _shows_trouble(step: Step) -> bool:
    if step.status != "ok" or step.events or set(step.marks) - {"cut"}:
        return True
    if step.finish_reason in ("length", "content_filter") or step.output in ("", [], {}):
        return True
    if step.kind == "retrieval" and step.output is None:
        return True
    return step.tool is not None and _reports_trouble(step.output)


def _reports_trouble(result: Any, depth: int = 0) -> bool:
    """Whether a tool's result is empty, truncated or an error, by its own account."""
    if isinstance(result, str):
        if not depth and result.lstrip().startswith(("{", "[")):
            try:
                return _reports_trouble(msgspec.json.decode(result), 1)
            except (ValueError, RecursionError):
                return True
        ends = f"{result[:_LOOKED_AT]} {result[-_LOOKED_AT:]}".lower()
        return not result.strip() or result.endswith(("...", "…")) or _TROUBLE.search(ends) is not None
    if isinstance(result, dict) and result:
        return depth < 3 and any(_is_bad_entry(key.lower(), item, depth) for key, item in result.items())
    if isinstance(result, list) and result:
        return depth < 3 and _reports_trouble(result[0], depth + 1)
    return result in ([], {})


def _is_bad_entry(key: str, item: Any, depth: int) -> bool:
    if _TROUBLE.search(key):
        return bool(item)
    if key in _SUCCESS_FLAGS:
        return item is False
    if key in _STATUS_KEYS and isinstance(item, int):
        return item >= 400
    return _reports_trouble(item, depth + 1)


def _repeats_a_call(steps: list[Step]) -> bool:
    inputs: dict[tuple[str, str], list[Any]] = {}
    for step in steps:
        if step.kind in _CALLS:
            inputs.setdefault((step.kind, step.name), []).append(step.input)
    return any(len(set(map(repr, calls))) < len(calls) for calls in inputs.values() if len(calls) > 1)
