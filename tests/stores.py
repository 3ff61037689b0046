"""S3, Google Cloud Storage and Azure on loopback, each behind a relay where a test can make it fail.

MinIO and Azurite are real servers. `Google` is a mock of the few calls that are used.
"""

import base64
import itertools
import json
import os
import re
import subprocess
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import create_connection
from urllib.parse import parse_qsl, unquote, urlsplit

import fsspec
import pytest

from faults.relay import Relay
from support import eventually, free_port, program

SCHEMES = ("s3", "gs", "az")
_AZURE_KEY = base64.b64encode(b"a key for tests").decode()
_PAGE = 3  # so that listings have several pages


@dataclass(frozen=True)
class Store:
    """An empty bucket. ``variables`` lead another process to it through the ``relay``."""

    url: str
    relay: Relay
    variables: dict


@pytest.fixture(params=SCHEMES)
def store(request):
    with opened(request.param, request) as found:
        yield found


@contextmanager
def opened(scheme, request):
    """Give a `Store` that this process reaches too. Its client does not pause between its own retries."""
    port = request.getfixturevalue({"s3": "minio_server", "gs": "google", "az": "azurite"}[scheme]).port
    with serving(Relay(port)) as relay, pytest.MonkeyPatch.context() as patch:
        variables = _variables(scheme, f"http://127.0.0.1:{relay.server_port}")
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "gs", {"token": "anon"})
        kind, name = fsspec.get_filesystem_class(scheme), f"test-{uuid.uuid4().hex[:12]}"
        without_pauses(scheme, patch)
        kind.clear_instance_cache()
        if scheme != "gs":
            kind().mkdir(name)
        try:
            yield Store(f"{scheme}://{name}", relay, variables)
        finally:
            kind.clear_instance_cache()


def without_pauses(scheme, patch):
    if scheme == "s3":
        patch.setattr("s3fs.S3FileSystem.retries", 1)
    elif scheme == "gs":
        patch.setattr("gcsfs.retry.is_retriable", lambda error: False)
    else:
        patch.setattr(
            "azure.storage.blob._shared.policies_async.ExponentialRetry.get_backoff_time", lambda *_: 0
        )


def _variables(scheme, endpoint):
    """Name the endpoint and the credentials outright, so that no client looks for others."""
    azure = (
        f"DefaultEndpointsProtocol=http;AccountName=test;AccountKey={_AZURE_KEY};BlobEndpoint={endpoint}/test"
    )
    return {
        "s3": {
            "AWS_ACCESS_KEY_ID": "testkey",
            "AWS_SECRET_ACCESS_KEY": "testsecret",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
        },
        "gs": {
            "STORAGE_EMULATOR_HOST": endpoint,
            "FSSPEC_GS_TOKEN": "anon",
            "NO_GCE_CHECK": "true",
            "GCSFS_NO_TELEMETRY": "1",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        },
        "az": {"AZURE_STORAGE_CONNECTION_STRING": azure},
    }[scheme]


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="session")
def azurite():
    port = free_port()
    command = [program("azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    accounts = {"AZURITE_ACCOUNTS": f"test:{_AZURE_KEY}"}
    with subprocess.Popen(command, env=os.environ | accounts, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: create_connection(("127.0.0.1", port)).close() is None, "Azurite")
            server.port = port
            yield server
        finally:
            server.kill()


@pytest.fixture(scope="session")
def google():
    with serving(Google()) as server:
        yield server


class Google(ThreadingHTTPServer):
    """Google Cloud Storage's JSON API for objects. Every bucket exists."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _GoogleRequest)
        self.port, self.objects, self.uploads, self._generations = (
            self.server_port,
            {},
            {},
            itertools.count(1),
        )

    def keep(self, bucket, name, data):
        now, generation = datetime.now(UTC).isoformat(timespec="milliseconds"), str(next(self._generations))
        facts = {"kind": "storage#object", "bucket": bucket, "name": name, "size": str(len(data))}
        facts |= {"generation": generation, "etag": generation, "updated": now.replace("+00:00", "Z")}
        self.objects[bucket, name] = facts, data
        return facts

    def listing(self, bucket, prefix="", delimiter="", pageToken="", **_):
        found = {}
        for (held_in, name), (facts, _) in list(self.objects.items()):
            if held_in == bucket and name.startswith(prefix):
                folder, deeper, _ = name[len(prefix) :].partition(delimiter or "\0")
                found[prefix + folder + deeper] = None if deeper else facts
        names = sorted(name for name in found if name > pageToken)
        page = {"kind": "storage#objects", "items": [found[name] for name in names[:_PAGE] if found[name]]}
        page["prefixes"] = [name for name in names[:_PAGE] if not found[name]]
        return page | ({"nextPageToken": names[_PAGE - 1]} if names[_PAGE:] else {})


class _GoogleRequest(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _answer(self):
        address, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        query, body = dict(parse_qsl(address.query)), self.rfile.read(size)
        bucket, name = map(unquote, re.fullmatch(r".*?/v1/b/([^/]+)(?:/o/?(.*))?", address.path).groups(""))
        if len(body) < size:
            self.close_connection = True
        elif self.command == "POST":
            self._upload(bucket, query, body)
        elif not name:
            self._reply(200, self.server.listing(bucket, **query))
        elif not (stored := self.server.objects.get((bucket, name))):
            self._reply(404, {"error": {"code": 404, "message": "No such object"}})
        elif self.command == "DELETE":
            self.server.objects.pop((bucket, name), None)
            self._reply(204, b"")
        elif query.get("alt") != "media":
            self._reply(200, stored[0])
        elif not (part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            self._reply(200, stored[1])
        elif int(part[1]) >= len(stored[1]):
            self._reply(416, b"The requested range cannot be satisfied.")
        else:
            self._reply(206, stored[1][int(part[1]) : int(part[2] or len(stored[1])) + 1])

    def _upload(self, bucket, query, body):
        if query.get("uploadType") == "multipart":
            _, facts, data, _ = body.split(b"--" + self.headers.get_param("boundary").encode())
            name = json.loads(facts.partition(b"\n\n")[2])["name"]
            self._reply(200, self.server.keep(bucket, name, data.partition(b"\n\n")[2][:-1]))
        elif "upload_id" not in query:
            self.server.uploads[token := uuid.uuid4().hex] = json.loads(body)["name"], bytearray()
            self._reply(200, b"", Location=f"http://{self.headers['Host']}{self.path}&upload_id={token}")
        else:
            name, data = self.server.uploads[query["upload_id"]]
            data += body
            if len(data) < int(self.headers["Content-Range"].rpartition("/")[2]):
                self._reply(308, b"", Range=f"bytes=0-{len(data) - 1}")
            else:
                self._reply(200, self.server.keep(bucket, name, bytes(data)))

    def _reply(self, status, body, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = _answer
