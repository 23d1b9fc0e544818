"""Finds the traces worth reading for a text search.

The index knows which parts have the words, but not whether one step has them all. Checking a part costs
half as much as reading its trace, and most parts fail the check when the words are rare.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

from misstep_storage.cursors import Position, make_cursor, read_cursor
from misstep_storage.elastic.connection import UNSTORED, Connection, Json
from misstep_storage.elastic.parts import NEWEST_FIRST, Parts
from misstep_storage.words import Candidates, TextQuery

LARGEST_BATCH = 250

# A server may refuse a query of over 1,024 clauses. Candidates are checked against every word anyway.
_MOST_TERMS = 200

# A part's time and id.
Place = tuple[int, str]


class _Hit(NamedTuple):
    trace_id: str
    index_name: str
    place: Place


@dataclass
class CandidateSearch:
    """`covered` picks, from some trace ids, those that pass the search's filter."""

    connection: Connection
    index: str
    parts: Parts
    query: TextQuery
    covered: Callable[[Collection[str]], Collection[str]]

    def batches(self, cursor: str | None, size: int) -> Iterator[Candidates]:
        """Each trace once, at its newest part in which a step matches. Batches grow from `size`."""
        after = start = read_cursor(cursor, tuple[Position, str]) if cursor else None
        seen: set[str] = set()
        self.connection.refresh(self.index)
        while True:
            size = min(size, LARGEST_BATCH)
            body = self._body() | {"size": size} | ({"search_after": after} if after else {})
            hits = list(map(_hit, self.connection.search(self.index, body)["hits"]["hits"]))
            unseen = self.covered({hit.trace_id for hit in hits} - seen)
            places = self._newest_matches(hit for hit in hits if hit.trace_id in unseen)
            seen.update(places)
            listed = self._on_earlier_pages(list(places), start) if start and places else ()
            yield Candidates(
                {key: make_cursor(place) for key, place in places.items() if key not in listed},
                make_cursor(hits[-1].place) if len(hits) == size else None,
            )
            after, size = hits[-1].place, size * 3

    def _newest_matches(self, hits: Iterable[_Hit]) -> dict[str, Place]:
        places: dict[str, Place] = {}
        for batch in batched(hits, LARGEST_BATCH):
            due = [hit for hit in batch if hit.trace_id not in places]
            parts = self.parts.get({hit.place[1]: hit.index_name for hit in due})
            for hit in due:
                part = parts.get(hit.place[1])
                if part and hit.trace_id not in places and self.query.occurs_in(part.fragment):
                    places[hit.trace_id] = hit.place
        return places

    def _on_earlier_pages(self, trace_ids: list[str], start: Place) -> Collection[str]:
        body = self._body({"terms": {"trace_id": trace_ids}}, {"range": {"time_ns": {"gte": start[0]}}})
        hits = map(_hit, self.connection.scan(self.index, body))
        return self._newest_matches(hit for hit in hits if hit.place >= start)

    def _body(self, *conditions: Json) -> Json:
        terms = {"query": " ".join(self.query.terms[:_MOST_TERMS]), "operator": "and"}
        query = {"bool": {"filter": [{"match": {"terms": terms}}, *conditions]}}
        return {"query": query, "sort": NEWEST_FIRST, "docvalue_fields": ["trace_id"], **UNSTORED}


def _hit(found: Json) -> _Hit:
    return _Hit(found["fields"]["trace_id"][0], found["_index"], tuple(found["sort"]))
