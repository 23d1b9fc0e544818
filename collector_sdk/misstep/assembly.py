"""Builds a trace from its fragments, with the same result in any order and with any repeats."""

from collections.abc import Iterable
from itertools import groupby

import msgspec
from msgspec.structs import asdict

from misstep.model import Fragment, Step, Trace, TraceInfo, Update


def split_by_trace(steps: Iterable[Step], updates: Iterable[Update] = ()) -> list[Fragment]:
    """One fragment for each trace, in order of first appearance."""
    fragments: dict[str, Fragment] = {}
    for step in steps:
        if step.trace_id not in fragments:
            fragments[step.trace_id] = Fragment(step.trace_id)
        fragments[step.trace_id].steps.append(step)
    for update in updates:
        fragments.setdefault(update.trace_id, Fragment(update.trace_id)).updates.append(update)
    return list(fragments.values())


def merge(trace_id: str, fragments: Iterable[Fragment]) -> Fragment:
    """Every step and update once, in order. Of two versions of a step, the later-ending one stays."""
    steps: dict[str, Step] = {}
    updates: dict[bytes, Update] = {}
    for fragment in fragments:
        for step in fragment.steps:
            known = steps.setdefault(step.step_id, step)
            if known is not step and _precedence(step) > _precedence(known):
                steps[step.step_id] = step
        updates.update((msgspec.json.encode(update), update) for update in fragment.updates)
    return Fragment(
        trace_id,
        steps=sorted(steps.values(), key=lambda s: (s.start_ns, s.sequence, -s.end_ns, s.step_id)),
        updates=sorted((updates[key] for key in sorted(updates)), key=lambda update: update.at_ns),
    )


def assemble(trace_id: str, fragments: Iterable[Fragment]) -> Trace:
    """The trace that the fragments describe. They are left unchanged."""
    whole = merge(trace_id, fragments)
    known = {step.step_id for step in whole.steps}
    steps = [
        step
        if step.parent_step_id is None or step.parent_step_id in known
        else msgspec.structs.replace(step, marks=[*step.marks, "orphan"])
        for step in whole.steps
    ]
    return Trace(trace_id, _merge_info(whole), steps)


def _precedence(step: Step) -> tuple[int, int, bytes]:
    encoded = msgspec.json.encode(step)
    return step.end_ns, len(encoded), encoded


def _merge_info(whole: Fragment) -> TraceInfo:
    """Updates outrank steps, and among steps the root and then the earliest speak last."""
    carriers = sorted(whole.steps, key=lambda step: step.parent_step_id is not None)[::-1]
    sources = [step.trace for step in carriers if step.trace] + [update.trace for update in whole.updates]
    info = TraceInfo()
    # OTLP repeats the same facts on every span.
    for source, _ in groupby(sources):
        for name, value in asdict(source).items():
            if isinstance(value, dict):
                setattr(info, name, {**(getattr(info, name) or {}), **value})
            elif value is not None:
                setattr(info, name, value)
    return info
