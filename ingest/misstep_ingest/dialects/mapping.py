"""Turns spans into steps. Each span is read alone, so the order and split of arrival cannot matter."""

import logging
import re
from collections.abc import Iterable
from typing import Any

from misstep.model import Error, Step
from misstep_ingest.dialects import envelopes, genai
from misstep_ingest.dialects.dialect import Fields
from misstep_ingest.dialects.endings import is_handoff, read_control_flow, read_failure, tool_failure
from misstep_ingest.dialects.facts import RunFacts
from misstep_ingest.dialects.plan import KINDS, NAMED_KINDS, plan_for
from misstep_ingest.messages import read_messages
from misstep_ingest.otlp.span import Span
from misstep_ingest.usage import make_usage, read_finish_reason
from misstep_ingest.values import as_name, as_number, as_text, structured

_AGENT_DECORATION = re.compile(
    r"^(?:invoke_(?:agent|workflow)(?: |$)|execute_task |agent_run \[|agent run: '?)"
    r"|(?:\]|'|\.a?run|\.a?forward|\.agent|\.workflow|\._execute_core| run)$"
)
_TOOL_DECORATION = re.compile(r"^(?:execute_tool |running tool: |tool[.:] ?)|\.(?:tool|__call__|acall)$")
# LangChain's instrumentations call anything an agent that has the word in its name.
_NOT_AN_AGENT = re.compile(r"^agent$|OutputParser$|^Runnable")
# A name with a UUID or an event number in it would make every run a new agent.
_INSTANCE_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-|\.[a-z_]+-\d+$")
_EMPTY = (None, "{}", "N/A")

log = logging.getLogger(__name__)


def to_steps(spans: Iterable[Span]) -> list[Step]:
    """A span that defeats its dialect is kept as it came, and marked "unmapped"."""
    steps = []
    facts = RunFacts({})
    for span in spans:
        if span.resource is not facts.resource:
            facts = RunFacts(span.resource)
        step = _bare_step(span)
        try:
            _map(step, span, facts)
        except Exception:
            # Senders do not retry a 500, so one odd span would cost them the whole request.
            log.exception("span %s of trace %s could not be mapped", span.span_id, span.trace_id)
            step = _bare_step(span)
            step.status, step.marks = "error" if span.failed else "ok", ["unmapped"]
        steps.append(step)
    return steps


def _bare_step(span: Span) -> Step:
    parent = span.parent_id if span.parent_id and span.parent_id != "0000000000000000" else None
    return Step(
        span.trace_id,
        span.span_id,
        parent,
        span.name,
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        attributes=span.attributes.copy(),
    )


def _map(step: Step, span: Span, facts: RunFacts) -> None:
    attributes = step.attributes
    if span.events:
        step.events = genai.lift_content(span.events, attributes)
    plan = plan_for(tuple(attributes))
    fields = plan.take(attributes)
    step.kind = _declared_kind(plan.kind_keys, attributes) or _apparent_kind(span.name, fields)
    if span.failed or fields.get("error_type"):
        read_failure(step, span, fields)
    for refine in plan.refiners:
        refine(step, fields)
    if step.error or step.events or "status_message" in fields:
        read_control_flow(step, fields)
    _READERS.get(step.kind, _read_other)(step, fields)
    _read_common(step, span, fields)
    step.trace = facts.of(fields, step.parent_step_id is None)


def _declared_kind(keys: list[str], attributes: dict[str, Any]) -> str | None:
    """A value that no dialect knows stays among the attributes."""
    declared = None
    for key in keys:
        value = attributes[key]
        if type(value) is str and (kind := KINDS.get(value) or KINDS.get(value.strip('"').lower())):
            del attributes[key]
            declared = declared or kind
    return declared


def _apparent_kind(name: str, fields: Fields) -> str:
    if name in NAMED_KINDS:
        return NAMED_KINDS[name]
    if "tool" in fields:
        return "tool"
    if "documents" in fields:
        return "retrieval"
    operation, _, target = name.partition(" ")
    if target and operation in genai.DIALECT.kinds:
        return genai.DIALECT.kinds[operation]
    if "model" in fields or ("input_tokens" in fields and "agent" not in fields):
        return "llm"
    return "agent" if "agent" in fields and as_text(fields["agent"]) in name else "step"


