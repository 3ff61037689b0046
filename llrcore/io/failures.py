"""Sorting the failures of disks and storage clients by what could mend them."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from llrcore.errors import AccessError, InputError, LlrError, TemporaryError

_LASTING = (IsADirectoryError, NotADirectoryError, FileExistsError)
_LASTING_NUMBERS = (errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP)
# The clients are optional and slow to import, so their errors are known by name.
_BAD_REQUESTS = {"ValueError", "ParamValidationError"}
_REFUSALS = {"PermissionError", "ClientAuthenticationError", "CredentialUnavailableError"}


class MissingFileError(InputError):
    """Nothing is stored at a location."""


@contextmanager
def sorting_failures(url: str, caught: type[Exception] = OSError) -> Iterator[None]:
    """Turn a failure of the storage at a location into an error that says whether a retry can help."""
    try:
        yield
    except (LlrError, MemoryError):
        raise
    except caught as error:
        raise _sorted(url, error) from error


def http_status(error: BaseException | None) -> int | None:
    """Return the status of the answer behind a client's error, if it gives one."""
    while error:
        if isinstance(response := getattr(error, "response", None), dict):  # botocore
            status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            return status
        for name in ("status_code", "status", "code"):  # Azure, aiohttp and gcsfs
            if isinstance(status := getattr(error, name, None), int):
                return status
        if type(error) is OSError and str(error).startswith("Forbidden"):  # gcsfs
            return 403
        error = error.__cause__
    return None


def _sorted(url: str, error: Exception) -> LlrError:
    kind, status = type(error).__name__, http_status(error)
    words = " ".join(str(error).split())[:300] or kind
    if kind == "NoCredentialsError":
        return AccessError(f"No credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    if status in (401, 403) or kind in _REFUSALS:
        return AccessError(f"Cannot use {url}: {words.rstrip('.')}. Check the credentials and permissions.")
    if status in (404, 410) or (status is None and isinstance(error, FileNotFoundError)):
        return MissingFileError(f"{url} does not exist.")
    if (
        isinstance(error, _LASTING)
        or getattr(error, "errno", None) in _LASTING_NUMBERS
        or kind in _BAD_REQUESTS
    ):
        return InputError(f"Cannot use {url}: {words}")
    return TemporaryError(f"Storage failed at {url}: {words}")
