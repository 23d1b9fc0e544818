"""Messages in any vendor's shape, rewritten in the one shape of `misstep.model.Step`.

Covers OpenAI (chat and Responses), Anthropic, Gemini, Bedrock, LangChain, Haystack, Vercel AI and
the OpenTelemetry GenAI parts. Besides the model's keys, a message may carry `reasoning` and `is_error`.
"""

from typing import Any

from misstep_ingest.values import as_name, as_text, first, structured

Message = dict[str, Any]

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "user", "assistant")
_CALL_TYPES = {"tool_use", "tool_call", "tool-call", "function_call", "server_tool_use", "mcp_tool_use"}
_RESULT_TYPES = {
    "tool_result",
    "tool-result",
    "tool_call_response",
    "function_call_output",
    "mcp_tool_result",
}
_THOUGHT_TYPES = {"thinking", "reasoning", "redacted_thinking"}
_TEXT_TYPES = {"", "text", "input_text", "output_text", "summary_text", "refusal"}
# Gemini, Bedrock and Haystack name a part by its only key.
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "tool_call")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult", "tool_call_result")
_CALL_ID_KEYS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id", "id")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("role"), str):
        return "content" in value or "parts" in value or "tool_calls" in value or "function_call" in value
    kind = str(value.get("type"))
    return kind in _CALL_TYPES or kind in _RESULT_TYPES


def read_messages(value: Any) -> list[Message] | None:
    """The messages that a value holds, or None if it is something else."""
    messages = []
    for item in value if type(value) is list else [value]:
        if is_message(item) or is_message(item := from_langchain(item)):
            messages += read_message(item)
    return messages or None


def from_langchain(value: Any) -> Any:
    """LangChain writes a message as a pair, or under `kwargs` or `data`, with its role as a type."""
    if isinstance(value, list) and len(value) == 2 and value[0] in _LANGCHAIN_TYPES:
        return {"role": value[0], "content": value[1]}
    if not isinstance(value, dict) or "role" in value:
        return value
    fields = first(value, "kwargs", "data") or value
    if not isinstance(fields, dict) or "content" not in fields:
        return value
    path = value.get("id")
    kind = str(path[-1]) if "lc" in value and isinstance(path, list) and path else str(value.get("type"))
    role = kind.removesuffix("Chunk").removesuffix("Message").lower()
    return {**fields, "role": role} if role in _LANGCHAIN_TYPES else value


def read_message(raw: dict[str, Any]) -> list[Message]:
    """One message, or several where the original bundles tool results."""
    role, content = as_name(raw.get("role")), raw.get("content")
    # Most messages are a role and one text, and skip the general case.
    if len(raw) == 2 and role:
        parts = raw.get("parts", content)
        text = _text_of(parts[0]) if type(parts) is list and len(parts) == 1 else content
        if type(text) is str:
            return [{"role": _ROLES.get(role, role), "content": text}]
    if role is None and content is None:
        # The Responses API lists calls and results beside the messages.
        return _assemble({"role": "assistant"}, {}, [raw])
    message = {"role": _ROLES.get(role, role) if role else "assistant"}
    if name := as_name(raw.get("name")):
        message["name"] = name
    return _assemble(message, raw, raw.get("parts") if content is None else content)


def _read_call(raw: dict[str, Any]) -> dict[str, Any]:
    function = raw["function"] if isinstance(raw.get("function"), dict) else raw
    return {
        "id": as_name(first(raw, *_CALL_ID_KEYS)),
        "name": as_name(first(function, "name", "toolName", "tool_name")) or "",
        "arguments": structured(first(function, "arguments", "args", "input", "parameters")),
    }


def plain_text(content: Any) -> Any:
    """A list of text parts as one text. Other content is returned as it is."""
    if isinstance(content, list) and content:
        texts = list(map(_text_of, content))
        if None not in texts:
            return "\n".join(text or "" for text in texts)
    return content


def _assemble(message: Message, raw: dict[str, Any], content: Any) -> list[Message]:
    listed = structured(raw.get("tool_calls") or [raw.get("function_call")])
    calls = (
        [_read_call(call) for call in listed if isinstance(call, dict)] if isinstance(listed, list) else []
    )
    thoughts = [text for key in ("reasoning_content", "reasoning") if type(text := raw.get(key)) is str]
    results: list[Message] = []
    if isinstance(content, list):
        texts = _sort_parts(content, calls, results, thoughts)
        content = plain_text(content) if message["role"] == "tool" and not results else "\n".join(texts)
    if results and not content and not calls:
        return results
    if message["role"] == "tool":
        return [*results, _result(raw, content)]
    content = raw.get("refusal") if content is None else content
    # No content and no calls means that the content was not captured.
    message["content"] = None if content is None and not calls else as_text(content)
    if calls:
        message["tool_calls"] = calls
    if any(thoughts):
        message["reasoning"] = "\n".join(thoughts)
    return [message, *results] if calls else [*results, message]


def _sort_parts(
    parts: list[Any], calls: list[dict[str, Any]], results: list[Message], thoughts: list[str]
) -> list[str]:
    """Adds each part to the list of its kind, and returns the texts."""
    texts = []
    for part in parts:
        if not isinstance(part, dict):
            texts.append(as_text(part))
            continue
        kind = str(part.get("type", ""))
        if kind in _THOUGHT_TYPES or part.get("thought") is True:
            thoughts.append(as_text(first(part, "thinking", "text", "content")))
        elif (text := _text_of(part)) is not None:
            texts.append(text)
        elif isinstance(found := part if kind in _CALL_TYPES else first(part, *_CALL_KEYS), dict):
            call = _read_call(found)
            # LangChain lists a call both as a part and under `tool_calls`.
            if call["id"] is None or all(call["id"] != known["id"] for known in calls):
                calls.append(call)
        elif isinstance(found := part if kind in _RESULT_TYPES else first(part, *_RESULT_KEYS), dict):
            results.append(_result(found, first(found, "content", "response", "result", "output")))
        else:
            texts.append(f"[{kind}]" if kind else as_text(part))
    return texts


def _text_of(part: Any) -> str | None:
    if type(part) is not dict or part.get("thought"):
        return None
    kind = str(part.get("type", ""))
    text = first(part, "text", "content", "refusal") if kind else part.get("text")
    return text if kind in _TEXT_TYPES and isinstance(text, str) else None


def _result(raw: dict[str, Any], content: Any) -> Message:
    if isinstance(call := raw.get("origin"), dict):  # Haystack's result holds the call that it answers.
        raw = {**call, **raw}
    failed = first(raw, "is_error", "isError", "error") is True or raw.get("status") == "error"
    if isinstance(content, dict) and content.keys() == {"type", "value"}:  # Vercel AI's typed output
        failed, content = failed or str(content["type"]).startswith("error"), content["value"]
    message = {"role": "tool", "content": plain_text(content)}
    if call_id := as_name(first(raw, *_CALL_ID_KEYS)):
        message["tool_call_id"] = call_id
    if name := as_name(first(raw, "name", "toolName", "tool_name")):
        message["name"] = name
    if failed:
        message["is_error"] = True
    return message
