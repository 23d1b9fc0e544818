"""The optional LLM: a sharper description and a second opinion on suspects, once for each pattern."""

from misstep_analysis.review.reviewing import ReviewReport, ReviewSettings, review_patterns

__all__ = ["ReviewReport", "ReviewSettings", "review_patterns"]
