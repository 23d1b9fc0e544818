"""Sorts questions into topics, by meaning where the model can read them and else by their words."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from misstep.redaction import PLACEHOLDER
from misstep_analysis.content import words
from misstep_analysis.embedding import Embedder, VectorCache, Vectors
from misstep_storage.contract import Store
from misstep_storage.words import UNSPACED_RUN

# Mean cosine distances within a topic.
_MEANING_RADIUS, _WORDS_RADIUS = 0.62, 0.85
# Linkage needs all pairwise distances, so it sees the commonest questions, and the rest join their nearest.
_LINKED = 1500
_MOST_TERMS = 2000
_IDS = re.compile(r"[A-Za-z#-]*\d{4}[\w-]*", re.ASCII)
_FILLER_TEXT = """a about an and any anything are as at be by can could did do does for from get has have
hello hi how i if in is it know me much my need of on or please s should t tell thanks that the there this
to us want was we what when where which who why will with would you your
请问 可以 怎么 如何 什么 是否 你们 我的 是什 能不 不能 有没 没有 多少"""
_FILLER = frozenset(_FILLER_TEXT.split())


def gist(question: str) -> str:
    """The question without the ids and personal details that differ between its askers."""
    return " ".join(_IDS.sub(" ", PLACEHOLDER.sub(" ", question)).split()) or question


def terms(question: str) -> set[str]:
    return words(question) - _FILLER


def sort_into_topics(store: Store, embedder: Embedder, sources: Mapping[str, str]) -> list[list[str]]:
    """`sources` maps each question, commonest first, to a trace. A topic's most typical comes first."""
    readable = {
        question: trace_id
        for question, trace_id in sources.items()
        if embedder.multilingual or 3 * sum(map(len, UNSPACED_RUN.findall(question))) < len(question)
    }
    usable = len(readable) > 1 and embedder.available()
    meanings = VectorCache(store, embedder).vectors(readable) if usable else {}
    known = [question for question in sources if question in meanings]
    rest = [question for question in sources if question not in meanings]
    topics = _link(known, np.array([meanings[question] for question in known]), _MEANING_RADIUS)
    return topics + _link(rest, _word_vectors(rest), _WORDS_RADIUS)


def _word_vectors(questions: Sequence[str]) -> Vectors:
    held = [{term.removesuffix("s") for term in terms(question)} for question in questions]
    counts = Counter(term for found in held for term in sorted(found))
    columns = {
        term: place for place, (term, count) in enumerate(counts.most_common(_MOST_TERMS)) if count > 1
    }
    vectors = np.zeros((len(questions), len(columns)), dtype=np.float32)
    for row, found in enumerate(held):
        vectors[row, [columns[term] for term in found if term in columns]] = max(len(found), 1) ** -0.5
    return vectors


def _link(questions: Sequence[str], vectors: Vectors, radius: float) -> list[list[str]]:
    if len(questions) < 2:
        return [[question] for question in questions]
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    head, tail = vectors[:_LINKED], vectors[_LINKED:]
    distances = squareform(np.maximum(1 - head @ head.T, 0), checks=False)
    labels = fcluster(linkage(distances, "average"), radius, "distance") - 1
    centres = np.array([head[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    likeness = tail @ centres.T
    alone = len(centres) + np.arange(len(tail))
    labels = np.concatenate(
        [labels, np.where(likeness.max(axis=1) >= 1 - radius, likeness.argmax(axis=1), alone)]
    )
    topics = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        typical = np.round(vectors[rows] @ vectors[rows].mean(axis=0), 4)
        topics.append([questions[row] for row in rows[np.argsort(-typical, kind="stable")]])
    return topics
