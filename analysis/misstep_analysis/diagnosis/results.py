"""Judges what a step returned: an error in disguise, a fragment, or nothing."""

import re
from typing import Any

from misstep_analysis.content import excerpt, parsed, text_of
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.diagnosis.emptiness import REMARK_KEYS, emptiness
from misstep_analysis.diagnosis.run import Node, Trouble
from misstep_analysis.faults import status_in

_ERROR_TEXT = re.compile(
    r"\W{0,3}(?:(?:tool[ _]?|api |http |fatal )?(?:error|exception|failed|failure|fatal)\s*[:：\]>]"
    r"|error (?:executing|calling|while|when|running|invoking|in |occurred|code:|fetching)|an error occurred"
    r"|[\w.]{2,60}(?:Error|Exception)[:(]|traceback \(most recent|exit ?code:? [1-9]"
    r"|(?:错误|异常|失败|出错)\s*[:：])",
    re.IGNORECASE,
)
# A help article may well begin like this, so it counts only from other tools.
_ERROR_TALK = re.compile(
    r"(?:[\w-]+ ){1,2}(?:failed|timed out|error)(?::|\.?$| with| after)|(?:failed|unable) to \w+"
    r"|(?:service (?:temporarily )?unavailable|internal server error|rate limit|permission denied)"
    r"|connection (?:refused|reset|closed)|could(?:n't| not) (?:reach|connect)"
    r"|.{0,20}(?:发生错误|出错了?[，。：])"
    r"|.{0,8}(?:失败|超时|不可用)(?:[:：，。]|$)",
    re.IGNORECASE,
)
# A result that turns into an error part of the way through.
_ERROR_TAIL = re.compile(
    r"(?:\[(?:error|错误)[\]:：]|\n(?:\w*error|错误)[:：])[^\n]{3,200}\s*$", re.IGNORECASE
)
_STATUS_PAGE = re.compile(r"(?:<[^>]{1,60}>\s*){0,5}(?:HTTP\S* |Error:? )?[45]\d\d\b", re.IGNORECASE)
_TYPED = re.compile(r"(?:Error: )?(?:\w+\.)*(\w+(?:Error|Exception|Exceeded|Timeout))(?:: |\((?=['\"]))")
_CUT_MARK = re.compile(r"[\[(<](?:\w+ )?truncated[^\])>]{0,40}[\])>]\W*$", re.IGNORECASE)
_JSON_START = re.compile(r'\{\s*"|\[\s*[{"]')
_ERROR_KEYS = ("error", "error_message", "errorMessage", "error_msg", "err", "exception")
_BAD_STATES = ("failed", "failure", "FAILED", "timeout", "unavailable")
_STATUS_KEYS = ("status_code", "statusCode", "http_status", "status", "code")
# Most results have none of these keys and a good state, and need no closer look.
_ALARM_KEYS = {*_ERROR_KEYS, *_STATUS_KEYS, "errors", "errcode", "exit_code", "returncode"} - {"status"}
_ALARM_KEYS |= {"isError", "is_error", "success", "ok"}
_GOOD_STATES = (None, "ok", "success", 200)
_PARTIAL_KEYS = ("truncated", "is_truncated", "partial", "incomplete")
_MESSAGE_KEYS = ("message", "detail", "reason", "msg", "body", "content")
_ENVELOPE_KEYS = {*_STATUS_KEYS, *_ERROR_KEYS, *_MESSAGE_KEYS, *REMARK_KEYS}
_ENVELOPE_KEYS |= {"request_id", "retry_after", "type", "url"}
_PAGING_KEY = re.compile(r"next|cursor|page|more|offset|continuation", re.IGNORECASE)
# Exporters cut attributes to a set length, which is rarely below this.
_RECORDER_LIMIT = 1000
_LONGEST_ERROR_TEXT = 4000
_SHORT = 400


def judge_call(node: Node) -> Trouble | None:
    """What is wrong with the result of a tool or retrieval that raised nothing."""
    result = parsed(node.step.output)
    if tool_names.gives_answer(node.label):
        return None
    if (
        isinstance(result, list)
        and len(result) == 1
        and isinstance(result[0], dict)
        and not node.seeks_knowledge
    ):
        return _error_in_fields(node, result[0])
    if isinstance(result, dict):
        inner = result.get("result") or result.get("data")
        return (
            _error_in_fields(node, result)
            or (_error_in_fields(node, inner) if isinstance(inner, dict) else None)
            or _fragment_in_fields(result)
            or emptiness(node, result)
        )
    if isinstance(result, str):
        return _error_in_text(node, result) or broken_off(node, result) or emptiness(node, result.strip())
    return emptiness(node, result)


def judge_stage(node: Node) -> Trouble | None:
    """The same for an agent or a plain step, whose prose may well speak of errors."""
    result = parsed(node.step.output)
    if isinstance(result, dict):
        return _error_in_fields(node, result)
    if not isinstance(result, str) or node.parent is None:
        return None
    if _ERROR_TEXT.match(result, 0, 200) and len(result) < _SHORT:
        return read_error(result, silent=True)
    return None if node.children else broken_off(node, result)


