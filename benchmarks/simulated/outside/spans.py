"""A run as a tree of spans on a made-up clock, exported by the OpenTelemetry SDK."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@dataclass
class Span:
    kind: str
    name: str
    given: object
    start: float
    end: float = 0
    output: object = None
    error: tuple[str, str] | None = None
    finish: str = "stop"
    children: list[Span] = field(default_factory=list)
    span_id: str = ""


class Recording:
    def __init__(self, start):
        self.now = start
        self.open = [Span("", "", None, start)]

    @contextmanager
    def span(self, kind, name, given, seconds=0.01):
        span = Span(kind, name, given, self.now)
        self.open[-1].children.append(span)
        self.open.append(span)
        self.now += seconds
        yield span
        self.open.pop()
        span.end = self.now
        self.now += 0.005

    def leaf(self, kind, name, given, output=None, error=None, seconds=0.4):
        with self.span(kind, name, given, seconds) as span:
            span.output, span.error = output, error
        return span


def text(value):
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def genai(span, model):
    def message(role, value):
        part = {"type": "text", "content": text(value)}
        return value and text([{"role": role, "parts": [part]}])

    if span.kind in ("tool", "retriever"):
        return f"execute_tool {span.name}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": span.name,
            "gen_ai.tool.call.arguments": text(span.given),
            "gen_ai.tool.call.result": text(span.output),
        }
    said = {
        "gen_ai.input.messages": message("user", span.given),
        "gen_ai.output.messages": message("assistant", span.output),
    }
    if span.kind == "agent":
        named = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": span.name}
        return f"invoke_agent {span.name}", said | named
    return f"chat {model}", said | {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.response.finish_reasons": [span.finish],
        "gen_ai.usage.input_tokens": 900,
        "gen_ai.usage.output_tokens": 60,
    }


def plain(span):
    return {"input.value": text(span.given), "output.value": text(span.output)}


def openinference(span, model):
    found = plain(span) | {"openinference.span.kind": span.kind.upper()}
    if span.kind == "tool":
        found["tool.name"] = span.name
    if span.kind == "retriever":
        del found["output.value"]
        for rank, document in enumerate(span.output or []):
            found[f"retrieval.documents.{rank}.document.content"] = document
    if span.kind == "llm":
        found["llm.model_name"], found["llm.finish_reason"] = model, span.finish
        found["llm.token_count.prompt"], found["llm.token_count.completion"] = 900, 60
    return span.name, found


def sparse(span, model):
    key = {"agent": "gen_ai.agent.name", "llm": "gen_ai.request.model"}
    name = model if span.kind == "llm" else span.name
    found = plain(span) | {key.get(span.kind, "gen_ai.tool.name"): name}
    if span.finish != "stop":
        found["gen_ai.response.finish_reasons"] = [span.finish]
    return span.name, found


def export(root, dialect, labels):
    """The run's finished spans. Sets each span's id."""
    resource = Resource({"service.name": "agents", "service.version": labels["release"]})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    tracer = provider.get_tracer("agents")

    def emit(span, context):
        name, attributes = dialect(span, labels["model"])
        if span is root:
            attributes |= {key: value for key, value in labels.items() if "." in key}
        attributes = {key: value for key, value in attributes.items() if value is not None}
        live = tracer.start_span(name, context, attributes=attributes, start_time=ns(span.start))
        span.span_id = f"{live.get_span_context().span_id:016x}"
        for child in span.children:
            emit(child, trace.set_span_in_context(live))
        if span.error:
            live.set_status(trace.StatusCode.ERROR, span.error[1])
            if dialect is not sparse:
                raised = {"exception.type": span.error[0], "exception.message": span.error[1]}
                live.add_event("exception", raised, ns(span.end))
        live.end(ns(span.end))

    emit(root, None)
    return exporter.get_finished_spans()


def ns(seconds):
    return int(seconds * 1e9)
