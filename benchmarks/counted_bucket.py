"""A real MinIO server on loopback, behind a relay that records every request."""

import http.client
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import fsspec

BUCKET = "benchmark"
_HOST = "127.0.0.1"
_USER, _PASSWORD = "benchmark", "benchmark-only"


@dataclass(frozen=True)
class Request:
    """``kind`` is the HTTP method or LIST, ``key`` the object or prefix, and ``listed`` the keys returned."""

    kind: str
    key: str
    sent_bytes: int
    received_bytes: int
    listed: int


@contextmanager
def counted_bucket() -> Iterator[list[Request]]:
    """Point this process and its children at an empty `BUCKET`, and give the list of their requests."""
    with _minio() as port, _Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            del os.environ[name]
        os.environ.update(
            AWS_ACCESS_KEY_ID=_USER,
            AWS_SECRET_ACCESS_KEY=_PASSWORD,
            AWS_ENDPOINT_URL=f"http://{_HOST}:{relay.server_port}",
            AWS_EC2_METADATA_DISABLED="true",
        )
        try:
            fsspec.filesystem("s3").mkdir(BUCKET)
            yield relay.requests
        finally:
            relay.shutdown()


@contextmanager
def _minio() -> Iterator[int]:
    tools = Path(__file__).parents[1] / ".tools" / "bin"
    if not (program := shutil.which("minio", path=f"{tools}{os.pathsep}{os.environ['PATH']}")):
        raise FileNotFoundError(
            "minio is not installed: `make test` installs it where micromamba is available"
        )
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"MINIO_ROOT_USER": _USER, "MINIO_ROOT_PASSWORD": _PASSWORD}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "server", f"{folder}/data", "--certs-dir", f"{folder}/certs", "--quiet"]
        with subprocess.Popen(
            [*command, "--address", f"{_HOST}:{port}"], env=os.environ | settings, stdout=subprocess.DEVNULL
        ) as server:
            try:
                _wait_until_healthy(port)
                yield port
            finally:
                server.kill()


def _wait_until_healthy(port: int) -> None:
    for _ in range(300):
        with suppress(OSError), closing(http.client.HTTPConnection(_HOST, port)) as connection:
            connection.request("GET", "/minio/health/cluster")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.2)
    raise TimeoutError("MinIO did not start within a minute")


class _Relay(ThreadingHTTPServer):
    def __init__(self, minio_port: int) -> None:
        super().__init__((_HOST, 0), _Handler)
        self.minio_port = minio_port
        self.requests: list[Request] = []


class _Handler(BaseHTTPRequestHandler):
    """Passes a request on with its headers as they are, since the signature covers them."""

    server: _Relay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _relay(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with closing(http.client.HTTPConnection(_HOST, self.server.minio_port)) as connection:
            connection.request(self.command, self.path, sent, dict(self.headers))
            response = connection.getresponse()
            received = response.read()

        url = urlsplit(self.path)
        kind, key, listed = self.command, unquote(url.path).removeprefix(f"/{BUCKET}").lstrip("/"), 0
        if kind == "GET" and not key:
            kind, key = "LIST", parse_qs(url.query).get("prefix", [""])[0]
            listed = received.count(b"<Contents>") + received.count(b"<CommonPrefixes>")
        self.server.requests.append(
            Request(kind, key, len(sent), len(received) * (response.status < 300), listed)
        )

        self.send_response_only(response.status)
        for name, value in response.getheaders():
            chunked = name.lower() == "transfer-encoding"
            self.send_header(*(("Content-Length", str(len(received))) if chunked else (name, value)))
        self.end_headers()
        self.wfile.write(received)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay
