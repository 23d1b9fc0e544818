"""Diagnosis of one trace: a pure function that needs no model, no store and no numerical library."""

from misstep_analysis.diagnosis.summaries import DIAGNOSIS_VERSION, diagnose

__all__ = ["DIAGNOSIS_VERSION", "diagnose"]
