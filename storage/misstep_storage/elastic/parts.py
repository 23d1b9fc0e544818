"""The steps indices. A document is the part of one written fragment that falls in one index's period."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from misstep.model import Fragment
from misstep_storage.codec import digest, pack, unpack
from misstep_storage.contract import DAY_NS
from misstep_storage.elastic.connection import Action, Connection, Json
from misstep_storage.elastic.indices import Indices
from misstep_storage.words import fragment_terms

NEWEST_FIRST = [{"time_ns": "desc"}, {"key": "desc"}]


class Part(NamedTuple):
    """Its id is a hash of its content, so writing it again changes nothing."""

    id: str
    index_name: str
    fragment: Fragment
    body: bytes


class Parts:
    def __init__(self, connection: Connection, indices: Indices) -> None:
        self._connection = connection
        self._indices = indices

    def split(self, fragment: Fragment) -> Iterator[Part]:
        days: dict[int, Fragment] = defaultdict(lambda: Fragment(fragment.trace_id))
        for step in fragment.steps:
            days[step.start_ns // DAY_NS].steps.append(step)
        for update in fragment.updates:
            days[update.at_ns // DAY_NS].updates.append(update)
        for day, piece in days.items():
            body = pack(piece)
            yield Part(digest(body).hex(), self._indices.steps_at(day * DAY_NS), piece, body)

    def put(self, parts: Iterable[Part]) -> None:
        actions = [Action("index", part.index_name, part.id, _source(part)) for part in parts]
        self._indices.prepare_steps(self._connection, {action.index_name for action in actions})
        self._connection.bulk(actions)

    def get(self, indices_by_id: Mapping[str, str]) -> dict[str, Part]:
        hits = self._connection.get([(index, key) for key, index in indices_by_id.items()])
        bodies = ((hit, base64.b64decode(hit["_source"]["body"])) for hit in hits if hit)
        return {
            hit["_id"]: Part(hit["_id"], hit["_index"], unpack(body, Fragment), body) for hit, body in bodies
        }

    def delete(self, indices_by_id: Mapping[str, str]) -> None:
        self._connection.bulk([Action("delete", index, key) for key, index in indices_by_id.items()])

    def delete_all_of(self, trace_ids: Sequence[str]) -> None:
        """Found by search, which also reaches parts whose writer died before listing them."""
        body = {"query": {"terms": {"trace_id": trace_ids}}, "sort": NEWEST_FIRST, "_source": False}
        self.delete(
            {hit["_id"]: hit["_index"] for hit in self._connection.scan(self._indices.all_steps, body)}
        )


def _source(part: Part) -> Json:
    return {
        "trace_id": part.fragment.trace_id,
        "key": part.id,
        "time_ns": max((step.start_ns for step in part.fragment.steps), default=0),
        "terms": fragment_terms(part.fragment),
        "body": part.body,
    }
