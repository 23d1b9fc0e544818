"""What a detector is given."""

from dataclasses import dataclass

from misstep_analysis.diagnosis.outcomes import Verdict
from misstep_analysis.diagnosis.repetition import Loop
from misstep_analysis.diagnosis.run import Run


@dataclass(slots=True)
class Evidence:
    run: Run
    loops: list[Loop]
    verdict: Verdict
