"""AutoGen, which has no model spans: replies and their tokens show only as messages on its bus."""

from typing import Any

from misstep.model import Error, Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.messages import read_message
from misstep_ingest.usage import read_usage
from misstep_ingest.values import as_text, dig, structured


def _refine(step: Step, fields: Fields) -> None:
    envelope = structured(step.attributes.get("message"))
    if not isinstance(envelope, dict):
        return
    fields["input"] = envelope
    del step.attributes["message"]
    message = envelope.get("message") or dig(envelope, "response", "chat_message")
    if isinstance(error := envelope.get("error"), dict):
        step.status = "error"
        step.error = Error(as_text(error.get("error_type")), as_text(error.get("error_message")))
    elif isinstance(messages := envelope.get("messages"), list):
        fields["input"] = [
            {"role": dig(said, "source"), "content": dig(said, "content")} for said in messages
        ]
    elif isinstance(message, dict):
        _read_message(step, fields, message)


def _read_message(step: Step, fields: Fields, message: dict[str, Any]) -> None:
    content = message.get("content")
    if message.get("models_usage"):
        # Every delivery repeats the message; its id lets `misstep_analysis.calls` count it once.
        step.kind, step.usage = "llm", read_usage(message["models_usage"])
        step.marks.append("implied")
        step.attributes["gen_ai.response.id"] = message.get("id")
        key = "tool_calls" if message.get("type") == "ToolCallRequestEvent" else "content"
        fields.update(agent=message.get("source"), output={"role": "assistant", key: content}, input=None)
    elif message.get("type") == "ToolCallExecutionEvent" and isinstance(content, list):
        results = [read_message({**result, "role": "tool"}) for result in content if isinstance(result, dict)]
        fields["input"] = [result for listed in results for result in listed]


DIALECT = Dialect(markers=("recipient_agent_class",), refine=_refine)
