"""Failure patterns: what they are, what causes them, what they cost, and what people decided."""

from misstep_analysis.patterns.book import PatternBook
from misstep_analysis.patterns.model import Pattern, Status, Transition

__all__ = ["Pattern", "PatternBook", "Status", "Transition"]
