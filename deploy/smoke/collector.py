"""Stands in for Jaeger: it takes OTLP in protobuf on 4318, and finds a trace by its id on 16686."""

import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

exports: list[bytes] = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        exports.append(self.rfile.read(int(self.headers["content-length"])))
        self.answer(200, b"")

    def do_GET(self) -> None:
        trace = bytes.fromhex(self.path.rsplit("/", 1)[1])
        found = b"".join(export for export in exports if trace in export)
        self.answer(200 if found else 404, found)

    def log_message(self, *_: object) -> None:
        pass

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
threading.Thread(target=ThreadingHTTPServer(("", 4318), Handler).serve_forever, daemon=True).start()
ThreadingHTTPServer(("", 16686), Handler).serve_forever()
