"""Signatures as points to cluster, and how far apart two of them are."""

import hashlib
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from misstep_analysis.content import CJK_RUN, canonical, name_parts, words
from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_analysis.embedding import Vectors
from misstep_analysis.faults import SELF_EXPLAINING, classify
from misstep_analysis.grouping.glossary import in_english
from misstep_storage.summary import Signature

_MASK = re.compile(r"<\w+>")
_GREETING = re.compile(r"^(?:(?:hi|hello|hey|bonjour|good \w+)(?: there)?|你好|您好)\W+", re.IGNORECASE)
_VAGUE_TYPES = {"Exception", "Error", "RuntimeError", "ValueError", "ToolError", "ToolException", "APIError"}
_BROAD_CLASSES = {"missing", "not_found", "invalid"}
_WORD_SLOTS = 512
# What the parts of two signatures add to the cosine distance of their messages.
_SAME_CLASS, _OTHER_CLASS = -0.12, 0.15
_SAME_NARROW_CLASS, _OTHER_NARROW_CLASS = -0.3, 0.3
_SAME_TYPE, _OTHER_TYPE = -0.2, 0.1
_SAME_SUBJECT, _OTHER_SUBJECT = -0.3, 0.4
# So far that no average over a cluster brings two status codes together.
_SAME_STATUS, _OTHER_STATUS = -0.15, 1e7


@dataclass(slots=True)
class Point:
    signature: Signature
    count: int
    # A trace that has this signature.
    trace_id: str


def family_of(signature: Signature) -> str:
    """Signatures of different families never share a pattern. The calling agent is no part of it."""
    fault = fault_of(signature)
    alone = signature.kind == UNEXPLAINED and signature.tool is None
    # Agents that pass a job round in a circle are one loop, whoever began it.
    step = None if signature.kind == "loop" else signature.step
    parts = (
        signature.kind,
        signature.tool,
        step,
        fault in SELF_EXPLAINING and fault,
        alone and signature.agent,
    )
    return hashlib.blake2b(canonical(parts), digest_size=8).hexdigest()


def fault_of(signature: Signature) -> str | None:
    if not signature.kind.endswith("_error"):
        return None
    return classify(signature.error_type, signature.message, signature.status_code)


def is_one_fault(signature: Signature) -> bool:
    """Whether its whole family is one pattern, so that no message need be read."""
    worded = signature.kind.endswith("_error") or signature.kind == UNEXPLAINED
    return not worded or fault_of(signature) in SELF_EXPLAINING


def wording(signature: Signature, multilingual: bool) -> str | None:
    """The text to embed, or None if the model could make nothing of it."""
    text = _GREETING.sub("", _MASK.sub(" ", signature.message))
    readable = text if multilingual else in_english(text)
    if readable is None:
        return None
    if signature.kind != UNEXPLAINED:
        # Every error of `refund_order` speaks of refunds and orders, which would make them all look alike.
        topic = set(name_parts(signature.tool or ""))
        readable = " ".join(word for word in readable.split() if word.lower().strip(".,:") not in topic)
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
            [at not in vectors or bool(CJK_RUN.search(one.message)) for at, one in enumerate(signatures)]
        )
        self._words = np.stack([_word_vector(one) for one in signatures]) if self._by_words.any() else None
        types = [None if one.error_type in _VAGUE_TYPES else one.error_type for one in signatures]
        faults = [fault_of(one) for one in signatures]
        self._traits = [
            (_codes(faults), _SAME_CLASS, _OTHER_CLASS),
            (
                _codes([None if fault in _BROAD_CLASSES else fault for fault in faults]),
                _SAME_NARROW_CLASS,
                _OTHER_NARROW_CLASS,
            ),
            # A type that the whole family shares, such as an API client's one error, tells nothing.
            (_codes(types), _SAME_TYPE if len(set(types)) > 1 else _SAME_TYPE / 2, _OTHER_TYPE),
            (_codes([one.subject for one in signatures]), _SAME_SUBJECT, _OTHER_SUBJECT),
            (_codes([one.status_code for one in signatures]), _SAME_STATUS, _OTHER_STATUS),
        ]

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


def _word_vector(signature: Signature) -> Vectors:
    vector = np.zeros(_WORD_SLOTS, dtype=np.float32)
    text = _MASK.sub(" ", signature.message)
    for word in (words(text) | set("".join(CJK_RUN.findall(text)))) or {signature.error_type or ""}:
        vector[zlib.crc32(word.encode()) % _WORD_SLOTS] = 1
    unit: Vectors = vector / np.linalg.norm(vector)
    return unit


def _codes(values: Sequence[object]) -> NDArray[np.int32]:
    """A number for each distinct value, and 0 for None."""
    numbers: dict[object, int] = {None: 0}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int32)
