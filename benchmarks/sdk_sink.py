"""A collector in a process of its own, so that its CPU is not charged to the SDK under test."""

import gzip
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from misstep import wire


class Sink:
    """Counts distinct step ids, and answers 503 until `down_until`."""

    def __init__(self) -> None:
        self.context = multiprocessing.get_context("spawn")
        self.port, self.received = self.context.Value("i"), self.context.Value("i")
        self.down_until = self.context.Value("d")

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port.value}"


@contextmanager
def running_sink() -> Iterator[Sink]:
    sink = Sink()
    process = sink.context.Process(target=_serve, args=(sink.port, sink.received, sink.down_until))
    process.start()
    try:
        while not sink.port.value and process.is_alive():
            time.sleep(0.01)
        yield sink
    finally:
        process.terminate()


def _ids(path: str, body: bytes) -> list[Any]:
    if path != "/v1/traces":
        return [step.step_id for step in wire.decode_batch(body)[0].steps]
    resources = ExportTraceServiceRequest.FromString(body).resource_spans
    return [span.span_id for resource in resources for scope in resource.scope_spans for span in scope.spans]


def _serve(port: Any, received: Any, down_until: Any) -> None:
    seen: set[Any] = set()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            up = time.time() >= down_until.value
            if up:
                seen.update(
                    _ids(self.path, gzip.decompress(body) if self.headers["Content-Encoding"] else body)
                )
                received.value = len(seen)
            self.send_response(200 if up else 503)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *arguments: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    port.value = server.server_port
    server.serve_forever()
