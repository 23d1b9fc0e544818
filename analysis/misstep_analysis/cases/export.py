"""Chooses representative failures of a pattern, and makes cases of them."""

from collections.abc import Sequence

from misstep.model import Trace
from misstep_analysis.blame import blamed_arguments, refusal_class
from misstep_analysis.calls import resolve
from misstep_analysis.cases.model import Call, Case, Expectation, Fault, Spare
from misstep_analysis.cases.recording import case_of, reply_of, run_of
from misstep_analysis.content import excerpt, overlap, text_of, words
from misstep_analysis.diagnosis import diagnose
from misstep_analysis.diagnosis.run import Node, Run
from misstep_analysis.diagnosis.summaries import examine
from misstep_analysis.grouping.points import fault_of
from misstep_analysis.patterns import Pattern, PatternBook
from misstep_analysis.value_shapes import shared_format
from misstep_storage.contract import Page, Store, TraceFilter
from misstep_storage.summary import Summary

MOST_CASES = 100

_CANDIDATES = 300
_SUCCESSES = 20


def export_cases(store: Store, pattern_id: str, limit: int = 5) -> Page[Case]:
    """Up to `limit` cases, as unlike each other as the pattern's latest failures allow."""
    book = PatternBook(store)
    pattern = book.get(pattern_id)
    where = TraceFilter(signatures=tuple(book.fingerprints(pattern.id)))
    candidates = [one for one in store.summaries(where, _CANDIDATES) if one.task]
    chosen = {one.trace_id: one for one in _varied(candidates, limit)}
    good_calls = _good_calls(store, pattern)
    cases = [
        _case(stored.trace(), chosen[stored.content.trace_id], pattern, good_calls)
        for stored in store.read(list(chosen))
    ]
    note = f"{len(cases)} of {pattern.count:,} failures."
    return Page(items=cases, note=note if cases else "No run of this pattern recorded what it was asked.")


def _varied(failures: Sequence[Summary], count: int) -> list[Summary]:
    """The latest, and then each time the one least like those chosen."""
    features = [words(one.task) | {one.signature.fingerprint if one.signature else ""} for one in failures]
    likeness = dict.fromkeys(range(len(failures)), 0.0)
    chosen: list[Summary] = []
    while likeness and len(chosen) < count:
        pick = min(likeness, key=likeness.__getitem__)
        chosen.append(failures[pick])
        likeness = {
            place: max(known, overlap(features[place], features[pick]))
            for place, known in likeness.items()
            if place != pick
        }
    return chosen


def _good_calls(store: Store, pattern: Pattern) -> dict[str, list[Node]]:
    """Calls that went well, in successful runs that used the pattern's tool and in any others."""
    near, any_ = (
        [one.trace_id for one in store.summaries(TraceFilter(outcome="success", tool=tool), _SUCCESSES)]
        for tool in (pattern.tool, None)
    )
    calls: dict[str, list[Node]] = {}
    for stored in store.read(list(dict.fromkeys(near + any_))):
        for call in examine(resolve(stored.trace())).calls:
            if not call.trouble and call.step.output is not None:
                calls.setdefault(call.label, []).append(call)
    return calls


def _case(trace: Trace, failure: Summary, pattern: Pattern, good_calls: dict[str, list[Node]]) -> Case:
    assert failure.signature
    assert failure.origin
    run, signature = run_of(trace), failure.signature
    case = case_of(run, failure.task)
    case.fault = Fault(
        pattern_id=pattern.id,
        title=pattern.title,
        kind=signature.kind,
        tool=signature.tool,
        error_class=fault_of(signature),
    )
    for tool, calls in good_calls.items():
        # Other arguments cure a refusal, but are no way round an outage or an empty knowledge base.
        if tool != signature.tool or refusal_class(failure):
            blamed = blamed_arguments(failure) if tool == signature.tool else []
            case.spares.append(_spare(calls, blamed))
    trace.info.outcome = trace.info.feedback = None
    if diagnose(trace).outcome != "failure":
        case.expect = _something_else(run, run.by_id[failure.origin.step_id])
    return case


def _spare(calls: Sequence[Node], blamed: Sequence[str]) -> Spare:
    reply = reply_of(calls[0])
    accepts = {}
    for name in blamed:
        known = shared_format([text_of(call.arguments.get(name)) for call in calls])
        accepts[name] = known.pattern if known else "(?s).+"
    return Spare(tool=reply.tool, output=reply.output, seconds=reply.seconds, accepts=accepts)


def _something_else(run: Run, origin: Node) -> Expectation:
    """Only a person's verdict made this run a failure, so diagnosis alone would pass it unchanged."""
    if origin.call:
        return Expectation(never_calls=[Call(tool=origin.call.label, arguments=origin.call.arguments)])
    return Expectation(answer_lacks=[excerpt(run.answer, 200).removesuffix("…")] if run.answer else [])
