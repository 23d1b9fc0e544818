"""The indices and their fixed mappings. Trace content is one opaque field, so no key can grow them."""

from collections.abc import Set
from datetime import UTC, datetime

from misstep_storage.contract import MEASURES, StoreUnavailable
from misstep_storage.elastic.connection import Connection, Json
from misstep_storage.elastic.settings import SearchSettings

FORMAT_VERSION = 1

_KEYWORD, _LONG, _BINARY = {"type": "keyword"}, {"type": "long"}, {"type": "binary"}
_GROUPED = {"type": "keyword", "index": False}
_SUMMED = {"type": "double", "index": False}
# The names come round again, so neither the years nor a sender's wild clock can use up the server's shards.
_PERIODS = {"day": "day-%d", "month": "month-%m"}

_TRACES = {
    **dict.fromkeys(("trace_id", "tags", "cold_location"), _KEYWORD),
    **dict.fromkeys(("partition", "revision", "arrived_ns", "time_ns", "written_ns", "pending_ns"), _LONG),
    "parts": {"type": "object", "enabled": False},
    "summary": _BINARY,
    "facets": {
        "properties": {
            **dict.fromkeys(("project", "release", "signature", "user_id", "session_id"), _GROUPED),
            "outcome": _KEYWORD,
            **dict.fromkeys(("hour", "day"), _LONG),
            **dict.fromkeys(map(str, MEASURES), _SUMMED),
        }
    },
}
_STEPS = {
    "trace_id": _KEYWORD,
    "key": _KEYWORD,
    "time_ns": _LONG,
    "terms": {"type": "text", "analyzer": "whitespace", "index_options": "docs", "norms": False},
    "body": _BINARY,
}
_DOCUMENTS = {**dict.fromkeys(("collection", "key", "cites"), _KEYWORD), "body": _BINARY}


class Indices:
    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        self.traces = f"{settings.index_prefix}-traces"
        self.documents = f"{settings.index_prefix}-documents"
        self.all_steps = f"{settings.index_prefix}-steps-*"
        self.everything = f"{self.traces},{self.documents},{self.all_steps}"
        self._prepared: set[str] = set()

    def steps_at(self, start_ns: int) -> str:
        """Follows from the step alone, never from the clock, so that a resend lands in the same place."""
        period = datetime.fromtimestamp(start_ns // 10**9, UTC).strftime(
            _PERIODS[self._settings.index_period]
        )
        return self.all_steps.replace("*", period)

    def install(self, connection: Connection) -> None:
        """Creates what is missing, and refuses data that a later version wrote."""
        path = f"/{self.traces}/_mapping"
        if found := connection.request("GET", path, tolerate="index_not_found_exception").get(self.traces):
            version = found["mappings"].get("_meta", {}).get("misstep_format")
            if version != FORMAT_VERSION:
                raise StoreUnavailable(
                    f"the index {self.traces} has format {version} and this Misstep reads {FORMAT_VERSION}; "
                    "upgrade Misstep, or choose another MISSTEP_SEARCH_INDEX_PREFIX"
                )
            return
        # The traces index comes last: its presence says that the rest is there.
        for name, fields, shards in (
            (self.documents, _DOCUMENTS, 1),
            (self.traces, _TRACES, self._settings.shards),
        ):
            definition = self._definition(fields, shards)
            connection.request("PUT", f"/{name}", definition, tolerate="resource_already_exists_exception")
        connection.request("GET", f"/_cluster/health/{self.traces},{self.documents}?wait_for_status=yellow")

    def prepare_steps(self, connection: Connection, names: Set[str]) -> None:
        """Call it before writing to these, as a server may be set to create no index by itself.

        The template covers one that is deleted later. Restoring a snapshot does not bring a template back.
        """
        if names <= self._prepared:
            return
        steps = self._definition(_STEPS, self._settings.shards)
        steps["mappings"]["_source"] = {"excludes": ["terms"]}
        template = {"index_patterns": [self.all_steps], "priority": 300, "template": steps}
        connection.request("PUT", f"/_index_template/{self._settings.index_prefix}-steps", template)
        for name in names - self._prepared:
            connection.request("PUT", f"/{name}", tolerate="resource_already_exists_exception")
            self._prepared.add(name)

    def _definition(self, fields: Json, shards: int) -> Json:
        return {
            "settings": {
                "number_of_shards": shards,
                "number_of_replicas": self._settings.replicas,
                # Readers ask for a refresh when they need one.
                "refresh_interval": "30s",
                "translog.durability": "request",
                "merge.policy.expunge_deletes_allowed": 0,
            },
            "mappings": {
                "dynamic": "strict",
                "_meta": {"misstep_format": FORMAT_VERSION},
                "properties": fields,
            },
        }
