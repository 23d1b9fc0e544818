"""Keyed JSON in Elasticsearch, under its optimistic concurrency."""

import base64
import hashlib
from collections.abc import Mapping, Sequence

from misstep_storage.contract import Conflict, Document
from misstep_storage.elastic.connection import Action, Connection, Json, version_of


class ElasticDocuments:
    """Implements `misstep_storage.contract.Documents`."""

    def __init__(self, connection: Connection, index: str) -> None:
        self._connection = connection
        self._index = index

    def get(self, collection: str, keys: Sequence[str]) -> list[Document]:
        hits = self._connection.get([(self._index, _id(collection, key)) for key in keys])
        return [_document(hit) for hit in hits if hit]

    def page(self, collection: str, limit: int, after: str | None = None) -> list[Document]:
        body = {"query": {"term": {"collection": collection}}, "sort": ["key"], "seq_no_primary_term": True}
        if after is not None:
            body["search_after"] = [after]
        return list(map(_document, self._connection.scan(self._index, body, limit)))

    def count(self, collection: str) -> int:
        return self._connection.count(self._index, {"term": {"collection": collection}})

    def put(self, collection: str, bodies: Mapping[str, bytes], cites: Mapping[str, Sequence[str]]) -> None:
        self._connection.bulk(
            [self._write(collection, key, body, cites.get(key, ())) for key, body in bodies.items()]
        )

    def swap(self, collection: str, key: str, body: bytes, version: str | None) -> str:
        action = self._write(collection, key, body, ())._replace(
            verb="index" if version else "create", version=version
        )
        [new_version] = self._connection.bulk([action])
        if new_version is None:
            raise Conflict(f"{collection}/{key}")
        return new_version

    def delete(self, collection: str, keys: Sequence[str]) -> None:
        self._connection.bulk([Action("delete", self._index, _id(collection, key)) for key in keys])

    def delete_citing(self, trace_ids: Sequence[str]) -> None:
        body = {"query": {"terms": {"cites": trace_ids}}, "sort": ["collection", "key"], "_source": False}
        self._connection.bulk(
            [Action("delete", self._index, hit["_id"]) for hit in self._connection.scan(self._index, body)]
        )

    def _write(self, collection: str, key: str, body: bytes, cites: Sequence[str]) -> Action:
        source = {"collection": collection, "key": key, "body": body, "cites": list(cites)}
        return Action("index", self._index, _id(collection, key), source)


def _id(collection: str, key: str) -> str:
    """Hashed, since an id may have only 512 bytes."""
    return f"{collection}:{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def _document(hit: Json) -> Document:
    return Document(hit["_source"]["key"], base64.b64decode(hit["_source"]["body"]), version_of(hit))
