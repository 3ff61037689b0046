"""Tables at public addresses, which may be members of a tar file."""

import shutil
import tarfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import requests

from llrcore.io import urls
from llrcore.io.limits import MOST_BYTES
from llrjobs.fetch.archive import Archive, LackingError
from llrjobs.fetch.batch import Batch, Outcomes
from llrjobs.fetch.transfer import DamagedError, save_body, verify
from llrjobs.study.fetch import TAR_ENDINGS, CatalogFetch


def batches(settings: CatalogFetch) -> list[tuple[str, Batch]]:
    """Return a batch for each address, after the root of its archive."""
    by_address = defaultdict(list)
    for name, url in settings.files.items():
        by_address[url].append(name)
    found = []
    for url, own in by_address.items():
        kind, path = _Members if url.endswith(TAR_ENDINGS) else Batch, urls.name(url)
        found.append((urls.parent(url), kind(title=path, into=settings.into, files=dict.fromkeys(own, path))))
    return found


class _Members(Batch):
    """Files in one tar file, in whichever of its folders. None of its own paths is used."""

    def store(self, archive: Archive, names: Sequence[str]) -> Outcomes:
        def receive(response: requests.Response) -> Outcomes:
            with TemporaryDirectory() as folder:
                save_body(response, packed := Path(folder, "packed"), gzipped=True)
                verify(packed, ".gz", is_fits=False)
                try:
                    with tarfile.open(packed, "r:gz") as tar:
                        return {name: self._extract(tar, name) for name in names}
                except tarfile.TarError as error:
                    raise DamagedError from error

        return archive.ask(self.files[names[0]], receive)

    def _extract(self, tar: tarfile.TarFile, name: str) -> int | LackingError:
        found = [one for one in tar if one.isfile() and PurePosixPath(one.name).name == name]
        if len(found) != 1 or not (source := tar.extractfile(found[0])):
            return LackingError(f"it holds {len(found)} files named {name}")
        if not 0 < found[0].size <= MOST_BYTES:
            return LackingError(f"its {name} is empty, or larger than a table may be")
        with urls.staged(f"{self.into}/{name}") as partial, partial.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return found[0].size