def _read_common(step: Step, span: Span, fields: Fields) -> None:
    if step.usage is None and ("input_tokens" in fields or "output_tokens" in fields):
        get = fields.get
        step.usage = make_usage(
            get("input_tokens"), get("output_tokens"), get("cache_read"), get("cache_write")
        )
    if "cost" in fields and step.usage:
        step.usage.cost_usd = as_number(fields["cost"])
    if "agent" in fields:
        step.agent = as_name(fields["agent"]) or step.agent
    if "model" in fields:
        step.model = as_name(fields["model"])
    if "confidence" in fields:
        step.confidence = as_number(fields["confidence"])
    if span.cut:
        step.marks.append("cut")
    if span.links:
        step.depends_on = span.links
    if span.scope and step.kind in ("llm", "tool"):
        # Shows later that two instrumentations recorded one call.
        step.attributes["otel.scope.name"] = span.scope


def _read_llm(step: Step, fields: Fields) -> None:
    get = fields.get
    step.finish_reason = read_finish_reason(get("finish_reason"))
    if prompt := get("input_messages") or get("input"):
        step.input = envelopes.prompt_of(prompt, get("instructions"))
    elif "instructions" in fields:
        step.attributes["gen_ai.system_instructions"] = fields["instructions"]
    if (reply := get("output_messages") or get("output")) is not None:
        envelopes.read_reply(step, reply)
    if step.finish_reason == "interrupt":
        step.status = "paused"


def _read_agent(step: Step, fields: Fields) -> None:
    if _NOT_AN_AGENT.search(step.name) and not fields.get("agent"):
        step.kind = "step"
    else:
        name = "" if _INSTANCE_NAME.search(step.name) else _AGENT_DECORATION.sub("", step.name)
        step.agent = as_name(fields.get("workflow")) or name or None
    _read_other(step, fields)


def _read_tool(step: Step, fields: Fields) -> None:
    step.tool = as_name(fields.get("tool")) or _TOOL_DECORATION.sub("", step.name)
    step.input = envelopes.arguments_of(_own(fields, "input"))
    step.output, failed = envelopes.result_of(_own(fields, "output"))
    if failed and step.status == "ok":
        step.status, step.error = "error", Error()
    if step.error:
        step.error.message = tool_failure(step.error.message, step.output)
    if call_id := fields.get("call_id"):
        step.attributes["gen_ai.tool.call.id"] = call_id
    if is_handoff(step):
        step.kind = "handoff"


def _own(fields: Fields, side: str) -> Any:
    """A tool's input or output, which some senders dress as a message."""
    if side in fields or (dressed := fields.get(f"{side}_messages")) in _EMPTY:
        return fields.get(side)
    message = (read_messages(structured(dressed)) or [{"content": dressed}])[-1]
    return message["tool_calls"][0]["arguments"] if "tool_calls" in message else message["content"]


def _read_retrieval(step: Step, fields: Fields) -> None:
    step.tool = as_name(fields.get("tool"))
    step.input = envelopes.arguments_of(fields.get("input"))
    step.output = envelopes.documents_of(fields.get("documents", fields.get("output")))


def _read_other(step: Step, fields: Fields) -> None:
    if "finish_reason" in fields or "input_messages" in fields or "output_messages" in fields:
        _read_llm(step, {key: value for key, value in fields.items() if key not in ("input", "output")})
    # Beside a whole state, messages are only an extract of it.
    if "input" in fields:
        step.input = envelopes.state_of(fields["input"])
    if "output" in fields:
        step.output = envelopes.state_of(fields["output"])
    if "tool" in fields:
        step.tool = as_name(fields["tool"])


_READERS = {"llm": _read_llm, "agent": _read_agent, "tool": _read_tool, "retrieval": _read_retrieval}
