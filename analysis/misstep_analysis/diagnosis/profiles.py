"""Collects the few facts by which runs can be compared."""

import re
from functools import lru_cache
from itertools import groupby
from typing import Any

from misstep_analysis.content import excerpt, text_of
from misstep_analysis.diagnosis.run import Node, Run
from misstep_storage.summary import Profile

ANY_VALUE = "*"

_MOST = 12
_LONGEST_VALUE = 40
_ID_LIKE = re.compile(r"\d{4}|\d{3}.*[A-Za-z]|[A-Za-z].*\d{3}|\S+ \S+ \S")
# Bookkeeping, and what follows from a failure and so cannot be its cause.
_NO_CAUSE = re.compile(
    r"^(source|telemetry|otel|gen_ai|llm|openinference|traceloop|ai|input|output|process|thread|code)\."
    r"|^(langfuse|langsmith)\.(?!.*metadata)|^(http|url|net|messaging|tool|retrieval|graph)\."
    r"|error|exception|status|outcome|result|success|fail|retr(y|ies)|attempt|duration|latency|tokens|count$"
    r"|(^|[._])id$",
    re.IGNORECASE,
)


def task_of(run: Run) -> str:
    """What the run was asked."""
    context = run.trace.info.context
    if context and context.task:
        return excerpt(context.task, 200)
    roots = [node for node in run.nodes[:5] if node.parent is None]
    for node in roots + run.replies[:1]:
        if asked := _request_in(node.step.output if node.step.kind == "user" else node.arguments):
            return excerpt(asked, 200)
    return ""


def profile_of(run: Run, origin: Node | None) -> Profile:
    """Facts of steps stop at the origin, since what came later cannot have caused it."""
    info = run.trace.info
    profile = Profile(
        commit=info.commit,
        prompt_version=info.prompt_version,
        feedback=info.feedback.score if info.feedback else None,
        business_value=info.business_value,
    )
    _note_attributes(profile.attributes, info.attributes)
    route = []
    for node in run.nodes:
        step = node.step
        if node.is_call or step.kind == "agent":
            route.append(node.label if node.is_call else step.agent or node.label)
        if origin and node.index > origin.index and not origin.holds(node):
            continue
        if step.attributes:
            _note_attributes(profile.attributes, step.attributes)
        if step.model and step.kind == "llm" and len(profile.models) < _MOST:
            profile.models.setdefault(step.agent or "", step.model)
        if step.decision and len(profile.decisions) < _MOST:
            profile.decisions.setdefault(node.label, step.decision.choice[:80])
        unseen = node.is_call and step.input is not None and node.label not in profile.arguments
        if unseen and len(profile.arguments) < _MOST:
            named = list(node.arguments.items())[:_MOST]
            profile.arguments[node.label] = {str(key): category(key, value) for key, value in named}
    profile.path = [name for name, _ in groupby(route)][: 2 * _MOST]
    return profile


def _note_attributes(noted: dict[str, str], attributes: dict[str, Any]) -> None:
    for key, value in attributes.items():
        if key not in noted and len(noted) < 2 * _MOST and not _is_bookkeeping(key):
            text = str(value) if isinstance(value, str | int) else ""
            if 0 < len(text) <= _LONGEST_VALUE:
                noted[key] = text


@lru_cache(maxsize=4096)
def _is_bookkeeping(key: str) -> bool:
    return bool(_NO_CAUSE.search(key))


def category(key: object, value: Any) -> str:
    """A value that many runs could share, or else `ANY_VALUE`. What is empty is ""."""
    if value is None or value in ("", [], {}):
        return ""
    text = str(value) if isinstance(value, str | int) and not _is_bookkeeping(str(key)) else ANY_VALUE
    return ANY_VALUE if len(text) > _LONGEST_VALUE // 2 or _ID_LIKE.search(text) else text


def _request_in(value: Any) -> str:
    """The text of a request, out of arguments or messages."""
    for _ in range(4):
        if isinstance(value, list):
            asked = [
                item for item in value if isinstance(item, dict) and item.get("role") in ("user", "human")
            ]
            value = asked[-1] if asked else value[0] if value else None
        elif isinstance(value, dict):
            named = (value.get(key) for key in ("content", "question", "task", "query", "input", "messages"))
            texts = [item for item in value.values() if isinstance(item, str)]
            value = next(filter(None, named), None) or max(texts, key=len, default=None)
    return text_of(value)
