"""Carries pattern ids from one grouping to the next."""

import hashlib
from collections import Counter
from collections.abc import Container, Mapping

from misstep_analysis.grouping.points import Point
from misstep_analysis.patterns.records import Member


def assign_ids(
    clusters: list[list[Point]], before: Mapping[str, Member], fixed: Container[str], in_use: set[str]
) -> dict[str, str]:
    """A pattern id for each fingerprint. New ids are added to `in_use`.

    An id goes to the cluster that holds most of its failures. Members of a `fixed` pattern stay
    where they are, and draw in whatever newly clusters with them.
    """
    assigned: dict[str, str] = {}
    overlaps: Counter[tuple[int, str]] = Counter()
    for number, points in enumerate(clusters):
        for point in points:
            if member := before.get(point.signature.fingerprint):
                overlaps[number, member.pattern_id] += point.count
    heirs: dict[int, str] = {}
    claimed = set()
    for (number, pattern_id), _ in overlaps.most_common():
        if number not in heirs and (pattern_id in fixed or pattern_id not in claimed):
            heirs[number] = pattern_id
            claimed.add(pattern_id)
    for number, points in enumerate(clusters):
        heir = heirs.get(number) or new_id(points[0].signature.fingerprint, in_use)
        for point in points:
            member = before.get(point.signature.fingerprint)
            # Nor may a pattern that a person decided on swallow one that they have seen apart.
            stays = member and (member.pattern_id in fixed or heir in fixed)
            assigned[point.signature.fingerprint] = member.pattern_id if member and stays else heir
    return assigned


def new_id(fingerprint: str, in_use: set[str]) -> str:
    """Follows from the fingerprint, so that the same failures get the same ids in any store."""
    pattern_id = fingerprint[:10]
    while pattern_id in in_use:
        pattern_id = hashlib.blake2b(pattern_id.encode(), digest_size=5).hexdigest()
    in_use.add(pattern_id)
    return pattern_id
