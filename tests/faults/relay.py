"""A relay in front of a store, where a test sees each request and can make it go wrong."""

import http.client
import itertools
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_REFUSALS = {503: "ServiceUnavailable", 403: "AccessDenied"}


class Relay(ThreadingHTTPServer):
    """Calls ``hook(request)`` first. Unless that has answered the request, it is passed on."""

    request_queue_size = 128

    def __init__(self, store_port):
        super().__init__(("127.0.0.1", 0), Request)
        self.store_port = store_port
        self.watch()

    def watch(self, hook=lambda request: None):
        """Set the hook, and number the requests and the writes from zero again."""
        self.hook, self.requests, self.writes = hook, itertools.count(), itertools.count()


class Request(BaseHTTPRequestHandler):
    """``number`` counts all requests; ``write_number`` counts those that store a result, and is else None."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, http.client.HTTPException):  # one side has been killed
            super().handle()

    def forward(self, *, midway=None, cut_reply=False):
        """Pass the request on. With ``midway``, call it when half is sent, and then drop the connection."""
        self._answered = True
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.store_port)) as store:
            if midway:
                store.request(self.command, self.path, self._body[: len(self._body) // 2], dict(self.headers))
                midway()
                self.close_connection = True
                return
            store.request(self.command, self.path, self._body, dict(self.headers))
            reply = store.getresponse()
            body, headers = reply.read(), dict(reply.getheaders())
        if headers.pop("Transfer-Encoding", None):
            headers["Content-Length"] = len(body)
        self._reply(reply.status, headers, body[: len(body) // 2] if cut_reply else body)
        self.close_connection |= cut_reply

    def refuse(self, status=503):
        self._answered = True
        body = f"<Error><Code>{_REFUSALS[status]}</Code><Message>Not now.</Message></Error>".encode()
        self._reply(status, {"Content-Length": len(body)}, body * (self.command != "HEAD"))

    def hang_up(self):
        self._answered = self.close_connection = True

    def _reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _receive(self):
        self._body, self._answered = self.rfile.read(int(self.headers.get("Content-Length", 0))), False
        self.number = next(self.server.requests)
        writes = self.command == "PUT" and "/work/lock-" not in self.path
        self.write_number = next(self.server.writes) if writes else None
        self.server.hook(self)
        if not self._answered:
            self.forward()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _receive
