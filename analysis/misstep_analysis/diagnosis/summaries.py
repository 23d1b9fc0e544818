"""Runs the stages of diagnosis in order, and writes down the result."""

from misstep.model import Outcome, Trace, TraceInfo
from misstep_analysis.calls import resolve, totals
from misstep_analysis.content import excerpt, text_of
from misstep_analysis.diagnosis.detectors import detect
from misstep_analysis.diagnosis.emptiness import mark_unrecorded_emptiness
from misstep_analysis.diagnosis.origins import Source
from misstep_analysis.diagnosis.outcomes import judge, stated_outcome
from misstep_analysis.diagnosis.profiles import profile_of, task_of
from misstep_analysis.diagnosis.recovery import mark_cures
from misstep_analysis.diagnosis.repetition import find_loops
from misstep_analysis.diagnosis.run import Run, ids, waste_of
from misstep_analysis.diagnosis.signatures import signature_of
from misstep_analysis.diagnosis.suspects import attribute, path_of
from misstep_analysis.diagnosis.troubles import mark_troubles
from misstep_storage.summary import Origin, Summary, ToolCall

# Raise it whenever a trace could get another summary; stored traces are then diagnosed again.
DIAGNOSIS_VERSION = 2


def examine(resolved: Trace) -> Run:
    """The run with each step's trouble, and whether it was made good."""
    run = Run.of(resolved)
    mark_troubles(run)
    mark_cures(run)
    mark_unrecorded_emptiness(run)
    return run


def diagnose(trace: Trace) -> Summary:
    """The outcome, findings, suspects and signature of a trace, which is left unchanged."""
    resolved = resolve(trace)
    run = examine(resolved)
    loops = find_loops(run)
    verdict = judge(run, loops)
    spent, info = totals(resolved), resolved.info
    summary = Summary(
        trace_id=trace.trace_id,
        outcome=verdict.outcome,
        ending=verdict.ending,
        diagnosis_version=DIAGNOSIS_VERSION,
        name=_name(run),
        task=task_of(run),
        project=info.project or "default",
        user_id=info.user_id,
        session_id=info.session_id,
        release=info.release,
        start_ns=min([step.start_ns for step in trace.steps if step.start_ns], default=0),
        end_ns=max([step.end_ns for step in trace.steps], default=0),
        weight=_weight(info, verdict.outcome),
        step_count=len(trace.steps),
        llm_calls=spent.llm_calls,
        input_tokens=spent.input_tokens,
        output_tokens=spent.output_tokens,
        cost_usd=spent.cost_usd,
        agents=list(dict.fromkeys([step.agent for step in resolved.steps if step.agent])),
        tool_calls=[
            ToolCall(node.label, node.step.start_ns, round(node.seconds * 1000, 1), node.failed)
            for node in run.calls
        ],
        findings=detect(run, loops, verdict),
    )
    seconds = (summary.end_ns - summary.start_ns) / 1e9 if summary.start_ns else 0.0
    source = None
    if verdict.outcome == "failure" and run.nodes:
        source, summary.suspects = attribute(run, verdict)
        summary.signature = signature_of(run, source, summary.task)
        summary.origin = _evidence(source, summary.task)
        summary.waste = waste_of(run.nodes, seconds)
    elif run.wasted:
        lost = sum(finding.waste.seconds for finding in summary.findings if finding.waste)
        summary.waste = waste_of(run.wasted, min(lost, seconds))
    summary.profile = profile_of(run, source.node if source and source.certain else None)
    run.release()
    return summary


def _weight(info: TraceInfo, outcome: Outcome) -> float:
    """A run kept in full stands for the skeletons, of weight 0, whose content could have shown a failure.

    A stated outcome is known for skeletons too, so such runs stand for themselves alone.
    """
    if info.sample_weight is None or stated_outcome(info):
        return 1.0
    return max(info.sample_weight, 1.0 if outcome == "failure" else 0.0)


def _name(run: Run) -> str:
    if run.flat and run.replies:
        return run.replies[0].step.agent or run.replies[0].label
    return (run.top or run.nodes[0]).label if run.nodes else ""


def _evidence(source: Source, task: str) -> Origin:
    node = source.node
    said = (
        node.trouble.message
        if node.failed and node.trouble
        else node.step.reasoning or text_of(node.step.output)
    )
    given = node.call.arguments if node.call else {}
    arguments = {str(key): excerpt(text_of(value), 120) for key, value in list(given.items())[:16]}
    return Origin(
        step_id=node.step.step_id,
        certain=source.certain,
        text=excerpt(said, 240),
        arguments=arguments,
        attempts=source.attempts,
        question=task or max(arguments.values(), key=len, default=None)
        if source.kind == "knowledge_gap"
        else None,
        path=ids(path_of(source)),
    )
