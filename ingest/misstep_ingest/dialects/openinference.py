"""OpenInference: the conventions of Arize's instrumentations."""

import re

from misstep.model import Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.values import as_text

_AGENT_RUN = re.compile(r"\w*Agent\w*\.a?run|(?:ReAct|CodeAct)\.a?forward")
_PRIVATE_METHOD = re.compile(r"\._[a-z]")
_CREW_ROLE = re.compile(r"\brole='([^']{1,200})'")
_CALL_EVENT = re.compile(r"(?:tool\.)?(.+)\.(start|success|error|finish)-\d+")


def _refine(step: Step, fields: Fields) -> None:
    if step.name[-1:].isdigit() and step.kind in ("llm", "tool"):
        _keep_one_event(step, fields)
    elif step.kind == "llm":
        # LlamaIndex gives the kind LLM to every method of a model, even one that prepares a call.
        if _PRIVATE_METHOD.search(step.name) and not fields.keys() & {"input_tokens", "output_messages"}:
            step.kind = "step"
    elif step.kind == "retrieval":
        # A flattened list cannot be empty, so no documents beside a captured query means none were found.
        if "input" in fields and "output" not in fields and step.status == "ok":
            fields.setdefault("documents", [])
    elif step.kind == "step" and _AGENT_RUN.fullmatch(step.name):
        step.kind = "agent"
    elif step.kind == "agent" and "agent" not in fields:
        # CrewAI names the agent of a task only within its input.
        role = step.name.endswith("._execute_core") and _CREW_ROLE.search(as_text(fields.get("input")))
        fields["agent"] = step.attributes.get("graph.node.id") or (role and role[1])


def _keep_one_event(step: Step, fields: Fields) -> None:
    """BeeAI sends a span for each event of a call: a model's has the tokens, a tool's the result."""
    if event := _CALL_EVENT.fullmatch(step.name):
        if step.kind == "tool" and event[2] in ("success", "error"):
            fields.setdefault("tool", event[1])
        elif not fields.keys() & {"input_tokens", "usage_details"} and event[2] != "error":
            step.kind = "step"


DIALECT = Dialect(
    kind_keys=("openinference.span.kind",),
    kinds={
        "llm": "llm",
        "tool": "tool",
        "agent": "agent",
        "retriever": "retrieval",
        "embedding": "embedding",
        "reranker": "reranker",
        "guardrail": "guardrail",
        "evaluator": "evaluator",
        "chain": "step",
        "prompt": "step",
    },
    fields={
        "input": ("input.value",),
        "output": ("output.value",),
        "agent": ("agent.name",),
        "tool": ("tool.name", "tool_call.function.name"),
        "call_id": ("tool.id", "tool_call.id"),
        "model": ("llm.model_name", "embedding.model_name"),
        "input_tokens": ("llm.token_count.prompt",),
        "output_tokens": ("llm.token_count.completion",),
        "cache_read": ("llm.token_count.prompt_details.cache_read",),
        "cache_write": ("llm.token_count.prompt_details.cache_write",),
        "cost": ("llm.cost.total",),
        "finish_reason": ("llm.finish_reason",),
        "prompt_version": ("llm.prompt_template.version",),
    },
    lists={
        "input_messages": ("llm.input_messages",),
        "output_messages": ("llm.output_messages",),
        "documents": ("retrieval.documents",),
    },
    spent=("input.mime_type", "output.mime_type", "llm.token_count.total"),
    markers=("openinference.span.kind",),
    refine=_refine,
)
