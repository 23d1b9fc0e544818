"""Which common kinds of error a message resembles.

An embedding mostly says what a message is about. "Too heavy" and "over the weight limit" share little of
that, yet both are nearer to "too large" than to any other theme, and so are brought closer.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from misstep_analysis.embedding import Embedder, Vectors

# One theme a line, in a few wordings.
_THEMES = """
rate limit exceeded|too many requests|usage quota used up|sending too quickly
authentication failed|invalid credentials|access token expired|not logged in
permission denied|not allowed to access this|insufficient rights
timed out|took too long to respond|no response in time
cannot connect to the server|service is unavailable|host could not be reached|connection lost
internal server error|unexpected failure in the backend
response could not be parsed|invalid JSON
deadlock|could not get a lock|locked by another process
modified by someone else|version conflict|out of date, reload
already exists|duplicate|was already done|name is taken
insufficient funds|balance too low
declined|rejected by the issuer
out of stock|none left|no availability|no capacity|fully booked
is required|missing argument|must not be empty
not found|does not exist|no match|unknown id
invalid format|not a valid value|wrong format
too large|too long|too many|exceeds the maximum|over the limit
not supported|unsupported type|not accepted|not recognised
has expired|too old|no longer valid|deadline has passed
out of memory|cannot allocate memory
disk is full|no space left
blocked|suspended|frozen|disabled
ambiguous|more than one match
does not match|mismatch|differs from
wrong character encoding|cannot decode bytes
"""
_WORDINGS = [theme.split("|") for theme in _THEMES.strip().splitlines()]
# What resembling the very same themes takes off the cosine distance.
_PULL = 0.15


def with_themes(vectors: Mapping[int, Vectors], embedder: Embedder) -> dict[int, Vectors]:
    """Each vector, lengthened by the themes that it is nearer to than to most."""
    if not vectors:
        return {}
    meanings = np.stack(list(vectors.values()))
    nearness = np.stack([(meanings @ theme.T).max(axis=1) for theme in _embedded(embedder)], axis=1)
    themes = np.maximum(nearness - nearness.mean(axis=1, keepdims=True), 0) ** 2
    themes *= _PULL**0.5 / np.maximum(np.linalg.norm(themes, axis=1, keepdims=True), 1e-9)
    return dict(zip(vectors, np.hstack([meanings, themes]), strict=True))


@lru_cache(maxsize=1)
def _embedded(embedder: Embedder) -> list[Vectors]:
    return [embedder.embed(wordings) for wordings in _WORDINGS]