def _error_in_fields(node: Node, result: dict[str, Any]) -> Trouble | None:
    """An error reported the way APIs do. `error: null` and an error count are no errors."""
    if _ALARM_KEYS.isdisjoint(result) and result.get("status") in _GOOD_STATES:
        return None
    error = _stated_error(result)
    if not isinstance(error, str | dict | list) or str(error).lower() in ("none", "null", "false"):
        error = result.get("error") is True
    details = error if isinstance(error, dict) else result
    said = [details[key] for key in _MESSAGE_KEYS if details.get(key)]
    codes = (fields.get(key) for fields in (details, result) for key in _STATUS_KEYS)
    code = next((code for code in codes if isinstance(code, int) and 400 <= code < 600), None)
    state = result.get("status")
    flagged = (
        True in (result.get("isError"), result.get("is_error"))
        or result.get("success") is False
        or result.get("ok") is False
        or (state in ("failed", "failure", "FAILED") and tool_names.writes(node.label))
    )
    # A job or a record that was asked about may have failed. For any other tool, that is its own state.
    asks_about = tool_names.watches(node.label) or (tool_names.reads(node.label) and state != "timeout")
    own_state = state in _BAD_STATES and not asks_about
    if not (flagged or error or code or own_state or state in ("error", "ERROR")):
        return None
    # A ticket or a job that a tool merely read may have an error or a status of its own.
    payload = sum(bool(value) for key, value in result.items() if key not in _ENVELOPE_KEYS)
    if not flagged and tool_names.reads(node.label) and payload >= (3 if error or said else 1):
        return None
    message = _plain(said[0]) if said else ""
    if isinstance(error, str | list):
        message = f"{_plain(error)}: {message}" if message else _plain(error)
    message = excerpt(message or text_of(result), 400)
    error_type = details.get("type") if isinstance(error, dict) else None
    return read_error(message, text_of(error_type), code, silent=True)


def _stated_error(result: dict[str, Any]) -> Any:
    if result.get("exit_code") or result.get("returncode"):
        return result.get("stderr") or result.get("error")
    if result.get("errcode"):
        return result.get("errmsg")
    named = next(filter(None, map(result.get, _ERROR_KEYS)), None)
    return named or (len(result) <= 2 and not result.get("data") and result.get("errors"))


def read_error(
    message: str, error_type: str = "", status_code: int | None = None, *, silent: bool = False
) -> Trouble:
    """The same trouble whether an error was raised, or printed with its type or its traceback."""
    before, traceback, after = message.partition("Traceback (most recent call last)")
    if traceback:
        message = before.strip() or after.strip().rpartition("\n")[2]
    if typed := _TYPED.match(message):
        error_type, message = error_type or typed[1], message[typed.end() :]
        message = message.strip("'\")") if typed[0].endswith("(") else message
    status_code = status_code or status_in(message)
    return Trouble("error", message, error_type.rpartition(".")[2] or None, status_code, silent)


def broken_off(node: Node, text: str) -> Trouble | None:
    """JSON that stops in the middle, or text that says it was cut."""
    if "cut" in node.step.marks:
        return None
    unclosed = _JSON_START.match(text) and text.count("{") + text.count("[") > text.count("}") + text.count(
        "]"
    )
    if unclosed and isinstance(parsed(text), str):
        message = "its JSON stops in the middle"
    elif text.endswith(("]", ")", ">", ".")) and _CUT_MARK.search(text[-80:]):
        message = "its output says it was truncated"
    else:
        return None
    return Trouble("truncated", message, silent=True, doubtful=len(text) >= _RECORDER_LIMIT)


def _plain(value: Any) -> str:
    """The text of an MCP content list or of a list of errors."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return text_of(value[0].get("text") or value[0].get("message") or value)
    return text_of(value)


def _error_in_text(node: Node, text: str) -> Trouble | None:
    if tool_names.quotes_errors(node.label):
        return None
    if len(text) <= _LONGEST_ERROR_TEXT and _ERROR_TEXT.match(text, 0, 200):
        return read_error(text, silent=True)
    if node.seeks_knowledge and not text.startswith("<"):
        return None
    if len(text) < _SHORT and (_ERROR_TALK.match(text) or (_STATUS_PAGE.match(text) and status_in(text))):
        return read_error(text, silent=True)
    tail = _ERROR_TAIL.search(text[-_SHORT:])
    return read_error(tail[0].strip(), silent=True) if tail else None


def _fragment_in_fields(result: dict[str, Any]) -> Trouble | None:
    flagged = (
        any(result[key] is True for key in _PARTIAL_KEYS if key in result)
        or result.get("status") in ("partial", "truncated")
        or (result.get("complete") is False and "progress" not in result and "status" not in result)
    )
    if flagged and not any(_PAGING_KEY.search(str(key)) for key in result):
        return Trouble("truncated", "its result is flagged as partial", silent=True)
    return None
