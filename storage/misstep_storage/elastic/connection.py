"""Plain JSON through the Elasticsearch client's transport, which every supported server accepts."""

import dataclasses
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import msgspec
from elastic_transport import JsonSerializer, Transport, TransportError
from elastic_transport.client_utils import basic_auth_to_header, url_to_node_config

from misstep_storage.contract import BadRequest, StoreUnavailable
from misstep_storage.elastic.settings import SearchSettings

_BULK_BYTES = 8 * 1024 * 1024
_MGET_SIZE = 1000
_SCAN_SIZE = 1000
_ITEM_FIELDS = ",".join(f"items.*.{name}" for name in ("status", "error", "_seq_no", "_primary_term"))
# Before each try of what a busy server, or one whose shards are starting, turns away.
_PAUSES_SECONDS = (0, 0.1, 0.3, 0.8, 2.0)
_PASSING_STATUSES = (429, 502, 503, 504)

Json = dict[str, Any]

# For a search that needs only sort values. Even a hit's `_id` costs the server a block to decompress.
UNSTORED = {"stored_fields": "_none_"}


class Action(NamedTuple):
    """One line of a bulk request. With `version` it applies only to that version of the document."""

    verb: str
    index_name: str
    id: str
    source: Any = None
    version: str | None = None


class _Json(JsonSerializer):
    def json_loads(self, data: bytes) -> Any:
        return msgspec.json.decode(data)


def version_of(hit: Json) -> str:
    return f"{hit['_seq_no']}:{hit['_primary_term']}"


