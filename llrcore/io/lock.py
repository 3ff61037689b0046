"""Keeping a second command out of an ``--out``.

A command stores a claim of its own, lists the claims, and goes on only when no other is alive. That needs no
locks or conditional writes of the storage, which shared file systems and buckets may lack. A claim is
renewed while its command runs, and expires by the storage's clock. On the command's own machine, a local
file lock shows at once whether it is alive.
"""

import fcntl
import glob
import os
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from pydantic import BaseModel, ValidationError

from llrcore.errors import LlrError, TemporaryError
from llrcore.io import urls

RENEWAL_SECONDS, EXPIRY_SECONDS = 10.0, 60.0

_held: ContextVar[tuple["_Claim", ...]] = ContextVar("held", default=())


class BusyError(TemporaryError):
    """Another command is writing to the same ``--out``."""


class _Holder(BaseModel):
    host: str = ""
    process: int = 0
    share: str = ""
    renewals: int = 0
    has_begun: bool = False


@contextmanager
def holding(out: str, share: str = "") -> Iterator[None]:
    """Hold a folder, or raise `BusyError`. Commands that give the same ``share`` may hold it together."""
    if any(claim.out == out for claim in _held.get()):
        yield
        return
    with ExitStack() as stack:
        claim = _Claim(out, share, stack)
        claim.outlast_rivals()
        stack.callback(_held.reset, _held.set((*_held.get(), claim)))
        yield


def require_held() -> None:
    """Stop a command whose folder was taken while it could not renew its claim, as on a sleeping laptop."""
    for claim in _held.get():
        claim.renew()


class _Claim:
    """A stored claim, which is renewed until ``stack`` closes. Names sort by the time of claiming."""

    def __init__(self, out: str, share: str, stack: ExitStack) -> None:
        self.out, self._url = out, f"{out}/work/lock-{time.time_ns()}-{uuid.uuid4().hex[:12]}"
        self._holder = _Holder(host=socket.gethostname(), process=os.getpid(), share=share)
        self._ended, self._writing = threading.Event(), threading.Lock()
        with suppress(OSError):  # without it, others wait for the claim to expire
            fcntl.flock(stack.enter_context(_witness(self._url).open("wb")), fcntl.LOCK_EX)
        folders = () if urls.is_remote(out) else Path(self._url).parents
        stack.callback(self._release, [folder for folder in folders if not os.path.exists(folder)])
        self._store()
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def outlast_rivals(self) -> None:
        """Wait for the other claims to end, and give way to a live one that is earlier or has begun."""
        first_seen: dict[str, _Holder] = {}
        deadline = time.monotonic() + 2 * EXPIRY_SECONDS
        while rivals := dict(self._rivals()):
            for url, holder in rivals.items():
                alive = _is_running(url, holder) or first_seen.setdefault(url, holder) != holder
                if (alive and (url < self._url or holder.has_begun)) or time.monotonic() > deadline:
                    raise BusyError(
                        f"{self.out} is in use by another command (process {holder.process} on "
                        f"{holder.host}). Wait for it to end, or choose another --out."
                    )
            time.sleep(RENEWAL_SECONDS / 20)
        self._holder.has_begun = True  # the next renewal tells a rival that was named first but stored later

    def renew(self) -> None:
        with self._writing:
            if self._ended.is_set() or not urls.stat(self._url):
                raise BusyError(
                    f"This command has lost its hold on {self.out}: it was out of touch while another "
                    "began, or work/ was deleted. Run it again."
                )
            self._store()

    def _rivals(self) -> Iterator[tuple[str, _Holder]]:
        """Yield the claims that exclude this one, and remove those whose command is dead."""
        found = {
            file.url: when for file, when in urls.find_dated(f"{glob.escape(self.out)}/work/lock-*").items()
        }
        if (now := found.pop(self._url, None)) is None:
            raise TemporaryError(f"Storage failed at {self._url}: it was written, but is not listed.")
        for url, renewed in found.items():
            try:
                holder = _Holder.model_validate_json(urls.read(url))
            except urls.MissingFileError:
                continue
            except ValidationError:
                holder = _Holder()
            running = _is_running(url, holder)
            if running is False or (running is None and (now - renewed).total_seconds() > EXPIRY_SECONDS):
                _remove(url)
            elif not (holder.share and holder.share == self._holder.share):
                yield url, holder

    def _store(self) -> None:
        self._holder.renewals += 1
        urls.write(self._url, self._holder.model_dump_json().encode())

    def _keep_renewing(self) -> None:
        while not self._ended.wait(RENEWAL_SECONDS):
            with suppress(LlrError):
                self.renew()

    def _release(self, new_folders: list[Path]) -> None:
        """Remove the claim, and the folders that were made only for it."""
        self._ended.set()
        with self._writing, suppress(LlrError, OSError):
            _remove(self._url)
            for folder in new_folders:
                folder.rmdir()


def _witness(claim: str) -> Path:
    """Return the local file that a claim's command keeps locked while it lives."""
    return Path(tempfile.gettempdir(), f"llr-{urls.name(claim)}")


def _is_running(claim: str, holder: _Holder) -> bool | None:
    """Say whether a claim's command is alive, or return None if this machine cannot tell."""
    if holder.host != socket.gethostname():
        return None
    try:
        with _witness(claim).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False


def _remove(claim: str) -> None:
    urls.remove(claim)
    with suppress(OSError):
        _witness(claim).unlink()
