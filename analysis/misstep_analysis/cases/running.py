"""Runs the user's agent on a case, with its tools stubbed, and judges the run."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import misstep
from misstep.testing import capture
from misstep.wrapping import intercept_tools
from misstep_analysis.cases.model import Case, Expectation, Fault
from misstep_analysis.cases.recording import run_of
from misstep_analysis.cases.replies import Recording
from misstep_analysis.cases.stubs import Stubs
from misstep_analysis.content import excerpt, text_of
from misstep_analysis.diagnosis import diagnose
from misstep_analysis.diagnosis.outcomes import ENDINGS
from misstep_analysis.diagnosis.run import Run
from misstep_analysis.faults import classify
from misstep_storage.summary import Summary

# Given a case, runs the agent on it and returns the answer. It may be async.
Agent = Callable[[Case], Any]


def check_case(case: Case, agent: Agent) -> list[str]:
    """What is wrong with the agent's run of the case. Nothing, if it passes."""
    recording = Recording(case)
    with capture(redact=False) as captured:
        trace_id = run_agent(case, agent, Stubs(recording.reply_to, case.live_tools))
    [trace] = [trace for trace in captured.traces if trace.trace_id == trace_id]
    run = run_of(trace)
    problems = [
        f"The case has no reply for {tool}. Add one to `replies`, or name the tool in `live_tools`."
        for tool in dict.fromkeys(recording.unrecorded)
    ]
    return [*problems, *_outcome_problems(case, diagnose(trace)), *_unmet(case.expect, run)]


def run_agent(case: Case, agent: Agent, stubs: Stubs) -> str:
    """Runs it as one trace, whose id is returned. Use it under `capture`."""
    # The trace keeps what the agent raised.
    with (
        intercept_tools(stubs.intercept),
        contextlib.suppress(Exception),
        misstep.step("case", input=case.task) as root,
    ):
        result = agent(case)
        root.record(output=asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result)
    return root.trace_id


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def _outcome_problems(case: Case, summary: Summary) -> Iterator[str]:
    signature, origin = summary.signature, summary.origin
    if case.expect.outcome in (None, summary.outcome):
        return
    if not (signature and origin):
        yield f"The outcome is {summary.outcome}, and the case expects {case.expect.outcome}."
        return
    where = signature.tool or signature.step or signature.agent or "the agent"
    evidence = f"The run {ENDINGS[summary.ending]}. {signature.kind} at {where}: {origin.text}"
    if case.fault and _recurs(case.fault, summary):
        yield f"The pattern recurs: {case.fault.title} ({case.fault.pattern_id}). {evidence}"
    else:
        yield f"A new failure appears. {evidence}"


def _recurs(fault: Fault, summary: Summary) -> bool:
    found = summary.signature
    if not found or (found.kind, found.tool) != (fault.kind, fault.tool):
        return False
    return fault.error_class in (None, classify(found.error_type, found.message, found.status_code))


def _unmet(expect: Expectation, run: Run) -> Iterator[str]:
    answer = text_of(run.nodes[0].step.output)
    shown = excerpt(answer)
    yield from (
        f"The answer lacks {text!r}: {shown}" for text in expect.answer_contains if not _holds(answer, text)
    )
    yield from (f"The answer contains {text!r}." for text in expect.answer_lacks if _holds(answer, text))
    called = {call.label for call in run.calls}
    yield from (f"{tool} was never called." for tool in expect.calls if tool not in called)
    for banned in expect.never_calls:
        wanted = banned.arguments.items()
        if any(call.label == banned.tool and wanted <= call.arguments.items() for call in run.calls):
            yield f"{banned.tool} was called, with {excerpt(text_of(banned.arguments or 'any arguments'))}."


def _holds(answer: str, text: str) -> bool:
    return " ".join(text.casefold().split()) in " ".join(answer.casefold().split())