class Connection:
    def __init__(self, settings: SearchSettings) -> None:
        options: Json = {
            "ca_certs": settings.ca_file,
            "client_cert": settings.cert_file,
            "client_key": settings.key_file,
            "connections_per_node": 32,
        }
        try:
            nodes = [url_to_node_config(url.strip(), True) for url in settings.url.split(",")]
            self._transport = Transport(
                [dataclasses.replace(node, **options) for node in nodes],
                serializers={"application/json": _Json()},
                meta_header=False,
                # It would repeat those with no pause.
                retry_on_status=(),
            )
        except (ValueError, OSError) as error:
            raise BadRequest(f"the MISSTEP_SEARCH_* settings are not valid: {error}") from None
        self._headers = {"accept": "application/json"}
        if settings.api_key:
            self._headers["authorization"] = f"ApiKey {settings.api_key}"
        elif settings.username:
            self._headers["authorization"] = basic_auth_to_header((settings.username, settings.password))

    def request(
        self, method: str, path: str, body: Any = None, *, tolerate: str = "", timeout: float = 60
    ) -> Any:
        """The reply's JSON. An error is raised unless its type is `tolerate`."""
        headers = dict(self._headers)
        if body is not None:
            headers["content-type"] = (
                "application/x-ndjson" if isinstance(body, bytes) else "application/json"
            )
            body = body if isinstance(body, bytes) else msgspec.json.encode(body)
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            try:
                meta, reply = self._transport.perform_request(
                    method, path, body=body, headers=headers, request_timeout=timeout
                )
            except TransportError as error:
                raise StoreUnavailable(
                    f"cannot reach the search server: {error} ({error.message})"
                ) from error
            if meta.status not in _PASSING_STATUSES:
                break
        if meta.status >= 300:
            error_detail = reply.get("error", reply) if isinstance(reply, dict) else reply
            if not (isinstance(error_detail, dict) and error_detail.get("type") == tolerate):
                raise StoreUnavailable(f"the search server answered {meta.status}: {_reason(error_detail)}")
        return reply

    def bulk(self, actions: Sequence[Action]) -> list[str | None]:
        """Each action's new version, or None where its condition did not hold. Any other failure raises."""
        versions: list[str | None] = []
        for lines in _requests(map(_lines_of, actions)):
            for result in self._results(lines):
                if result["status"] == 409 or (
                    result["status"] == 404 and actions[len(versions)].verb == "delete"
                ):
                    versions.append(None)
                elif result["status"] < 300:
                    versions.append(version_of(result))
                else:
                    raise StoreUnavailable(
                        f"the search server refused a write: {_reason(result.get('error'))}"
                    )
        return versions

    def get(self, addresses: Sequence[tuple[str, str]]) -> list[Json | None]:
        """The latest version of each (index, id), or None. Needs no refresh."""
        found: list[Json | None] = []
        for chunk in batched(addresses, _MGET_SIZE):
            wanted = [{"_index": index, "_id": key} for index, key in chunk]
            for hit in self.request("POST", "/_mget", {"docs": wanted})["docs"]:
                if "error" in hit and hit["error"].get("type") != "index_not_found_exception":
                    raise StoreUnavailable(f"the search server failed a read: {_reason(hit['error'])}")
                found.append(hit if hit.get("found") else None)
        return found

    def refresh(self, index: str) -> None:
        """Makes completed writes visible to searches. Costs little when there are none."""
        self.on_every_shard(index, "_refresh")

    def on_every_shard(self, index: str, operation: str, timeout: float = 60) -> None:
        """These operations answer 200 even where some shards failed them."""
        if failures := self.request("POST", f"/{index}/{operation}", timeout=timeout)["_shards"].get(
            "failures"
        ):
            raise StoreUnavailable(
                f"the search server failed {operation}: {_reason(failures[0].get('reason'))}"
            )

    def search(self, index: str, body: Json) -> Any:
        path = f"/{index}/_search?allow_partial_search_results=false"
        return self.request("POST", path, {"track_total_hits": False, **body})

    def search_each(self, index: str, bodies: Sequence[Json]) -> list[list[Json]]:
        """The hits of several searches, after one refresh."""
        if not bodies:
            return []
        self.refresh(index)
        lines = [line for body in bodies for line in ({}, {"track_total_hits": False, **body})]
        replies = self.request("POST", f"/{index}/_msearch", _encode_lines(lines))["responses"]
        # One that failed on any shard is sent alone, and so is waited for or raises like any other.
        return [
            (reply if _is_whole(reply) else self.search(index, body))["hits"]["hits"]
            for body, reply in zip(bodies, replies, strict=True)
        ]

    def count(self, index: str, query: Json) -> int:
        self.refresh(index)
        found = self.search(index, {"query": query, "size": 0, "track_total_hits": True})
        return int(found["hits"]["total"]["value"])

    def scan(self, index: str, body: Json, limit: int | None = None) -> Iterator[Json]:
        """Every hit, in the body's `sort`, which must be total."""
        self.refresh(index)
        left = 2**63 if limit is None else limit
        while left > 0:
            hits = self.search(index, {**body, "size": min(left, _SCAN_SIZE)})["hits"]["hits"]
            yield from hits
            if len(hits) < _SCAN_SIZE:
                return
            left, body = left - len(hits), {**body, "search_after": hits[-1]["sort"]}

    def close(self) -> None:
        self._transport.close()

    def _results(self, lines: Sequence[bytes]) -> list[Json]:
        """A busy server may answer 200 and turn away some of the items."""
        results: dict[int, Json] = {}
        due = list(range(len(lines)))
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            reply = self.request(
                "POST", f"/_bulk?filter_path={_ITEM_FIELDS}", b"".join(lines[n] for n in due)
            )
            results.update(
                zip(due, (result for item in reply["items"] for result in item.values()), strict=True)
            )
            if not (due := [number for number in due if results[number]["status"] == 429]):
                break
        return list(results.values())


def _is_whole(reply: Json) -> bool:
    shards = reply.get("_shards")
    return bool(shards and shards["successful"] == shards["total"] and not reply["timed_out"])


def _lines_of(action: Action) -> bytes:
    target: Json = {"_index": action.index_name, "_id": action.id}
    if action.version:
        target["if_seq_no"], target["if_primary_term"] = map(int, action.version.split(":"))
    head = {action.verb: target}
    return _encode_lines([head] if action.source is None else [head, action.source])


def _requests(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Only a single document may pass the size, as some hosted servers take no more than 10 MiB."""
    request: list[bytes] = []
    size = 0
    for line in lines:
        if request and size + len(line) > _BULK_BYTES:
            yield request
            request, size = [], 0
        request.append(line)
        size += len(line)
    if request:
        yield request


_encode_lines = msgspec.json.Encoder().encode_lines


def _reason(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)[:300]
    cause = (error.get("root_cause") or [error])[0]
    return f"{cause.get('type')}: {cause.get('reason')}"[:300]
