"""What both graph engines promise."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Protocol

from msgspec import Meta, Struct

from misstep_storage.contract import TraceFilter
from misstep_storage.graph.shape import PatternNode, TraceGraph

MAX_REPLY_BYTES = 32 * 2**20
REPLY_TOO_LARGE = "the reply is larger than 32 MiB"


class GraphLimits(Struct, kw_only=True, frozen=True):
    """`MISSTEP_CYPHER_*`."""

    seconds: Annotated[float, Meta(gt=0)] = 10
    rows: Annotated[int, Meta(ge=1)] = 10_000
    # Embedded only: the graph holds the newest traces, up to this many steps.
    steps: Annotated[int, Meta(ge=1)] = 200_000


class GraphReply(Struct, kw_only=True):
    """A node is an object of its properties, a relationship is `{"type"}`, and a path lists both in turn."""

    columns: list[str]
    rows: list[list[Any]]
    # There were more rows than the limit.
    truncated: bool = False
    # Which traces the graph held.
    scope: str = ""


class GraphSource(Protocol):
    """Where an engine gets its content: the store, as diagnosis sees it."""

    def graphs(self, trace_ids: Sequence[str]) -> Iterable[TraceGraph]:
        """Those of the traces that exist and are hot."""

    def hot_trace_ids(self, where: TraceFilter) -> Iterable[list[str]]:
        """Batches of ids, newest first."""

    def patterns(self) -> list[PatternNode]: ...


class Graph(Protocol):
    def query(self, text: str, parameters: Mapping[str, Any], where: TraceFilter) -> GraphReply:
        """Runs one read-only statement. Raises `BadRequest` if it is refused or too slow."""

    def refresh(self, trace_ids: Sequence[str]) -> None:
        """Brings those traces in line with the store, which removes the erased and the cold."""

    def rebuild(self) -> None: ...

    def close(self) -> None: ...
