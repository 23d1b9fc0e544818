"""Cheap local signs that a run may have gone wrong. A false alarm only costs storage."""

import re
from typing import Any

import msgspec

from misstep.model import Step, TraceInfo

LOW_CONFIDENCE = 0.7
_CALLS = ("tool", "retrieval", "llm", "agent", "handoff")
_LOOKED_AT = 300
_TROUBLE = re.compile(
    r"error|exception|traceback|fail|fatal|exit ?code|invalid|denied|forbidden|unauthori|time[d ]*out"
    r"|unavailable|rate.?limit|too many|\b(?:http|status)\W{0,3}[45]\d\d|^[45]\d\d [a-z]"
    r"|truncat|partial|incomplete|not found|found (?:0|no) |^\W*(?:no|0|zero|nothing|none|null|n/a)\b"
    r"|错误|出错|失败|异常|超时|截断|找到|无结果|暂无|无相关"
)
_GIVING_UP = re.compile(
    r"sorry|apolog|unable|can(?:no|.)t|could(?: no|n.)t|(?:turn|step|iteration) limit|抱歉|无法"
)
_SUCCESS_FLAGS = ("ok", "success", "found", "complete")
_STATUS_KEYS = ("status", "status_code", "statuscode", "http_status", "code")


def is_suspicious(steps: list[Step], info: TraceInfo) -> bool:
    """`steps` are in order of ending, so the outermost is last."""
    if info.outcome not in (None, "success"):
        return True
    confidences = [step.confidence for step in steps if step.confidence is not None]
    if confidences and confidences[-1] < LOW_CONFIDENCE:
        return True
    if _GIVING_UP.search(_ends(str(steps[-1].output))):
        return True
    return any(map(_shows_trouble, steps)) or _repeats_a_call(steps)


def _shows_trouble(step: Step) -> bool:
    if step.status != "ok" or step.events or set(step.marks) - {"cut"}:
        return True
    if step.finish_reason in ("length", "content_filter") or step.output in ("", [], {}):
        return True
    if step.output is None:
        return step.kind == "retrieval"
    is_call = step.tool is not None or (step.kind == "agent" and isinstance(step.output, dict))
    return is_call and _reports_trouble(step.output)


def _reports_trouble(result: Any, depth: int = 0) -> bool:
    """Whether a tool's result is empty, truncated or an error, by its own account."""
    if isinstance(result, str):
        if not depth and result.lstrip().startswith(("{", "[")):
            try:
                return _reports_trouble(msgspec.json.decode(result), 1)
            except ValueError, RecursionError:
                return True
        return not result.strip() or result.endswith(("...", "…")) or bool(_TROUBLE.search(_ends(result)))
    if isinstance(result, dict) and any(result.values()):
        return depth < 3 and any(_is_bad_entry(key.lower(), item, depth) for key, item in result.items())
    if isinstance(result, list) and result:
        return depth < 3 and _reports_trouble(result[0], depth + 1)
    return isinstance(result, list | dict)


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


def _ends(text: str) -> str:
    return (text if len(text) < 2 * _LOOKED_AT else f"{text[:_LOOKED_AT]} {text[-_LOOKED_AT:]}").lower()
