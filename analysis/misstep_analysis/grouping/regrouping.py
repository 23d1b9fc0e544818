"""Gives each signature a pattern, redoing only the families that have new members."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import batched

from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_analysis.embedding import Embedder, VectorCache
from misstep_analysis.grouping.clusters import cluster
from misstep_analysis.grouping.identities import assign_ids
from misstep_analysis.grouping.points import Point, family_of, is_one_fault, wording
from misstep_analysis.grouping.themes import with_themes
from misstep_analysis.patterns.records import Member, Records, Specimen
from misstep_analysis.patterns.samples import all_of_the_rare
from misstep_storage.contract import Store, TraceFilter

_BATCH = 500
# Reading this many summaries of a signature costs less than a query for one.
_RARE = 5


def regroup(store: Store, embedder: Embedder, counts: Mapping[str, int]) -> dict[str, Member]:
    """`counts` holds the failures of each fingerprint. Returns the place of every one ever seen."""
    records = Records(store)
    members = dict(records.members.items())
    fresh = [fingerprint for fingerprint in counts if fingerprint not in members]
    outdated = {
        members[key].family for key in counts if key in members and members[key].model != embedder.name
    }
    if not fresh and not (outdated and embedder.available()):
        return members
    has_model = embedder.available()
    specimens = _specimens(store, fresh, counts)
    changed = {family_of(specimen.signature) for specimen in specimens.values()}
    changed |= outdated if has_model else set()
    known = [key for key in counts if key in members and members[key].family in changed]
    specimens |= _specimens(store, known, counts)
    decided = {key for key, _ in records.decisions.items()}
    # A new version of diagnosis may word a signature anew. The old one then passes on what was decided.
    retired = [key for key, one in members.items() if one.pattern_id in decided and one.family in changed]
    for batch in batched((key for key in retired if key not in counts), _BATCH):
        specimens |= records.specimens.get_many(batch)
    families: dict[str, list[Point]] = defaultdict(list)
    for key in sorted(specimens, key=lambda key: (-counts.get(key, 0), key)):
        specimen = specimens[key]
        families[family_of(specimen.signature)].append(
            Point(specimen.signature, counts.get(key, 0), specimen.trace_id)
        )

    in_use = {member.pattern_id for member in members.values()}
    # Without the model, what it once merged must not fall apart.
    fixed = decided if has_model else set(in_use)
    in_use |= fixed
    moved = {}
    for family, points in families.items():
        clusters = _cluster_family(store, embedder if has_model else None, points)
        for key, pattern_id in assign_ids(clusters, members, fixed, in_use).items():
            member = Member(pattern_id, family, embedder.name if has_model else "")
            if members.get(key) != member:
                moved[key] = member
    records.members.put_many(moved)
    return members | moved


def _cluster_family(store: Store, embedder: Embedder | None, points: list[Point]) -> list[list[Point]]:
    if is_one_fault(points):
        return [points]
    if embedder is None:
        return cluster(points, {}, has_model=False)
    texts = [wording(point.signature, embedder.multilingual) for point in points]
    sources = {text: point.trace_id for text, point in zip(texts, points, strict=True) if text}
    vectors = VectorCache(store, embedder).vectors(sources)
    placed = {at: vectors[text] for at, text in enumerate(texts) if text}
    requests = points[0].signature.kind == UNEXPLAINED
    return cluster(points, placed if requests else with_themes(placed, embedder), has_model=True)


def _specimens(store: Store, fingerprints: list[str], counts: Mapping[str, int]) -> dict[str, Specimen]:
    """The signature behind each fingerprint, fetched from a trace if it is new or was erased."""
    stored = Records(store).specimens
    found: dict[str, Specimen] = {}
    for batch in batched(fingerprints, _BATCH):
        found |= stored.get_many(batch)
    missing = [key for key in fingerprints if key not in found]
    summaries = list(all_of_the_rare(store, [key for key in missing if counts[key] <= _RARE]))
    for key in missing:
        if counts[key] > _RARE:
            summaries += store.summaries(TraceFilter(signatures=(key,)), limit=1)
    fetched = {
        summary.signature.fingerprint: Specimen(summary.signature, summary.trace_id)
        for summary in summaries
        if summary.signature
    }
    stored.put_many(fetched, {key: [specimen.trace_id] for key, specimen in fetched.items()})
    return found | fetched
