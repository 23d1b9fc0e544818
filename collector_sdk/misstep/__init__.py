"""Record what LLM agents do, so that Misstep can say where they fail."""

from misstep.annotate import (
    context,
    decide,
    depends_on,
    describe_run,
    event,
    feedback,
    record,
    trace_id,
    usage,
)
from misstep.decorators import agent, step, tool
from misstep.lifecycle import flush, init, shutdown
from misstep.live import LiveStep, current
from misstep.propagation import bind, resume, traceparent

__all__ = [
    "LiveStep",
    "agent",
    "bind",
    "context",
    "current",
    "decide",
    "depends_on",
    "describe_run",
    "event",
    "feedback",
    "flush",
    "init",
    "record",
    "resume",
    "shutdown",
    "step",
    "tool",
    "trace_id",
    "traceparent",
    "usage",
]
