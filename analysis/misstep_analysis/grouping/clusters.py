"""Clusters the signatures of one family with DBSCAN, weighted by how often each occurred."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_analysis.embedding import Vectors
from misstep_analysis.grouping.points import Point, Space

_ERROR_RADIUS = 0.6
_REQUEST_RADIUS = 0.45
# Without a model only nearly equal wordings merge.
_WORDS_RADIUS = 0.15
# DBSCAN needs all pairwise distances, so it sees the commonest signatures, and the rest join their nearest.
_ROUND = 1500
_FEW = 300
# A request seen fewer times than this is no pattern of its own.
_LEAST_REQUESTS = 4


def cluster(points: Sequence[Point], vectors: Mapping[int, Vectors], has_model: bool) -> list[list[Point]]:
    """`points` come commonest first. Each is in exactly one cluster: noise stays, as small clusters."""
    requests = points[0].signature.kind == UNEXPLAINED
    radius = _WORDS_RADIUS if not has_model else _REQUEST_RADIUS if requests else _ERROR_RADIUS
    space, counts = Space(points, vectors), np.array([point.count for point in points])
    # Each cluster is named by the position of one member.
    labels = np.arange(len(points))
    waiting = labels.copy()
    while len(waiting) > 1:
        head, tail = waiting[:_ROUND], waiting[_ROUND:]
        labels[head] = head[_cluster_rows(space, head, counts[head], radius)]
        for start in range(0, len(tail), _ROUND):
            part = tail[start : start + _ROUND]
            distances = space.distances(part, head)
            near = distances.min(axis=1) <= radius
            labels[part[near]] = labels[head[distances.argmin(axis=1)[near]]]
        waiting = tail[labels[tail] == tail]
    members: dict[int, list[Point]] = defaultdict(list)
    for point, label in zip(points, labels.tolist(), strict=True):
        members[label].append(point)
    return _pool_rare(list(members.values())) if requests else list(members.values())


def _cluster_rows(
    space: Space, rows: NDArray[np.intp], counts: NDArray[np.int64], radius: float
) -> NDArray[np.intp]:
    """For each row, the position of the first row of its cluster."""
    distances = space.distances(rows, rows)
    firsts = np.arange(len(rows))
    for inside in _neighbourhoods(distances, counts, radius):
        parts = _unchain(distances[np.ix_(inside, inside)], radius)
        _, first_of_part, part_of = np.unique(parts, return_index=True, return_inverse=True)
        firsts[inside] = inside[first_of_part[part_of]]
    return firsts


def _neighbourhoods(distances: Vectors, counts: NDArray[np.int64], radius: float) -> list[NDArray[np.intp]]:
    """DBSCAN's clusters. A few points go on whole: the result is the same, without a two-second import."""
    if len(distances) <= _FEW:
        return [np.arange(len(distances))]
    from sklearn.cluster import DBSCAN

    found = DBSCAN(eps=radius, min_samples=2, metric="precomputed").fit_predict(
        distances, sample_weight=counts
    )
    return [np.flatnonzero(found == label) for label in range(found.max() + 1)]


def _unchain(distances: Vectors, radius: float) -> NDArray[np.intp]:
    """DBSCAN joins two faults if one message lies between them; average linkage parts them again."""
    if distances.max() <= radius:
        return np.zeros(len(distances), dtype=np.intp)
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(distances[np.triu_indices(len(distances), 1)], "average")
    parts: NDArray[np.intp] = fcluster(tree, radius, "distance")
    return parts


def _pool_rare(clusters: list[list[Point]]) -> list[list[Point]]:
    """Rare requests share only what was done, and make one pool."""
    rest = [point for members in clusters if not _is_common(members) for point in members]
    return [*filter(_is_common, clusters), *([rest] if rest else [])]


def _is_common(members: list[Point]) -> bool:
    return sum(point.count for point in members) >= _LEAST_REQUESTS
