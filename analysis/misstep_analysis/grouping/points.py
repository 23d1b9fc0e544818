"""Signatures as points to cluster, and how far apart two of them are."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from misstep_analysis.content import canonical, name_parts, without_greeting, words
from misstep_analysis.diagnosis.masking import MASK
from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_analysis.embedding import Vectors
from misstep_analysis.faults import BY_STATUS, EXTERNAL, REFUSALS, SELF_EXPLAINING, classify
from misstep_analysis.grouping.glossary import in_english
from misstep_storage.summary import Signature
from misstep_storage.words import UNSPACED_RUN

_VAGUE_TYPES = {"Exception", "Error", "RuntimeError", "ValueError", "ToolError", "ToolException", "APIError"}
_WORD_SLOTS = 512
# So far that no average over a cluster brings the two together.
_NEVER = 1e7


@dataclass(slots=True)
class Point:
    signature: Signature
    count: int
    # A trace that has this signature.
    trace_id: str


def family_of(signature: Signature) -> str:
    """Signatures of different families never share a pattern. The calling agent is no part of it."""
    # Agents that pass a job round in a circle are one loop, whoever began it.
    step = None if signature.kind == "loop" else signature.step
    parts = (signature.kind, signature.tool, step)
    return hashlib.blake2b(canonical(parts), digest_size=8).hexdigest()


def fault_of(signature: Signature) -> str | None:
    if not signature.kind.endswith("_error"):
        return None
    return classify(signature.error_type, signature.message, signature.status_code)


def is_one_fault(points: Sequence[Point]) -> bool:
    """Whether a family is one pattern as it stands, so that no message need be embedded."""
    kind = points[0].signature.kind
    faults = {fault_of(point.signature) for point in points}
    worded = kind.endswith("_error") or kind == UNEXPLAINED
    return len(points) == 1 or not worded or (len(faults) == 1 and faults <= SELF_EXPLAINING)


def wording(signature: Signature, multilingual: bool) -> str | None:
    """The text to embed, or None if the model could make nothing of it."""
    text = without_greeting(MASK.sub(" ", signature.message))
    readable = text if multilingual else in_english(text)
    if readable is None:
        return None
    if signature.kind != UNEXPLAINED:
        # Every error of `refund_order` speaks of refunds and orders, which would make them all look alike.
        topic = {part.rstrip("s") for part in name_parts(signature.tool or "")}
        readable = " ".join(word for word in readable.split() if word.lower().rstrip("s.,:") not in topic)
    return (
        " ".join(readable.replace("_", " ").split())
        or " ".join(name_parts(signature.error_type or ""))
        or None
    )


class Space:
    """Distances between the points of one family. `vectors` holds those that have one, by position."""

    def __init__(self, points: Sequence[Point], vectors: Mapping[int, Vectors]) -> None:
        signatures = [point.signature for point in points]
        self._meanings = np.zeros((len(points), len(next(iter(vectors.values()), [0]))), dtype=np.float32)
        for at, vector in vectors.items():
            self._meanings[at] = vector
        # Shared words stand in for meaning wherever the model is missing or cannot read the script.
        self._by_words = np.array(
            [at not in vectors or bool(UNSPACED_RUN.search(one.message)) for at, one in enumerate(signatures)]
        )
        self._words = np.stack([_word_vector(one) for one in signatures]) if self._by_words.any() else None
        self._traits = [(_codes(values), same, other) for values, same, other in _traits(signatures)]

    def distances(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Vectors:
        likeness = self._meanings[rows] @ self._meanings[columns].T
        if self._words is not None:
            either = self._by_words[rows, None] | self._by_words[None, columns]
            likeness = np.maximum(likeness, either * (self._words[rows] @ self._words[columns].T))
        distances: Vectors = 1 - likeness
        for codes, same, other in self._traits:
            if codes.any():
                mine, theirs = codes[rows, None], codes[None, columns]
                shift = np.where(mine == theirs, np.float32(same), np.float32(other))
                distances += shift * ((mine > 0) & (theirs > 0))
        distances[rows[:, None] == columns[None, :]] = 0
        return np.maximum(distances, 0)


def _traits(signatures: Sequence[Signature]) -> list[tuple[Sequence[object], float, float]]:
    """Each signature's value, and what an equal and a different value add to the cosine distance.

    None on either side adds nothing.
    """
    faults = [fault_of(one) for one in signatures]
    plain = [fault if fault in SELF_EXPLAINING else None for fault in faults]
    types = [None if one.error_type in _VAGUE_TYPES else one.error_type for one in signatures]
    return [
        (plain, -2, 0),
        # A service that is down may refuse connections or let them time out.
        (["unreachable" if fault == "timeout" else fault for fault in plain], 0, _NEVER),
        (faults, -0.12, 0.3),
        ([None if fault in REFUSALS | SELF_EXPLAINING else fault for fault in faults], -0.3, 0.3),
        # A date that is missing and a date that is wrong share most of their words, and need different fixes.
        ([fault and fault == "missing" for fault in faults], 0, 0.4),
        # A type that the whole family shares, such as an API client's one error, tells little.
        (types, -0.2 if len(set(types)) > 1 else -0.1, 0.1),
        ([one.subject for one in signatures], -0.3, 0.4),
        ([BY_STATUS.get(one.status_code or 0, one.status_code) for one in signatures], -0.15, _NEVER),
        # What a tool says of its own rules is hardly a way of saying that it is down.
        ([fault and fault in EXTERNAL for fault in faults], 0, 0.5),
    ]


def _word_vector(signature: Signature) -> Vectors:
    vector = np.zeros(_WORD_SLOTS, dtype=np.float32)
    text = MASK.sub(" ", signature.message)
    for word in (words(text) | set("".join(UNSPACED_RUN.findall(text)))) or {signature.error_type or ""}:
        vector[zlib.crc32(word.encode()) % _WORD_SLOTS] = 1
    unit: Vectors = vector / np.linalg.norm(vector)
    return unit


def _codes(values: Sequence[object]) -> NDArray[np.int32]:
    """A number for each distinct value, and 0 for None."""
    numbers: dict[object, int] = {None: 0}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int32)
