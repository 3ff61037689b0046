"""Reading one file from the web with a single GET, which is all that a signed address allows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import requests
import urllib3

from llrcore.errors import AccessError, InputError, TemporaryError
from llrcore.io.failures import MissingFileError

_TIMEOUT_SECONDS = 60


@contextmanager
def reading(url: str, query: str) -> Iterator[tuple[Callable[[int], bytes], int]]:
    """Give a function that reads so many bytes of a file, and its stated size or 0.

    No error quotes the ``query``, the server or the libraries, since each may repeat a signature.
    """

    def read(size: int) -> bytes:
        with _in_our_words(url):
            return bytes(answer.raw.read(size, decode_content=True))

    with _in_our_words(url):
        headers = {"Accept-Encoding": "identity"}
        answer = requests.get(url + query, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    with answer:
        status = answer.status_code
        if status in (404, 410):
            raise MissingFileError(f"{url} does not exist: the server answers {status}.")
        if status in (408, 425, 429) or status >= 500:
            raise TemporaryError(f"The server of {url} answers {status}. Try again later.")
        if status != 200:
            hint = "A signed address may have expired" if query else "It may be private"
            raise AccessError(f"{url} was refused with status {status}. {hint}.")
        yield read, answer.raw.length_remaining or 0


@contextmanager
def _in_our_words(url: str) -> Iterator[None]:
    try:
        yield
    except requests.exceptions.SSLError:
        remedy = "If a private authority signed its certificate, set REQUESTS_CA_BUNDLE."
        raise InputError(f"No trusted connection to {url} could be made. {remedy}") from None
    except (ValueError, requests.TooManyRedirects) as error:
        raise InputError(f"{url} leads nowhere ({type(error).__name__}). Check the address.") from None
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise TemporaryError(f"The connection to {url} failed ({type(error).__name__}).") from None
