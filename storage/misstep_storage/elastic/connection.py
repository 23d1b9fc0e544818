"""Plain JSON through the `elasticsearch` package's transport, which every supported server accepts."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from elastic_transport import HttpHeaders, JsonSerializer, TransportError
from elasticsearch import Elasticsearch

from misstep_storage.batching import batched
from misstep_storage.contract import BadRequest, StoreUnavailable
from misstep_storage.elastic.settings import SearchSettings

_BULK_BYTES = 8 * 1024 * 1024
_MGET_SIZE = 1000
_SCAN_SIZE = 1000

Json = dict[str, Any]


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
        tls = {
            "ca_certs": settings.ca_file,
            "client_cert": settings.cert_file,
            "client_key": settings.key_file,
        }
        options: Json = {name: value for name, value in tls.items() if value}
        try:
            self._client = Elasticsearch(
                settings.url.split(","),
                serializers={"application/json": _Json()},
                connections_per_node=32,
                meta_header=False,
                **options,
            )
        except (ValueError, OSError) as error:
            raise BadRequest(f"the MISSTEP_SEARCH_* settings are not valid: {error}") from None
        self._headers = {"accept": "application/json"}
        if settings.api_key:
            self._headers["authorization"] = f"ApiKey {settings.api_key}"
        elif settings.username:
            credentials = base64.b64encode(f"{settings.username}:{settings.password}".encode())
            self._headers["authorization"] = f"Basic {credentials.decode()}"

    def request(
        self, method: str, path: str, body: Any = None, *, tolerate: str = "", timeout: float = 60
    ) -> Any:
        """The reply's JSON. An error is raised unless its type is `tolerate`."""
        headers = HttpHeaders(self._headers)
        if body is not None:
            headers["content-type"] = (
                "application/x-ndjson" if isinstance(body, bytes) else "application/json"
            )
            body = body if isinstance(body, bytes) else msgspec.json.encode(body)
        try:
            meta, reply = self._client.transport.perform_request(
                method, path, body=body, headers=headers, request_timeout=timeout
            )
        except TransportError as error:
            raise StoreUnavailable(f"cannot reach the search server: {error} ({error.message})") from error
        if meta.status >= 300:
            error_detail = reply.get("error", reply) if isinstance(reply, dict) else reply
            if not (isinstance(error_detail, dict) and error_detail.get("type") == tolerate):
                raise StoreUnavailable(f"the search server answered {meta.status}: {_reason(error_detail)}")
        return reply

    def bulk(self, actions: Sequence[Action]) -> list[str | None]:
        """Each action's new version, or None where its condition did not hold. Any other failure raises."""
        versions: list[str | None] = []
        for body in _bulk_bodies(actions):
            fields = ",".join(f"items.*.{name}" for name in ("status", "error", "_seq_no", "_primary_term"))
            for item in self.request("POST", f"/_bulk?filter_path={fields}", body)["items"]:
                [(verb, result)] = item.items()
                if result["status"] == 409 or (verb == "delete" and result["status"] == 404):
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
        self.request("POST", f"/{index}/_refresh")

    def search(self, index: str, body: Json) -> Any:
        path = f"/{index}/_search?allow_partial_search_results=false"
        return self.request("POST", path, {"track_total_hits": False, **body})

    def count(self, index: str, query: Json) -> int:
        self.refresh(index)
        return int(
            self.search(index, {"query": query, "size": 0, "track_total_hits": True})["hits"]["total"][
                "value"
            ]
        )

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
        self._client.close()


def _bulk_bodies(actions: Iterable[Action]) -> Iterator[bytes]:
    lines: list[bytes] = []
    size = 0
    for verb, index, key, source, version in actions:
        target: Json = {"_index": index, "_id": key}
        if version:
            target["if_seq_no"], target["if_primary_term"] = map(int, version.split(":"))
        lines.append(_encode_lines([{verb: target}] if source is None else [{verb: target}, source]))
        if (size := size + len(lines[-1])) > _BULK_BYTES:
            yield b"".join(lines)
            lines, size = [], 0
    if lines:
        yield b"".join(lines)


_encode_lines = msgspec.json.Encoder().encode_lines


def _reason(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)[:300]
    cause = (error.get("root_cause") or [error])[0]
    return f"{cause.get('type')}: {cause.get('reason')}"[:300]
