"""Turns a trace into a case."""

from typing import Any

from misstep.model import Error, Trace
from misstep_analysis.calls import resolve
from misstep_analysis.cases.model import Case, Reply
from misstep_analysis.content import text_of
from misstep_analysis.diagnosis.run import Node, Run


def run_of(trace: Trace) -> Run:
    return Run.of(resolve(trace))


def case_of(run: Run, task: str) -> Case:
    """`task` is the summary's excerpt, for which the whole text is found again."""
    context = run.trace.info.context
    first = run.top or run.nodes[0]
    given = first.step.output if first.step.kind == "user" else first.step.input
    spoken = [node.step.output for node in run.nodes if node.step.kind == "user"]
    return Case(
        trace_id=run.trace.trace_id,
        task=(context.task if context else None) or _whole(task, [given, *spoken]) or task,
        input=given,
        context=context,
        replies=[reply_of(node) for node in run.calls],
    )


def reply_of(call: Node) -> Reply:
    step = call.step
    # An error that came back as the result is given back as one.
    raised = step.status == "error" and step.output is None
    error = step.error or Error()
    return Reply(
        tool=call.label,
        arguments=call.arguments,
        output=step.output,
        raises=Error(error.type, error.message, error.status_code) if raised else None,
        seconds=round(call.seconds, 3),
    )


def _whole(excerpt: str, values: list[Any]) -> str | None:
    start = excerpt.removesuffix("…")
    while values:
        value = values.pop(0)
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif start and " ".join(text_of(value).split()).startswith(start):
            return text_of(value)
    return None
