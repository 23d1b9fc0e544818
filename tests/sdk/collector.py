"""A loopback HTTP server whose answers a test can script, for outages that a real server cannot stage."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from misstep import wire


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.batches, self.headers, self.sizes = [], [], []
        self.answer = lambda batch: (200, {})
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def steps(self):
        return [step for batch in self.batches for step in batch.steps]

    @property
    def names(self):
        return sorted(step.name for step in self.steps)

    def go_down(self):
        self.answer = lambda batch: (503, {})

    def come_up(self):
        self.answer = lambda batch: (200, {})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        batch, rejected = wire.decode_batch(body)
        assert not rejected
        assert self.path == "/api/v1/steps"
        self.server.headers.append(self.headers)
        self.server.sizes.append(len(body))
        status, headers = self.server.answer(batch)
        if status == 200:
            self.server.batches.append(batch)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass
