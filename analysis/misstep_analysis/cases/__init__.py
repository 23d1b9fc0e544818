"""Recorded runs as test cases. Running one needs no store and no numerical library."""

from misstep_analysis.cases.model import Case, load_case, save_cases
from misstep_analysis.cases.running import Agent, check_case

__all__ = ["Agent", "Case", "check_case", "load_case", "save_cases"]
