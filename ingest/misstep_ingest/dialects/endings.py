"""How a span ended. Frameworks raise exceptions to pause and to hand over, and those are no errors."""

import re
from typing import Any

from misstep.model import Error, Event, Step
from misstep_ingest.dialects.dialect import Fields
from misstep_ingest.otlp.span import Span
from misstep_ingest.values import as_count, as_text, first

_PAUSES = {
    "GraphInterrupt",
    "NodeInterrupt",
    "InterruptException",
    "ApprovalRequired",
    "CallDeferred",
    "HumanFeedbackPending",
    "WaitingForEvent",
}
_CANCELLATIONS = {"CancelledError", "GeneratorExit", "AbortError"}
# Some instrumentations pass on only the text of the exception.
_PAUSE_TEXT = re.compile(r"[(\[]*(?:Graph|Node)?Interrupt[(:]")
_HANDOFF_TEXT = re.compile(r"(?:Parent)?Command\(")
_HANDOFF_NAME = re.compile(r"(?:transfer|handoff|hand_off)(?:_back)?[_ ]to[_ ]", re.IGNORECASE)
_HANDOFF_ARGUMENTS = {"agent", "agent_name", "reason", "message", "context", "task", "task_description"}
_WRAPPED_CAUSE = re.compile(r"""['"]error['"]: ?(['"])(?P<cause>.+)\1\}+$""")
_TOLD_CAUSE = re.compile(r"\bError: (?P<cause>.+)", re.DOTALL)
_TRACEBACK = "Traceback (most recent call last)"


def read_failure(step: Step, span: Span, fields: Fields) -> None:
    """Sets the error of a span that failed. On other spans an exception was handled: it stays an event."""
    raised = _last_exception(step)
    said = raised.attributes if raised else {}
    text = said.get("exception.message") or span.status_message or fields.get("error_message")
    message, marker, stack = as_text(text).partition(_TRACEBACK)
    if not message.strip():  # Nothing but a traceback, whose last line is the error.
        message = stack.strip().rpartition("\n")[2]
    kind = as_text(said.get("exception.type") or fields.get("error_type")).rpartition(".")[2]
    code = as_count(first(step.attributes, "http.response.status_code", "http.status_code") or kind)
    step.status = "error"
    step.error = Error(
        kind,
        message.strip(),
        code if 400 <= code < 600 else None,
        as_text(said.get("exception.stacktrace")) or marker + stack or None,
    )
    step.events = [event for event in step.events if event.name != "exception" or event.attributes != said]


def read_control_flow(step: Step, fields: Fields) -> None:
    if step.error:
        kind, text = step.error.type, step.error.message
    elif raised := _last_exception(step):
        kind = as_text(raised.attributes.get("exception.type")).rpartition(".")[2]
        text = as_text(raised.attributes.get("exception.message"))
    else:
        kind, text = "", as_text(fields.get("status_message"))
    if kind in _PAUSES or _PAUSE_TEXT.match(text):
        step.status = "paused"
    elif kind == "ParentCommand" or _HANDOFF_TEXT.match(text):
        step.status = "ok"
        step.kind = "handoff" if step.kind == "tool" else step.kind
    elif kind in _CANCELLATIONS:
        step.status = "cancelled"
    else:
        if "status_message" in fields and not step.error:
            step.attributes["status_message"] = text
        return
    step.error = None
    step.events = [event for event in step.events if event.name != "exception"]
    step.events.append(Event(kind or "control_flow", step.end_ns, {"message": text}))


def tool_failure(message: str, output: Any) -> str:
    """The tool's own error. The OpenAI Agents SDK wraps each in the same words."""
    if "Error running tool" in message[:40]:
        found = _WRAPPED_CAUSE.search(message) or _TOLD_CAUSE.search(as_text(output))
        return found["cause"] if found else "Error running tool"
    return message or as_text(output)


def is_handoff(step: Step) -> bool:
    """By its name, unless its arguments show a tool of the domain, such as a transfer of money."""
    return (
        step.status == "ok"
        and _HANDOFF_NAME.match(step.tool or "") is not None
        and (not isinstance(step.input, dict) or step.input.keys() <= _HANDOFF_ARGUMENTS)
    )


def _last_exception(step: Step) -> Event | None:
    return next((event for event in reversed(step.events) if event.name == "exception"), None)
