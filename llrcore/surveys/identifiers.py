"""An image's ID, and the set that it belongs to."""

import re
from collections.abc import Sequence
from typing import Literal

from llrcore.errors import UnusableImageError
from llrcore.io.fits.files import FITS_SUFFIX
from llrcore.seeds import stable_fraction

Split = Literal["train", "validation", "test"]

HSC_NAME = r"^shalo_(\d+)-(?P<galaxy>\d+)_(v\d)_"
"""The snapshot, subhalo and camera of an HSC mock."""
_NUMBERED_VIEW = (
    r"(?:[vi]|(?:view|cam(?:era)?|proj(?:ection)?|los|ang(?:le)?|orient(?:ation)?|rot|inc(?:l(?:ination)?)?"
    r"|inst(?:r(?:ument)?)?|theta|phi|az(?:imuth)?|pa|dir|axis)[_-]?)\d+(?:\.\d+)?(?:deg)?"
)
_VIEW = (
    rf"(?i:{_NUMBERED_VIEW}|\d+deg|(?:face|edge|side)(?:[_-]?on)?|fo|eo|top|front|random"
    r"|(?:view|cam|proj|los|axis)?[xyz]{1,2})"
)
"""A word in a name that says from where a galaxy is seen."""
_KNOWN_NAMES = (
    r"^broadband_(\d+)$",
    HSC_NAME,
    # SKIRT writes <prefix>_<instrument>_total. A number that is not a view's names a galaxy.
    rf"^(?P<galaxy>.+)_(?=[A-Za-z][^_]*_total$)({_VIEW})_total$",
    r"^(?P<galaxy>.*\d.*)_([A-Za-z][^_\d]*)_total$",
    r"^(.+)_total$",
)
_VIEW_IN_NAME = re.compile(rf"(?:^|[_-]|(?<=\d)(?=(?i:{_NUMBERED_VIEW})))({_VIEW})(?=[_-]|$)")
_NOT_A_VIEW = re.compile(
    r"(snap(shot|num)?|sn?|z|t|out(put)?|(sub)?halo|sub|sh|h|gal(axy)?|g|id)[\d.p]+", re.I
)
_EXTENSION = r"(?:\.[fF][\w.]+)?$"
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)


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


def suspected_views(ids: Sequence[str]) -> str | None:
    """Return an `id_pattern` that groups the IDs by galaxy, if they look like several views of each.

    They do if some differ only in words for a view, such as ``v0``, ``cam1``, ``xy`` or ``i30``. They also do
    if many share all but their last word, and that word takes fewer values than the rest, as in ``halo7_a``.
    A last word that numbers a snapshot or an object, as ``snap99`` and ``sub5`` do, is no view: a subhalo's
    number means another galaxy in each snapshot.
    """
    names = set(ids)
    return views_by_their_words(names) or _by_last_word(names)


def without_views(name: str) -> str:
    """Return a name without its words for a view: ``halo7_r`` for ``halo7_v0_r``."""
    return _VIEW_IN_NAME.sub("", name)


def views_by_their_words(names: set[str]) -> str | None:
    """Return the `id_pattern` of names of which some differ only in words for a view."""
    # A million names have few shapes, and the few words in those make a much quicker expression.
    text = "\n".join(names)
    shapes = set(text.translate(_DIGITS_AS_ZERO).split("\n"))
    found = [view for shape in shapes for view in _VIEW_IN_NAME.finditer(shape)]
    if not found:
        return None
    words = "|".join(sorted({re.sub("0+", r"\\d+", view[1].replace(".", r"\.")) for view in found}))
    start = r"(?:[_-]|(?<=\d))" if any(0 < view.start() == view.start(1) for view in found) else "[_-]"
    marked = set(re.sub(rf"(?m)(?:(?:^|{start})(?:{words})(?=[_-]|$))+", "/", text).split("\n"))
    rest = {name.replace("/", "") for name in marked}
    if len(rest) == len(names) or rest == {""}:
        return None
    before, after = ({name.partition("/")[side] for name in marked} - {""} for side in (0, 2))
    if len(after) > len(before):
        return rf"((?:[^/]*{start})?(?:{words}))[_-](?P<galaxy>[^/]+?){_EXTENSION}"
    return rf"(?P<galaxy>[^/]+?)(?:{start}((?:{words})(?:{start}[^/]*?)??))?{_EXTENSION}"


def _by_last_word(names: set[str]) -> str | None:
    parts = [name.replace("-", "_").rpartition("_") for name in names]
    galaxies, words = {part[0] for part in parts}, {part[2] for part in parts}
    if "" in galaxies or not len(words) <= len(galaxies) <= len(names) / 1.5:
        return None
    if not words or all(map(_NOT_A_VIEW.fullmatch, words)):
        return None
    return rf"(?P<galaxy>[^/]+?)[_-]([^/_-]+?(?:(?:_[A-Za-z]+)?_total)?){_EXTENSION}"


def split_of(galaxy_id: str, *, test_fraction: float, validation_fraction: float) -> Split:
    """Assign a galaxy by a hash of its ID alone, so that no seed or other galaxy can move it."""
    position = stable_fraction("split", galaxy_id)
    if position < test_fraction:
        return "test"
    return "validation" if position >= 1 - validation_fraction else "train"
