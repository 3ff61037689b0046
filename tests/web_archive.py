"""A stand-in for the SDSS and IllustrisTNG archives, on loopback."""

import io
import re
import tarfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from astropy.io import fits

KEY = "0123456789abcdef-secret"


@dataclass
class Answer:
    """``sent`` is how many bytes of the body come before the connection ends."""

    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    sent: int | None = None


class WebArchive(ThreadingHTTPServer):
    """Serves ``files``: by path, bytes, an `Answer`, or a list of them whose last is repeated.

    A function in place of a file is given the query string.
    """

    def __init__(self, *, key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.key = f"http://127.0.0.1:{self.server_port}", key
        self.files, self.asked, self.keys = {}, [], []
        self.on_request = lambda: None
        self.serves_ranges, self.sent = True, []

    def answer(self, path, key):
        self.asked.append(path)
        self.keys.append(key)
        self.on_request()
        if self.key not in (None, key):
            return Answer(f"Invalid key {key}".encode(), 403)
        found = self.files.get(path, Answer(b"<html>Not found</html>", 404))
        if callable(page := self.files.get(path.partition("?")[0])):
            found = page(path.partition("?")[2])
        if isinstance(found, list):
            found = found.pop(0) if found[1:] else found[0]
        return Answer(found) if isinstance(found, bytes) else found


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.answer(self.path[1:], self.headers["api-key"])
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if asked and answer.status == 200 and self.server.serves_ranges:
            first, part = int(asked[1]), answer.body[int(asked[1]) : int(asked[2]) + 1]
            stated = {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(answer.body)}"}
            answer = replace(answer, body=part, status=206 if part else 416, headers=stated | answer.headers)
        self.server.sent.append(len(answer.body))
        self.send_response(answer.status)
        for name, value in ({"Content-Length": len(answer.body)} | answer.headers).items():
            if value is not None:
                self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(answer.body[: answer.sent])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(*, key=None, tls=None):
    with WebArchive(key=key) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def fits_bytes(seed=0, side=40):
    """Return a FITS file of noise, in two HDUs."""
    buffer, pixels = io.BytesIO(), np.random.default_rng(seed).random((side, side), "float32")
    fits.HDUList([fits.PrimaryHDU(pixels), fits.ImageHDU(pixels[:30, :30])]).writeto(buffer)
    return buffer.getvalue()


def tar_bytes(files):
    """Return a gzipped tar file of some contents, by name."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()
