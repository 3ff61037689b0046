"""The releases under a prefix, and whether each has been uploaded whole."""

import glob
from dataclasses import dataclass

from llrcore.errors import AccessError, InputError
from llrcore.io import urls
from llrcore.io.manifest import digest
from llrjobs.telemetry.logs import log, without_secrets

MARKER = "READY"


@dataclass(frozen=True)
class Release:
    """A folder directly under the prefix, or a link to one.

    ``content`` hashes its files. ``marked`` hashes the place and time of its marker, and ``incomplete`` says
    why it must wait, if it must.
    """

    name: str
    url: str
    content: str = ""
    marked: str = ""
    incomplete: str = ""

    @property
    def study_url(self) -> str:
        return f"{self.url}/study.yaml"


def list_releases(prefix: str) -> list[Release]:
    """Return every folder's state, in order of name. Hidden files do not count."""
    if not (names := urls.folders(prefix)):
        log.warning("There is no release under %s.", prefix)
    return [_release(name, f"{prefix}/{name}") for name in names]


def _release(name: str, url: str) -> Release:
    try:
        listed = urls.find_dated(f"{glob.escape(url)}/**")
    except (AccessError, InputError) as error:
        return Release(name, url, incomplete=without_secrets(str(error)))
    files = {path: file for file in listed if "/." not in (path := file.url.removeprefix(url))}
    if not (marker := files.pop(f"/{MARKER}", None)):
        incomplete = f"It has no file named {MARKER}. Write one when the upload is complete."
        return Release(name, url, incomplete=incomplete)
    if any(listed[file] > listed[marker] for file in files.values()):
        incomplete = f"It has files newer than {MARKER}. Write {MARKER} again when the upload is complete."
        return Release(name, url, incomplete=incomplete)
    content = digest({path: (file.size, file.version) for path, file in files.items()})
    return Release(name, url, content, digest(url, urls.target(url), listed[marker].timestamp()))
