"""Polite requests to one archive.

No message here quotes the server or the HTTP library: their words can hold the key, or a redirect's token.
"""

import functools
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
import tenacity
import urllib3
from requests.adapters import HTTPAdapter

from llrcore.errors import InputError, TemporaryError
from llrcore.io import urls
from llrcore.io.fits.files import FITS_SUFFIX
from llrjobs.fetch.transfer import DamagedError, TransferError, has_marked_end, save_body, verify
from llrjobs.study.fetch import KEY_VARIABLE

_Result = TypeVar("_Result")

_KEY_HEADER = "api-key"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1, 60
_MOST_ASKED_SECONDS = 900
_SELF_CHECKING = (".gz", ".bz2", ".hdf5")


class LackingError(Exception):
    """The archive has no usable copy of a file."""


class GaveUpError(TemporaryError):
    """Every attempt at one file failed. Other files may yet come."""


class Archive(requests.Session):
    """The files under the URL ``root``. Threads may share it; they then share its pauses too."""

    timeout_seconds = (20, 180)
    """To connect, and between bytes."""
    remedy = "Check the `url` under `fetch`."
    """For an address that is refused, or leads nowhere."""

    def __init__(self, root: str, *, connections: int, retries: int, key: str | None = None) -> None:
        super().__init__()
        self.root, self.connections, self._retries, self._key = root, connections, retries, key
        parts = urlsplit(root)
        self._origin = f"{parts.scheme}://{parts.netloc.lower()}/"
        self._not_before, self._closed = 0.0, threading.Event()
        self.headers["User-Agent"] = f"galaxy-llr/{version('galaxy-llr')}"
        self.headers["Accept-Encoding"] = "identity"
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(pool_maxsize=connections))

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Send the key with a request, or a hop of a redirect, only to the root's scheme, host and port."""
        request.headers.pop(_KEY_HEADER, None)
        if self._key and str(request.url).startswith(self._origin):
            request.headers[_KEY_HEADER] = self._key
        return super().send(request, **options)

    def close(self) -> None:
        """End every pause, and refuse further attempts."""
        self._closed.set()
        super().close()

    def read_json(self, path: str) -> Any:
        """Return the value of a JSON answer."""

        def parse(response: requests.Response) -> Any:
            try:
                return response.json()
            except requests.JSONDecodeError:
                raise TransferError("the answer is not JSON") from None

        return self.ask(path, parse)

    def download(self, path: str, destination: str) -> int:
        """Store a file once it has been verified, and return its size in bytes."""
        suffix = PurePosixPath(destination).suffix
        sizes: set[int] = set()

        def store(response: requests.Response) -> int:
            with urls.staged(destination) as partial:
                save_body(response, partial, gzipped=suffix == ".gz")
                verify(partial, suffix, is_fits=bool(FITS_SUFFIX.search(destination)))
                size = partial.stat().st_size
                # Text, or plain FITS that is cut between two HDUs, looks whole.
                if suffix not in _SELF_CHECKING and not has_marked_end(response) and size not in sizes:
                    sizes.add(size)
                    raise TransferError("its length is not stated, and it did not come twice at one size")
                return size

        return self.ask(path, store)

    def ask(self, path: str, receive: Callable[[requests.Response], _Result], **request: Any) -> _Result:
        """Request a path, with any ``params`` or ``headers``, until ``receive`` accepts the answer.

        Raises
        ------
        LackingError, GaveUpError
            For this path alone.
        InputError, TemporaryError
            If no other path would fare better.
        """
        url = f"{self.root}/{path}"
        pause = tenacity.wait_exponential(_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((TransferError, DamagedError)),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=pause + tenacity.wait_random(0, _FIRST_PAUSE_SECONDS / 4),
            before_sleep=lambda state: self._failed(state.outcome and state.outcome.exception()),
            sleep=self._wait,
            reraise=True,
        )
        get = functools.partial(self.get, url, stream=True, timeout=self.timeout_seconds, **request)
        self._wait(0)
        try:
            for attempt in attempts:
                with attempt, _in_our_words(url, self.remedy), get() as got:
                    self._check_status(got, url, pause(attempt.retry_state))
                    result = receive(got)
        except DamagedError as error:
            raise LackingError(str(error)) from None
        except TransferError as error:
            raise GaveUpError(f"{url}: {error}") from None
        return result

    def _failed(self, error: BaseException | None) -> None:
        """Called before each further attempt."""

    def _check_status(self, response: requests.Response, url: str, pause: float) -> None:
        status = response.status_code
        if status == 200 or (status == 206 and "Range" in response.request.headers):
            return
        if status in (404, 410):
            raise LackingError(f"the archive answers {status}")
        if 300 <= status < 500 and status not in (408, 425, 429):
            remedy = self.remedy
            if self._key and status in (401, 403):
                remedy = (
                    f"Check the key in {KEY_VARIABLE}."
                    if _KEY_HEADER in response.request.headers
                    else "It led to another server, which is not given the key. " + remedy
                )
            raise InputError(f"{url} was refused with status {status}. {remedy}")

        asked = 0.0
        with suppress(KeyError, urllib3.exceptions.InvalidHeader):
            asked = urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
        if asked > _MOST_ASKED_SECONDS:
            raise TemporaryError(f"{self.root} asks for a pause of {asked / 60:.0f} minutes. Run again then.")
        if asked or status in (429, 503):
            self._not_before = max(self._not_before, time.monotonic() + max(asked, pause))
        raise TransferError(f"the archive answers {status}")

    def _wait(self, seconds: float) -> None:
        """Wait for this thread's own pause, and for the one that the archive has asked of all."""
        until = time.monotonic() + seconds
        while (left := max(until, self._not_before) - time.monotonic()) > 0 and not self._closed.is_set():
            self._closed.wait(left)
        if self._closed.is_set():
            raise TemporaryError("The download was stopped.")


@contextmanager
def _in_our_words(url: str, remedy: str) -> Iterator[None]:
    """Turn a library's error into a `TransferError`, or an `InputError` if it would only come again."""
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__context__
        kind = type(error).__name__
        if cause:
            remedy = "For a private authority, set REQUESTS_CA_BUNDLE."
            raise InputError(f"The certificate for {url} is not trusted. {remedy}") from None
        if isinstance(error, ValueError | requests.TooManyRedirects):
            raise InputError(f"{url} leads nowhere ({kind}). {remedy}") from None
        raise TransferError(f"the connection failed ({kind})") from None
