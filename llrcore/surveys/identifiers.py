"""An image's ID, and the set that it belongs to."""

import re
from typing import Literal

from llrcore.errors import UnusableImageError
from llrcore.io.fits.files import FITS_SUFFIX
from llrcore.seeds import stable_fraction

Split = Literal["train", "validation", "test"]

HSC_NAME = r"^shalo_(\d+)-(?P<galaxy>\d+)_(v\d)_"
"""The snapshot, subhalo and camera of an HSC mock."""
_KNOWN_NAMES = (
    r"^broadband_(\d+)$",
    HSC_NAME,
    # SKIRT writes <prefix>_<instrument>_total. A number in the instrument's place names a galaxy.
    r"^(?P<galaxy>.+)_([A-Za-z][^_]*)_total$",
    r"^(.+)_total$",
)


def file_stem(path: str) -> str:
    """Return a FITS file's name without its extension."""
    return FITS_SUFFIX.sub("", path.rpartition("/")[2])


def image_ids(path: str, pattern: str | None) -> tuple[str, str]:
    """Return an image's ID and its galaxy's.

    Without a pattern, both are the file name without its extension, unless the name is of a known kind.
    A pattern is a regular expression that is searched for in ``path``. Its groups, joined by hyphens, are
    the ID; a group named ``galaxy`` is the part that views of one galaxy share.
    """
    if pattern is None:
        stem = file_stem(path)
        if not (pattern := next((known for known in _KNOWN_NAMES if re.search(known, stem)), None)):
            return stem, stem
        path = stem
    if not (found := re.search(pattern, path)) or not (found[0] or any(found.groups())):
        raise UnusableImageError(f"its name does not match `id_pattern` {pattern}")
    image_id = "-".join(group for group in found.groups() if group) or found[0]
    return image_id, found.groupdict().get("galaxy") or image_id


def split_of(galaxy_id: str, *, test_fraction: float, validation_fraction: float) -> Split:
    """Assign a galaxy by a hash of its ID alone, so that no seed or other galaxy can move it."""
    position = stable_fraction("split", galaxy_id)
    if position < test_fraction:
        return "test"
    return "validation" if position >= 1 - validation_fraction else "train"
