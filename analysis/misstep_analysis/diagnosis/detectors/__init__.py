"""Findings. To add a kind, write a function like these and list it in `DETECTORS`."""

from collections.abc import Callable, Iterator

from misstep_analysis.diagnosis.detectors import (
    amplification,
    degradation,
    drift,
    errors,
    hangs,
    loops,
    state,
)
from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.outcomes import Verdict
from misstep_analysis.diagnosis.repetition import Loop
from misstep_analysis.diagnosis.run import Run
from misstep_storage.summary import Finding

DETECTORS: list[Callable[[Evidence], Iterator[Finding]]] = [
    errors.errors,
    amplification.cascades,
    loops.loops,
    hangs.zombies,
    hangs.stalls,
    degradation.partial_outputs,
    degradation.empty_results,
    state.half_finished_writes,
    drift.context_growth,
    drift.confidence_collapse,
    drift.handoffs,
]
_MOST_OF_A_KIND = 5


def detect(run: Run, found_loops: list[Loop], verdict: Verdict) -> list[Finding]:
    evidence = Evidence(run, found_loops, verdict)
    findings: list[Finding] = []
    counts: dict[str, int] = {}
    for detector in DETECTORS:
        for finding in detector(evidence):
            counts[finding.kind] = counts.get(finding.kind, 0) + 1
            if counts[finding.kind] <= _MOST_OF_A_KIND:
                findings.append(finding)
    return findings
