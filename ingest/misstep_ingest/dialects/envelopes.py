"""Takes prompts, replies, arguments and results out of the objects that frameworks wrap them in."""

import ast
from typing import Any

from misstep.model import Step
from misstep_ingest.messages import Message, plain_text, read_messages
from misstep_ingest.usage import read_finish_reason, read_usage
from misstep_ingest.values import as_text, dig, first, structured

_LONGEST_LITERAL = 20_000
_CALL_KEYS = {"args", "kwargs", "sanitize_inputs_outputs"}
_MCP_KEYS = {"content", "isError", "is_error", "structuredContent", "meta", "_meta"}
_DOCUMENT_KEYS = ("documents", "nodes", "results")


def prompt_of(value: Any, instructions: Any = None) -> Any:
    """A list of messages, or the value itself if it holds none."""
    held = value = structured(value)
    if type(value) is dict and "role" not in value:
        held = first(value, "messages", "contents", "input", "prompt")
        instructions = instructions or value.get("system") or dig(value, "config", "system_instruction")
        if isinstance(held, str):
            held = [{"role": "user", "content": held}]
        elif isinstance(held, list) and len(held) == 1 and isinstance(_head(_head(held)), dict):
            held = held[0]  # LangChain sends a batch of one conversation.
    messages = read_messages(held)
    if messages is None:
        return value
    if instructions and messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": as_text(plain_text(structured(instructions)))})
    # Langfuse lists the tools on offer as if they had spoken.
    while messages and messages[-1]["role"] == "tool" and _is_definition(messages[-1]):
        messages.pop()
    return messages


def read_reply(step: Step, value: Any) -> None:
    """Sets a step's output, and whatever else the reply says that the attributes did not."""
    held = value = structured(value)
    if type(value) is dict:
        step.usage = step.usage or read_usage(value.get("usage"))
        choice = _head(_head(first(value, "choices", "candidates", "generations"))) or value
        held = _message_of(choice) if isinstance(choice, dict) else None
    else:
        choice = value[-1] if type(value) is list and value else None
    if step.finish_reason is None and type(choice) is dict:
        reason = first(choice, "finish_reason", "stop_reason", "finishReason")
        step.finish_reason = read_finish_reason(reason or dig(choice, "incomplete_details", "reason"))
    messages = read_messages(held)
    if messages is None:
        step.output = value
        return
    # One reply may come as several items, while an agent may report its whole conversation.
    reply = _joined(messages) if step.kind == "llm" and len(messages) > 1 else messages[-1]
    step.reasoning = reply.pop("reasoning", None)
    step.output = reply if "tool_calls" in reply or reply["role"] == "tool" else reply["content"]


def state_of(value: Any) -> Any:
    """The input or output of a chain. A state that is only a conversation becomes its messages."""
    value = structured(value)
    if type(value) is dict and len(value) == 1 and "messages" in value:
        return read_messages(value["messages"]) or value
    if type(value) is dict and len(value) == 1 and "input_args" in value:
        return value["input_args"]  # DSPy's
    if type(value) is dict and "raw" in value and "json_dict" in value:
        return value["raw"]  # CrewAI's output, beside parsed copies of it.
    return value


def arguments_of(value: Any) -> Any:
    value = structured(value)
    if type(value) is str and value.startswith("{'") and len(value) < _LONGEST_LITERAL:
        value = _python_literal(value)
    if type(value) is dict and "kwargs" in value and value.keys() <= _CALL_KEYS:
        positional, named = value.get("args"), value["kwargs"]
        if not positional:
            return named
        if not named and isinstance(positional, list) and len(positional) == 1:
            return positional[0]
        return {"args": positional, "kwargs": named}
    return value


def result_of(value: Any) -> tuple[Any, bool]:
    """A tool's own result, and whether its envelope says that it failed."""
    value = structured(value)
    if type(value) is list:
        return structured(plain_text(value) if all(map(_is_text_part, value)) else value), False
    if type(value) is not dict:
        return value, False
    message = value.get("kwargs") or value.get("data") or value
    if isinstance(message, dict) and "content" in message and "tool_call_id" in message:
        return structured(plain_text(message["content"])), message.get("status") == "error"
    failed = first(value, "isError", "is_error") is True
    if "raw_output" in value and "tool_name" in value:
        return structured(value["raw_output"]), failed
    if isinstance(value.get("content"), list) and value.keys() <= _MCP_KEYS:
        return structured(plain_text(value["content"])), failed
    return value, failed


def documents_of(value: Any) -> Any:
    value = structured(value)
    if (
        isinstance(value, dict)
        and len(value) == 1
        and isinstance(held := first(value, *_DOCUMENT_KEYS), list)
    ):
        return held
    return value


def _head(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else value


def _message_of(choice: dict[str, Any]) -> Any:
    if "role" in choice or "lc" in choice:
        return choice
    content = choice.get("content")
    if isinstance(content, dict) or "content" not in choice:
        return first(choice, "message", "content", "output", "messages") or choice
    return {**choice, "role": "assistant"}


def _joined(messages: list[Message]) -> Message:
    said = [message for message in messages if message["role"] == "assistant"] or messages
    texts = [text for message in said if (text := as_text(message["content"]))]
    reply: Message = {"role": "assistant", "content": "\n".join(texts)}
    if calls := [call for message in said for call in message.get("tool_calls", ())]:
        reply["tool_calls"] = calls
    if thoughts := [message["reasoning"] for message in said if "reasoning" in message]:
        reply["reasoning"] = "\n".join(thoughts)
    return reply


def _is_definition(message: Message) -> bool:
    content = message["content"]
    return len(message) == 2 and isinstance(content, dict) and ("function" in content or "name" in content)


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and "text" in part and part.keys() <= {"type", "text"}


def _python_literal(text: str) -> Any:
    try:
        return structured(as_text(ast.literal_eval(text)))
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return text
