"""Marks each step that went wrong, whether or not it said so."""

from misstep.model import Error
from misstep_analysis.content import calls_in, text_of
from misstep_analysis.diagnosis import results
from misstep_analysis.diagnosis.run import Node, Run, Trouble


def mark_troubles(run: Run) -> None:
    for node in run.nodes:
        node.trouble = _trouble(node)
        if node.trouble:
            node.failed = node.trouble.kind == "error"
            run.troubled.append(node)


def _trouble(node: Node) -> Trouble | None:
    step = node.step
    if step.status == "error" or (step.error and step.status == "ok" and step.output is None):
        return _raised(node)
    if step.status != "ok":
        return None
    if step.kind == "llm":
        return _judge_reply(node)
    if step.output is None:
        return None
    if node.is_call:
        return results.judge_call(node)
    # What a plain step with steps inside it returns is only theirs, passed on.
    if step.kind == "agent" or (step.kind == "step" and not node.children and not node.call):
        return results.judge_stage(node)
    return None


def _raised(node: Node) -> Trouble:
    error = node.step.error or Error()
    message = error.message or text_of(node.step.output)[:400]
    return results.read_error(message, error.type, error.status_code)


def _judge_reply(node: Node) -> Trouble | None:
    step = node.step
    if step.finish_reason == "length":
        return Trouble("truncated", "the reply was cut off at the token limit", silent=True)
    if step.finish_reason == "content_filter":
        return Trouble("error", "the reply was stopped by a content filter", silent=True)
    if step.output is None or calls_in(step.output):
        return None
    text = text_of(step.output)
    if not text and step.finish_reason == "stop":
        return Trouble("empty", "the model's reply was empty", silent=True)
    return results.broken_off(node, text) if text[:1] in ("{", "[") else None
