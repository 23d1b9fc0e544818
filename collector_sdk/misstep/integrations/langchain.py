"""A callback handler for LangChain and LangGraph."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables.config import var_child_runnable_config

from misstep import faults
from misstep.fields import assign
from misstep.integrations.frameworks import OpenSteps
from misstep.integrations.messages import Message, field, finish_reason, message, plain, thinking, tool_call
from misstep.integrations.openai import count_tokens
from misstep.live import LiveStep, framework_steps

# These nodes are parts of one agent. A node with any other name is taken to be an agent itself.
_AGENT_PARTS = ("agent", "model", "call_model", "chatbot", "llm", "tool", "tools", "__start__")
_REASONS = (("finish_reason",), ("stop_reason",), ("done_reason",), ("incomplete_details", "reason"))
_open = OpenSteps()
framework_steps.append(
    lambda: _open.nearest(field(var_child_runnable_config.get(), "callbacks", "parent_run_id"))
)


class MisstepHandler(BaseCallbackHandler):
    """Pass it in `config={"callbacks": [...]}`. It holds no state, so make one or many."""

    run_inline = True

    @faults.shielded
    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        name, metadata = _name(serialized, details), details.get("metadata") or {}
        is_top = details.get("parent_run_id") is None
        is_node = metadata.get("langgraph_node") == name
        is_plumbing = "langsmith:hidden" in (details.get("tags") or ()) or name.startswith("Runnable")
        if is_plumbing and not is_top:
            _open.pass_over(run_id, _open.parent(details.get("parent_run_id")))
            return
        parent = _open.parent(details.get("parent_run_id"))
        is_agent = is_top or name == metadata.get("lc_agent_name") or (is_node and name not in _AGENT_PARTS)
        # The top run may be one of a batch, or a stream whose reader runs between its turns.
        step = _open.begin(run_id, parent, name, "agent" if is_agent else "step", enter=not is_top)
        step.record(input=_state(inputs))
        if step.outermost:
            session = metadata.get("session_id") or metadata.get("thread_id")
            assign(
                step.run.info, step.snapshot.take({"user_id": metadata.get("user_id"), "session_id": session})
            )

    @faults.shielded
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if step := _open.get(run_id):
            if step.data.input in (None, {"input": ""}):  # A stream's input is known only at its end.
                step.record(input=_state(details.get("inputs")))
            step.record(output=_answer(outputs) if step.data.kind == "agent" else _state(outputs))
        _open.end(run_id)

    @faults.shielded
    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **details: Any
    ) -> None:
        _begin_model(serialized, run_id, details).record(input=_state(messages[0]))

    @faults.shielded
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **details: Any) -> None:
        _begin_model(serialized, run_id, details).record(input=prompts[0])

    @faults.shielded
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if step := _open.get(run_id):
            _read_reply(response, step)
        _open.end(run_id)

    @faults.shielded
    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        arguments = details.get("inputs")
        _begin_call("tool", serialized, run_id, details).record(
            input=input_str if arguments is None else arguments
        )

    @faults.shielded
    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        if step := _open.get(run_id):
            step.record(output=plain(output.content) if isinstance(output, ToolMessage) else _state(output))
            if isinstance(output, ToolMessage) and output.status == "error":
                step.fail(output.text)
        _open.end(run_id)

    @faults.shielded
    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **details: Any) -> None:
        _begin_call("retrieval", serialized, run_id, details).record(input={"query": query})

    @faults.shielded
    def on_retriever_end(self, documents: Sequence[Document], *, run_id: UUID, **details: Any) -> None:
        if step := _open.get(run_id):
            step.record(
                output=[{"content": each.page_content, "metadata": each.metadata} for each in documents]
            )
        _open.end(run_id)

    @faults.shielded
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        _open.end(run_id, error)

    @faults.shielded
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        """A stream that broke, or that its reader left, comes with what it had said."""
        step, response = _open.get(run_id), details.get("response")
        if step and response and any(each.text for choices in response.generations for each in choices):
            _read_reply(response, step)
        _open.end(run_id, error)

    on_tool_error = on_retriever_error = on_chain_error


def _name(serialized: Any, details: dict[str, Any]) -> str:
    return str(details.get("name") or field(serialized, "name") or (field(serialized, "id") or ["chain"])[-1])


def _begin_call(kind: str, serialized: Any, run_id: UUID, details: dict[str, Any]) -> LiveStep:
    parent = _open.parent(details.get("parent_run_id"))
    return _open.begin(run_id, parent, _name(serialized, details), kind, enter=kind != "llm")


def _begin_model(serialized: Any, run_id: UUID, details: dict[str, Any]) -> LiveStep:
    step = _begin_call("llm", serialized, run_id, details)
    step.record(
        model=field(details, "metadata", "ls_model_name") or field(details, "invocation_params", "model")
    )
    return step


@faults.shielded
def _read_reply(response: LLMResult, step: LiveStep) -> None:
    for generation in [each for choices in response.generations for each in choices][:1]:
        said = field(generation, "message")
        about = (generation.generation_info or {}) | (field(said, "response_metadata") or {})
        step.record(
            output=generation.text if said is None else _message(said),
            reasoning=thinking(field(said, "content"))
            or field(said, "additional_kwargs", "reasoning_content"),
            finish_reason=finish_reason(next(filter(None, (field(about, *path) for path in _REASONS)), None)),
            model=about.get("model_name"),
        )
        if usage := field(said, "usage_metadata"):
            step.usage(
                usage["input_tokens"],
                usage["output_tokens"],
                cache_read_tokens=field(usage, "input_token_details", "cache_read"),
                cache_write_tokens=field(usage, "input_token_details", "cache_creation"),
            )
        else:
            count_tokens(field(response.llm_output, "token_usage"), step)


def _message(said: BaseMessage) -> Message:
    asked = (field(said, "tool_calls") or []) + (field(said, "invalid_tool_calls") or [])
    calls = [tool_call(call["id"], call["name"], call["args"]) for call in asked]
    role = field(said, "role") or said.type.removesuffix("MessageChunk").lower()
    return message(role, said.content, calls, name=said.name, tool_call_id=field(said, "tool_call_id"))


def _state(value: Any, depth: int = 2) -> Any:
    """The value, with the messages near its top in the trace model's form."""
    if isinstance(value, BaseMessage):
        return _message(value)
    if depth and isinstance(value, dict):
        return {key: _state(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list) and value and isinstance(value[-1], BaseMessage):
        return [_state(item, 0) for item in value]
    return value


def _answer(outputs: Any) -> Any:
    """An agent's last words if it ended on some, and otherwise its state."""
    messages = field(outputs, "messages")
    last = messages[-1] if isinstance(messages, list) and messages else outputs
    if isinstance(last, BaseMessage) and (said := _message(last))["role"] == "assistant":
        return said if "tool_calls" in said else said["content"]
    return _state(outputs)
