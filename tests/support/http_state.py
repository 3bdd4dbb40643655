"""A backend of the type `http`, which has a lock, and whose login can run out."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(200 if self.server.state else 404, self.server.state)

    def do_POST(self):
        state = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.server.expired:
            self.server.state = state
        self._answer(403 if self.server.expired else 200)

    def do_LOCK(self):
        wanted, held = self.rfile.read(int(self.headers["Content-Length"])), self.server.lock
        self.server.lock = held or wanted
        self._answer(423 if held else 200, held or b"")

    def do_UNLOCK(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.lock = None
        self._answer(200)

    def _answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def http_state():
    """The server has `state`, `lock`, `expired`, and the `block` that names it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}/state"
        server.state, server.lock, server.expired = b"", None, True
        names = "address       ", "lock_address  ", "unlock_address"
        settings = "".join(f'    {name} = "{address}"\n' for name in names)
        server.block = f'terraform {{\n  backend "http" {{\n{settings}  }}\n}}\n'
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
