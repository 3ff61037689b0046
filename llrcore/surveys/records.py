"""What a study lists: each galaxy and sky field, with all that is needed to read it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.io.disk import split_pattern
from llrcore.rejects import Rejects
from llrcore.surveys.identifiers import Split, image_ids

Places = Sequence[tuple[float, float, Split]]
"""The RA, Dec and split of each galaxy in a field."""


@dataclass(frozen=True, kw_only=True)
class Listed:
    """One image. Views of a galaxy share a ``galaxy_id``, and ``source`` names it to the user.

    ``stored`` is for `manifest.digest`, and changes whenever the image does.
    """

    id: str
    galaxy_id: str
    source: str
    stored: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ObservedGalaxy(Listed):
    """``entry`` numbers its settings in the study, and a ``sampled`` galaxy also gives control images.

    ``profile`` holds `columns.PROFILE` and the position angle, if its twin is drawn from a catalogue.
    The rest is what the stars of its entry show: whether they have ``psf_checked`` its file, the shape of
    their ``star_psf`` if it has no file, and the fractional ``psf_error`` of either's width.
    """

    file: str
    entry: int
    split: Split
    sampled: bool = False
    profile: Mapping[str, float] | None = None
    psf_checked: bool = False
    star_psf: Sequence[float] = ()
    psf_error: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Cutout(ObservedGalaxy):
    """A galaxy in the middle of a file of its own."""


@dataclass(frozen=True, kw_only=True)
class FieldGalaxy(ObservedGalaxy):
    """A galaxy at a place in a whole field. An SDSS field may have a ``psfield`` and a ``tsfield``."""

    ra_deg: float
    dec_deg: float
    psfield: str
    tsfield: str


@dataclass(frozen=True, kw_only=True)
class SkyField:
    """A field that gives up to ``patches`` of sky. ``overlaps`` says that some fields of its study do."""

    id: str
    file: str
    entry: int
    psfield: str
    tsfield: str
    galaxies: Places
    patches: int
    overlaps: bool = False

    @property
    def source(self) -> str:
        return self.file


def companion_url(template: str, image_id: str, field: str = "") -> str:
    """Fill in a `psf` or `mask` setting. ``field`` is the file name, less its extension, of a whole field."""
    # IDs come from catalogues, which others may have written.
    if "{id}" in template and (".." in image_id.split("/") or "::" in image_id):
        raise UnusableImageError("its ID would lead out of the folder of `psf` or `mask`")
    return template.replace("{id}", image_id).replace("{field}", field or image_id)


def find_files(pattern: str, dataset: str) -> list[urls.File]:
    """Return the files that match a dataset's glob pattern, of which there must be some.

    A folder that is reached twice, as through a link named ``latest``, counts once.
    """
    if not (files := urls.find(pattern)):
        raise urls.MissingFileError(
            f"{dataset}: no file matches {pattern}. "
            "Give files, as in `folder/*.fits`, from the study's folder or from --data-root."
        )
    kept = urls.distinct({urls.parent(file.url) for file in files})
    return [file for file in files if urls.parent(file.url) in kept]


def list_images(pattern: str, id_pattern: str | None, rejects: Rejects) -> Iterator[Listed]:
    """Yield the images of a dataset that has one file for each. One whose name has no ID is rejected."""
    root, wild = split_pattern(pattern)
    depth = root.count("/") + bool(wild)
    for file in find_files(pattern, rejects.dataset):
        with rejects.catching(file.url):
            image_id, galaxy_id = image_ids("/".join(file.url.split("/")[depth:]), id_pattern)
            yield Listed(id=image_id, galaxy_id=galaxy_id, source=file.url, stored=vars(file))
