"""`misstep_storage.graph.contract.Graph` on an in-memory Ladybug database, rebuilt when the store changes."""

import contextlib
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import msgspec

from misstep_storage.contract import BadRequest, StoreUnavailable, TraceFilter
from misstep_storage.graph.contract import GraphLimits, GraphReply, GraphSource
from misstep_storage.graph.embedded.patterns import MAX_HOPS
from misstep_storage.graph.embedded.tables import Tables
from misstep_storage.graph.embedded.translation import translate
from misstep_storage.graph.screening import screen
from misstep_storage.graph.shape import PatternNode

_LOAD_SECONDS = 120


class EmbeddedGraph:
    """`generation` gives a value that changes whenever the store's hot content does."""

    def __init__(self, source: GraphSource, generation: Callable[[], Hashable], limits: GraphLimits) -> None:
        self._source = source
        self._generation = generation
        self._limits = limits
        self._lock = threading.RLock()
        self._engine: subprocess.Popen[bytes] | None = None
        self._loaded: object = None
        self._most_edges: Mapping[str, int] = {}
        self._scope = ""

    def query(self, text: str, parameters: Mapping[str, Any], where: TraceFilter) -> GraphReply:
        screen(text)
        translate(text, parameters, {})  # Refuse before paying for a load.
        with self._lock:
            patterns = self._source.patterns()
            if (wanted := (self._generation(), patterns, where)) != self._loaded:
                self._load(patterns, where)
                self._loaded = wanted
            statement, columns = translate(text, parameters, self._most_edges)
            reply = self._ask((statement, self._limits.rows + 1), self._limits.seconds)
            if reply is None:
                raise BadRequest(
                    f"the query was stopped: it took over {self._limits.seconds:g} s, or too much memory"
                )
            if "error" in reply:
                raise BadRequest(f"the embedded engine cannot run this query: {reply['error']}")
            rows = reply["rows"]
            truncated = len(rows) > self._limits.rows
            return GraphReply(
                columns=columns, rows=rows[: self._limits.rows], truncated=truncated, scope=self._scope
            )

    def refresh(self, trace_ids: Sequence[str]) -> None:
        self.close()

    def rebuild(self) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._engine:
                with contextlib.suppress(BrokenPipeError), self._engine:
                    self._engine.kill()
            self._engine = self._loaded = None

    def _load(self, patterns: list[PatternNode], where: TraceFilter) -> None:
        self.close()
        # Started first, so that its imports run while the store is read.
        self._engine = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.engine"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        tables, full = Tables(patterns), False
        for graph in (
            graph for ids in self._source.hot_trace_ids(where) for graph in self._source.graphs(ids)
        ):
            if full := len(tables.nodes["Step"]) >= self._limits.steps:
                break
            tables.add(graph)
        if self._ask((tables.arrow(), MAX_HOPS), _LOAD_SECONDS) is None:
            raise StoreUnavailable("the embedded graph engine did not start; the log has its message")
        traces = f"{len(tables.nodes['Trace']):,} hot traces" + " in the given scope" * (
            where != TraceFilter()
        )
        self._most_edges = tables.most_edges
        self._scope = (
            f"Only the newest {traces}, which reach the limit of {self._limits.steps:,} steps."
            if full
            else f"All {traces}."
        )

    def _ask(self, request: object, seconds: float) -> Any:
        """The engine's reply, or None if it died or had to be killed."""
        engine, line = self._engine, b""
        if not (engine and engine.stdin and engine.stdout):
            return None
        deadline = threading.Timer(seconds, engine.kill)
        deadline.start()
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(request, engine.stdin)
            engine.stdin.flush()
            line = engine.stdout.readline()
        deadline.cancel()
        if line.endswith(b"\n"):
            return msgspec.json.decode(line)
        self.close()
        return None
