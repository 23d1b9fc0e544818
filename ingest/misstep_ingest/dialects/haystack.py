"""Haystack's own tracer. Its spans are told apart by name, and by the class of a pipeline's component."""

from typing import Any

from misstep.model import Error, Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.usage import read_usage
from misstep_ingest.values import as_text, dig, first, structured

_CLASS = "haystack.component.type"
_KINDS = {"Generator": "llm", "Retriever": "retrieval", "Embedder": "embedding", "Agent": "agent"}
_INPUTS = ("pipeline.input_data", "component.input", "agent.input", "agent.step.llm.input")
_OUTPUTS = ("pipeline.output_data", "component.output", "agent.output", "agent.step.llm.output")


def _refine(step: Step, fields: Fields) -> None:
    attributes = step.attributes
    if component := as_text(attributes.get("haystack.component.name")):
        step.name = component
        ending = next((ending for ending in _KINDS if as_text(attributes.get(_CLASS)).endswith(ending)), "")
        step.kind = _KINDS.get(ending, step.kind)
    if attributes.get("haystack.tool.error") is True and step.error is None:
        # The tool's own error follows its name and arguments.
        said = as_text(dig(structured(fields.get("output")), "error"))
        step.status, step.error = "error", Error(message=said.partition(". Error: ")[2] or said)
    if step.kind == "tool":
        return
    if messages := dig(structured(fields.get("input")), "messages"):
        fields["input"] = {"messages": messages}
    if isinstance(output := structured(fields.get("output")), dict):
        if step.name == "haystack.pipeline.run" and len(output) == 1:
            [output] = output.values()
        _read_output(step, fields, output)


def _read_output(step: Step, fields: Fields, output: Any) -> None:
    replies = dig(output, "replies")
    reply = replies[0] if isinstance(replies, list) and replies else dig(output, "last_message")
    if reply is None:
        return
    fields["output_messages"] = reply
    del fields["output"]
    # Chat generators put the facts of a call in its reply, and the others beside it.
    beside = dig(output, "meta")
    facts = beside[0] if isinstance(beside, list) and beside else dig(reply, "meta")
    if step.kind == "llm" and isinstance(facts, dict):
        step.usage = read_usage(facts.get("usage"))
        fields.update(model=facts.get("model"), finish_reason=first(facts, "finish_reason", "stop_reason"))


DIALECT = Dialect(
    names={
        "haystack.agent.step.llm": "llm",
        "haystack.chat_generator.run": "llm",
        "haystack.agent.step.tool": "tool",
    },
    fields={
        "input": tuple(f"haystack.{key}" for key in (*_INPUTS, "agent.step.tool.input")),
        "output": tuple(f"haystack.{key}" for key in (*_OUTPUTS, "agent.step.tool.output")),
        "tool": ("haystack.tool.name",),
        "call_id": ("haystack.tool.call.id",),
    },
    spent=("haystack.component.input_spec", "haystack.component.output_spec", "haystack.agent.state_schema"),
    markers=(_CLASS, "haystack.tool.error", *(f"haystack.{key}" for key in (*_INPUTS, *_OUTPUTS))),
    refine=_refine,
)
