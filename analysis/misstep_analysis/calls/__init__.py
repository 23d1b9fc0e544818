"""Spans are not calls: this package works out which calls a trace really holds."""

from misstep_analysis.calls.resolution import resolve
from misstep_analysis.calls.totals import Totals, totals

__all__ = ["Totals", "resolve", "totals"]
