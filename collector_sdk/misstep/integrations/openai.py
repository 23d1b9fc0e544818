"""Records the Chat Completions and Responses calls of an OpenAI client, or of any compatible server."""

from typing import Any

from misstep.integrations.clients import instrument
from misstep.integrations.messages import Message, field, finish_reason, message, tool_call
from misstep.live import LiveStep

# Compatible servers differ on where they put the model's reasoning.
_REASONING = ("reasoning_content", "reasoning")


def wrap_openai[C](client: C) -> C:
    """Returns the same client, sync or async. Each model call that it makes is now an `llm` step."""
    return instrument(client, {"/chat/completions": _Chat, "/responses": _Responses})


class _Chat:
    def __init__(self) -> None:
        self._pieces: dict[str, list[str]] = {name: [] for name in ("content", "refusal", *_REASONING)}
        self._calls: list[Message] = []
        self._call_at: dict[int | None, Message] = {}
        self._last: Any = None
        self._usage = self._finish_reason = None

    def messages(self, body: dict[str, Any]) -> list[Any]:
        return [_chat_message(each) for each in body.get("messages", [])]

    def add(self, event: Any) -> None:
        self._last, self._usage = event, field(event, "usage") or self._usage
        for choice in field(event, "choices") or []:
            if choice.index:
                continue
            self._finish_reason = choice.finish_reason or self._finish_reason
            for name, pieces in self._pieces.items():
                pieces.append(field(choice, "delta", name) or "")
            for piece in field(choice, "delta", "tool_calls") or []:
                self._add_to_call(piece)

    def _add_to_call(self, piece: Any) -> None:
        call = self._call_at.get(piece.index)
        # Some servers give every call the same index, or none.
        if call is None or (piece.id and piece.id != call["id"]):
            call = self._call_at[piece.index] = {"id": piece.id, "function": {"name": "", "arguments": ""}}
            self._calls.append(call)
        for name in call["function"]:
            call["function"][name] += field(piece, "function", name) or ""

    def streamed(self) -> Any:
        said = {name: "".join(pieces) for name, pieces in self._pieces.items()}
        choice = {
            "message": {**said, "tool_calls": self._calls},
            "finish_reason": self._finish_reason,
        }
        return self._last and {"choices": [choice], "usage": self._usage, "model": self._last.model}

    def read(self, reply: Any, step: LiveStep) -> None:
        for choice in (field(reply, "choices") or [])[:1]:
            said = field(choice, "message")
            step.record(
                output=_chat_message(said),
                reasoning=next(filter(None, (field(said, name) for name in _REASONING)), None),
                finish_reason=finish_reason(field(choice, "finish_reason")),
                model=field(reply, "model") or None,
            )
        count_tokens(field(reply, "usage"), step)


class _Responses:
    def __init__(self) -> None:
        self._response: Any = None
        self._text: list[str] = []
        self._error: Any = None

    def messages(self, body: dict[str, Any]) -> list[Any]:
        given = body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        instructions = [message("system", body["instructions"])] if body.get("instructions") else []
        return instructions + [each for item in items if (each := _item_message(item))]

    def add(self, event: Any) -> None:
        self._response = field(event, "response") or self._response
        if event.type == "response.output_text.delta":
            self._text.append(event.delta)
        elif event.type == "error":  # The client yields it like any other event.
            self._error = event

    def streamed(self) -> Any:
        if self._text and not field(self._response, "output"):
            return {"output": [{"role": "assistant", "content": self._text}]}
        return self._response or self._error

    def read(self, reply: Any, step: LiveStep) -> None:
        items = field(reply, "output") or []
        said = [each for item in items if (each := _item_message(item))]
        calls = [call for each in said for call in each.get("tool_calls", [])]
        completed = ("tool_calls" if calls else "stop") if field(reply, "status") == "completed" else None
        step.record(
            output=message("assistant", [each["content"] for each in said], calls),
            reasoning="\n".join(part.text for item in items for part in _thoughts(item)) or None,
            finish_reason=finish_reason(field(reply, "incomplete_details", "reason")) or completed,
            model=field(reply, "model"),
        )
        if problem := field(reply, "error", "message") or field(self._error, "message"):
            step.fail(problem)
        count_tokens(field(reply, "usage"), step)


def count_tokens(usage: Any, step: LiveStep) -> None:
    """The two APIs name the same counts differently."""
    for read, written in (("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens")):
        if field(usage, read) is not None:
            step.usage(
                field(usage, read),
                field(usage, written),
                cache_read_tokens=field(usage, f"{read}_details", "cached_tokens"),
                cache_write_tokens=field(usage, f"{read}_details", "cache_write_tokens"),
            )
            return


def _chat_message(said: Any) -> Message:
    calls = [
        _call(field(call, "id"), field(call, "function") or field(call, "custom"))
        for call in field(said, "tool_calls") or []
    ]
    content = field(said, "content") or field(said, "refusal")
    role = field(said, "role") or "assistant"
    return message(role, content, calls, name=field(said, "name"), tool_call_id=field(said, "tool_call_id"))


def _call(call_id: str | None, call: Any) -> Message:
    """A custom tool takes text as its `input`, and a built-in one has only its type for a name."""
    given = (field(call, name) for name in ("arguments", "input", "action", "actions", "operation"))
    arguments = next((each for each in given if each is not None), None)
    return tool_call(call_id, field(call, "name") or field(call, "type"), arguments)


def _thoughts(item: Any) -> list[Any]:
    is_reasoning = field(item, "type") == "reasoning"
    return (field(item, "summary") or field(item, "content") or []) if is_reasoning else []


def _item_message(item: Any) -> Message | None:
    """An item with a `call_id` is a call that the user's code is to make, or its result."""
    if call_id := field(item, "call_id"):
        if (field(item, "type") or "").endswith("_output"):
            return message("tool", field(item, "output"), tool_call_id=call_id)
        return message("assistant", "", [_call(call_id, item)])
    return message(field(item, "role"), field(item, "content")) if field(item, "role") else None
