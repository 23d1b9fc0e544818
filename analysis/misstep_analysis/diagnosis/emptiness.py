"""Tells whether a call came back with nothing."""

import re
from typing import Any

from misstep_analysis.diagnosis import answers, tool_names
from misstep_analysis.diagnosis.run import Node, Run, Trouble

# Fields that speak of the call, and hold none of its result.
REMARK_KEYS = {"error", "errors", "warnings", "status", "ok", "success", "query", "took", "took_ms", "source"}

_NOTHING_TEXT = re.compile(
    r"\W{0,2}(?:(?:no|0|zero) (?:\w+ ){0,2}"
    r"(?:results?|matches|documents?|hits|records|rows|data|articles?|found)\b"
    r"|nothing (?:was )?found|found (?:0|no) |(?:none|null|n/a)$|未找到|没有找到|无结果|暂无|无相关)",
    re.IGNORECASE,
)
# From a search for knowledge, whose real results are passages, a short note of any such wording.
_NO_HIT = re.compile(
    r"(?:\b(?:no|not|nothing|zero)|n't) (?:\w+ ){0,3}(?:match|result|passage|document|relevant|found|find)"
    r"|[没未无]有?(?:检索|搜索|匹配|命中|相关)",
    re.IGNORECASE,
)
_HITS_KEY = re.compile("result|hit|doc|item|match|passage|chunk|article|data", re.IGNORECASE)
_LONGEST_NOTE = 80


def emptiness(node: Node, result: Any) -> Trouble | None:
    if isinstance(result, dict):
        empty = _holds_nothing(node, result) or (node.seeks_knowledge and _lists_nothing(result))
    elif result == "":
        empty = node.step.kind == "retrieval" or tool_names.reads(node.label)
    elif isinstance(result, str):
        note = node.seeks_knowledge and len(result) <= _LONGEST_NOTE and _NO_HIT.search(result)
        empty = bool(note or (len(result) < 200 and _NOTHING_TEXT.match(result)))
    else:
        empty = result == []
    return _nothing() if empty and not tool_names.writes(node.label) else None


def mark_unrecorded_emptiness(run: Run) -> None:
    """Documents are recorded one attribute each, so a retrieval of none looks like one not recorded.

    It is taken as empty if it was the last, the run gave up, and no other trouble explains that.
    """
    last = next((node for node in reversed(run.calls) if node.step.kind == "retrieval"), None)
    if last is None or last.trouble or last.step.output is not None or last.step.status != "ok":
        return
    explained = any(node.trouble and not node.trouble.cure for node in run.troubled)
    if not explained and (answers.gives_up(run.answer) or answers.pleads_ignorance(run.answer)):
        last.trouble = _nothing()
        run.troubled = [node for node in run.nodes if node.trouble]


def _nothing() -> Trouble:
    return Trouble("empty", "it returned nothing", silent=True)


def _holds_nothing(node: Node, result: dict[str, Any]) -> bool:
    """True if it has room for content, and all that it fills in is remarks or the request's own values."""
    payload = [value for key, value in result.items() if key not in REMARK_KEYS]
    if all(payload) or not any(value in (None, [], {}, "") for value in payload):
        return not result
    echoes = list(node.arguments.values())
    return all(
        not value or value in echoes or (isinstance(value, str) and _NOTHING_TEXT.match(value))
        for value in payload
    ) and result.get("status") in (None, "ok", "success", "empty", 200)


def _lists_nothing(result: dict[str, Any]) -> bool:
    """True if its list of hits is empty, whatever it notes beside that, in an envelope or not."""
    fields = list(result.items())
    fields += [field for value in result.values() if isinstance(value, dict) for field in value.items()]
    hits = [value for key, value in fields if _HITS_KEY.search(str(key)) and isinstance(value, list)]
    prose = any(isinstance(value, str) and _is_answer(str(key), value) for key, value in fields)
    return bool(hits) and not any(hits) and not prose


def _is_answer(key: str, text: str) -> bool:
    return key not in REMARK_KEYS and (len(text) > _LONGEST_NOTE or (key == "answer" and bool(text)))
