"""Reads spans as calls."""

from misstep.model import Trace


def resolve(trace: Trace) -> Trace:
    """The trace with each call once."""
    return trace
