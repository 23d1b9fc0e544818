"""Handlers for LlamaIndex's instrumentation: agents, workflows, engines, models, tools and retrievers."""

import inspect
import weakref
from functools import cache
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events.exception import ExceptionEvent
from llama_index.core.instrumentation.events.llm import LLMChatEndEvent, LLMCompletionEndEvent
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.tools import BaseTool, ToolOutput
from llama_index.core.workflow import StopEvent, Workflow
from llama_index_instrumentation import get_dispatcher

from misstep import faults
from misstep.integrations import anthropic, openai
from misstep.integrations.frameworks import OpenSteps
from misstep.integrations.messages import Message, field, finish_reason, message, tool_call
from misstep.live import LiveStep

# Every other span is plumbing. Each method also has forms with `a`, `stream_` and `astream_` in front.
_RECORDED: tuple[tuple[type, tuple[str, ...], str], ...] = (
    (BaseLLM, ("chat", "complete"), "llm"),
    (BaseTool, ("call", "__call__"), "tool"),
    (BaseRetriever, ("retrieve",), "retrieval"),
    (Workflow, ("run",), "agent"),
    (BaseQueryEngine, ("query",), "agent"),
    (BaseChatEngine, ("chat",), "agent"),
)
_PREFIXES = ("", "a", "stream_", "astream_")
_ACTIVE_AGENT = "misstep.llamaindex.agent"
_INSTANCE = "misstep.llamaindex.instance"
_open = OpenSteps()


@cache
def instrument_llamaindex() -> None:
    """Records everything that LlamaIndex does in this process from now on. Twice is the same as once."""
    get_dispatcher().add_span_handler(_Spans())
    get_dispatcher().add_event_handler(_StreamEnds())


class _Spans(NullSpanHandler):
    @faults.shielded
    def span_enter(self, id_: str, bound_args: Any, instance: Any = None, **details: Any) -> None:  # type: ignore[override]
        parent, kind = _open.parent(details.get("parent_id")), _kind(id_, instance)
        if parent and (agent := field(bound_args.arguments, "ev", "current_agent_name")):
            parent.run.state[_ACTIVE_AGENT] = agent
        # A method often calls its sibling, as `achat` does `chat`, and that is one step.
        if kind is None or (parent and parent.run.state.get((_INSTANCE, parent.id)) == id(instance)):
            _open.pass_over(id_, parent)
            return
        name = field(instance, "metadata", "name") if kind == "tool" else field(instance, "name")
        step = _open.begin(id_, parent, str(name or type(instance).__name__), kind, enter=kind != "llm")
        step.run.state[_INSTANCE, step.id] = id(instance)
        step.record(input=_input(kind, bound_args))
        if kind != "agent":
            step.record(agent=step.run.state.get(_ACTIVE_AGENT))
        if kind == "llm":
            step.record(model=field(instance, "model"))

    @faults.shielded
    def span_exit(self, id_: str, bound_args: Any, result: Any = None, **details: Any) -> None:  # type: ignore[override]
        step = _open.get(id_)
        if step and step.data.kind == "llm" and (inspect.isgenerator(result) or inspect.isasyncgen(result)):
            weakref.finalize(result, _open.end, id_)
            return
        if step:
            _read(result, step)
        _open.end(id_)

    @faults.shielded
    def span_drop(self, id_: str, bound_args: Any, err: Any = None, **details: Any) -> None:  # type: ignore[override]
        _open.end(id_, err)


class _StreamEnds(BaseEventHandler):
    """A streaming call's span closes before its first token, so its step ends with these events."""

    @faults.shielded
    def handle(self, event: Any, **details: Any) -> None:
        if isinstance(event, LLMChatEndEvent | LLMCompletionEndEvent | ExceptionEvent):
            step = _open.get(event.span_id)
            if step and step.data.kind == "llm":
                _read(field(event, "response"), step)
                _open.end(event.span_id, field(event, "exception"))


def _kind(span_id: str, instance: Any) -> str | None:
    method = span_id.partition("-")[0].rpartition(".")[2]
    for base, methods, kind in _RECORDED:
        if isinstance(instance, base) and any(
            method == prefix + name for prefix in _PREFIXES for name in methods
        ):
            return kind
    return None


def _input(kind: str, call: inspect.BoundArguments) -> Any:
    if kind == "tool":
        return {"args": call.args, **call.kwargs} if call.args else call.kwargs
    if start := call.arguments.get("start_event"):
        return str(asked) if (asked := start.get("user_msg")) else dict(start.items()) | start.model_dump()
    first = call.args[0] if call.args else None
    if kind == "llm":
        return first if isinstance(first, str) else [_message(each) for each in first or ()]
    return {"query": field(first, "query_str") or first}


@faults.shielded
def _read(result: Any, step: LiveStep) -> None:
    if result is None:
        return
    if step.data.kind == "llm":
        _read_reply(result, step)
    elif step.data.kind == "retrieval":
        step.record(output=[{"content": each.get_content(), "score": each.score} for each in result])
    elif isinstance(result, ToolOutput):
        step.record(output=result.content if result.raw_output is None else result.raw_output)
        if result.is_error:
            step.fail(result.content)
    else:
        step.record(output=_answer(result))


def _answer(result: Any) -> Any:
    """Never `str(result)`, which would consume a streamed answer. That one stays unknown."""
    if isinstance(result, StopEvent):
        result = result.result
    if "Streaming" in type(result).__name__:
        return None
    answer = getattr(result, "response", result)
    return answer.content if isinstance(answer, ChatMessage) else answer


def _read_reply(reply: Any, step: LiveStep) -> None:
    choice = (field(reply.raw, "choices") or [None])[0]
    blocks = field(reply, "message", "blocks") or []
    step.record(
        output=_message(reply.message) if hasattr(reply, "message") else reply.text,
        reasoning="".join(each.content or "" for each in blocks if each.block_type == "thinking") or None,
        finish_reason=finish_reason(field(choice, "finish_reason") or field(reply.raw, "stop_reason")),
    )
    usage = field(reply.raw, "usage") or reply.additional_kwargs
    provider = openai if field(usage, "cache_read_input_tokens") is None else anthropic
    provider.count_tokens(usage, step)


def _message(said: ChatMessage) -> Message:
    asked: list[Any] = [each for each in said.blocks if each.block_type == "tool_call"]
    calls = [tool_call(each.tool_call_id, each.tool_name, each.tool_kwargs) for each in asked]
    return message(
        said.role.value, said.content, calls, tool_call_id=said.additional_kwargs.get("tool_call_id")
    )
