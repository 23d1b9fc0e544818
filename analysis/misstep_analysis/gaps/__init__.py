"""Questions that the agents found nothing to answer from, by topic."""

from misstep_analysis.gaps.survey import get_gap, list_gaps, refresh_gaps
from misstep_analysis.gaps.tickets import KnowledgeGap, ticket

__all__ = ["KnowledgeGap", "get_gap", "list_gaps", "refresh_gaps", "ticket"]
