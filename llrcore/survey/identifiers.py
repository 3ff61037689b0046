"""An image's ID, and the set that it belongs to."""

import re
from typing import Literal

from llrcore.errors import UnusableImageError
from llrcore.seeds import stable_fraction
from llrcore.survey.fitsfile import FITS_SUFFIX

Split = Literal["train", "validation", "test"]


def image_ids(path: str, pattern: str | None) -> tuple[str, str]:
    """Return an image's ID and its galaxy's.

    Without a pattern, both are the file name without its extension, or the number in ``broadband_<id>``.
    A pattern is a regular expression that is searched for in ``path``. Its groups, joined by hyphens, are
    the ID; a group named ``galaxy`` is the part that views of one galaxy share.
    """
    if pattern is None:
        stem = FITS_SUFFIX.sub("", path.rpartition("/")[2])
        stem = re.sub(r"^broadband_(\d+)$", r"\1", stem)
        return stem, stem
    if not (found := re.search(pattern, path)):
        raise UnusableImageError(f"its name does not match `id_pattern` {pattern}")
    image_id = "-".join(group for group in found.groups() if group) or found[0]
    return image_id, found.groupdict().get("galaxy") or image_id


def split_of(galaxy_id: str, *, test_fraction: float, validation_fraction: float) -> Split:
    """Assign a galaxy by a hash of its ID alone, so that no seed or other galaxy can move it."""
    position = stable_fraction("split", galaxy_id)
    if position < test_fraction:
        return "test"
    return "validation" if position >= 1 - validation_fraction else "train"
