"""Sends a system's runs through the real ingest and analysis, and scores the result against the truth."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sklearn.metrics import adjusted_rand_score

from benchmarks.simulated.system import System
from misstep_analysis.jobs import analyze
from misstep_api.traces import with_patterns
from misstep_api.wiring import Services
from misstep_storage.contract import TraceFilter

# These kinds have no place in a healthy run unless its scenario expects them.
_ALARMS = {
    "loop",
    "zombie",
    "stall",
    "partial_output",
    "silent_degradation",
    "inconsistent_state",
    "knowledge_gap",
}


@dataclass
class Score:
    precision: float
    recall: float
    rand_index: float
    origin: float
    # The share of runs with every expected finding, and no false alarm.
    findings: float
    cause_found: bool
    causes_invented: list[str]
    # What went wrong, by scenario.
    mistakes: Counter


def score(services: Services, system: System, runs: int, seed: int) -> Score:
    truths = {}
    for request, truth in system.runs(runs, seed):
        services.pipeline.accept_request(request, "otlp-json")
        truths[truth.trace_id] = truth
    analyze(services.store, services.embedder)
    summaries = with_patterns(services, list(services.store.summaries(TraceFilter())))
    pairs = [(truths[summary.trace_id], summary) for summary in summaries]
    caught = [(truth, one) for truth, one in pairs if truth.scenario.fault and one.outcome == "failure"]
    faults_in = defaultdict(Counter)
    for truth, one in caught:
        faults_in[one.pattern_id][truth.scenario.fault] += 1
    causes = {
        (
            faults_in[pattern.id].most_common(1)[0][0] if faults_in[pattern.id] else None,
            cause.attribute,
            cause.value,
        )
        for pattern in services.patterns.ranked().items
        for cause in pattern.causes
    }
    mistakes = _mistakes(pairs, faults_in)
    return Score(
        precision=len(caught) / sum(one.outcome == "failure" for _, one in pairs),
        recall=len(caught) / sum(bool(truth.scenario.fault) for truth in truths.values()),
        rand_index=adjusted_rand_score(
            *zip(*[(t.scenario.fault, one.pattern_id) for t, one in caught], strict=True)
        ),
        origin=sum(one.suspects[0].step_id == truth.origin for truth, one in caught) / len(caught),
        findings=sum(_has_right_findings(truth, one) for truth, one in pairs) / len(pairs),
        cause_found=system.cause in causes,
        causes_invented=sorted(map(str, causes - {system.cause})),
        mistakes=mistakes,
    )


def _has_right_findings(truth, summary):
    found, expected = {finding.kind for finding in summary.findings}, set(truth.scenario.findings)
    return expected <= found and (bool(truth.scenario.fault) or not (found - expected) & _ALARMS)


def _mistakes(pairs, faults_in):
    mistakes = Counter()
    for truth, one in pairs:
        name, fault = truth.scenario.play.__name__, truth.scenario.fault
        if one.outcome != ("failure" if fault else "success"):
            mistakes[name, f"judged {one.outcome}"] += 1
        elif fault and one.suspects[0].step_id != truth.origin:
            mistakes[name, "wrong origin"] += 1
        elif fault and one.pattern_id != max(faults_in, key=lambda key: faults_in[key][fault]):
            mistakes[name, f"split off: {one.signature.message}"] += 1
        elif fault and fault != faults_in[one.pattern_id].most_common(1)[0][0]:
            mistakes[name, "merged with another fault"] += 1
        elif not _has_right_findings(truth, one):
            mistakes[name, f"findings: {sorted({finding.kind for finding in one.findings})}"] += 1
    return mistakes
