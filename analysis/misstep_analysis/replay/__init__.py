"""Plays recorded traffic against the user's agent, with the faults that production has seen."""

from misstep_analysis.replay.playing import Plan, replay
from misstep_analysis.replay.resilience import Resilience

__all__ = ["Plan", "Resilience", "replay"]
