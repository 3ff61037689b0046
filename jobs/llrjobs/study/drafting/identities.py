"""The IDs that a study will give a simulation's files, and which of them show one galaxy."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.simulations.particles.sources import _FILE_ID
from llrcore.surveys.identifiers import _by_words_for_views, file_stem, image_ids, suspected_views
from llrjobs.study.drafting.entry import Entry
from llrjobs.study.drafting.files import split_by
from llrjobs.study.drafting.patterns import DIGITS, shared_ends

_GALAXY = "(?P<galaxy>[^/]+?)"
_NAME = r"([^/]+?)(?:\.[A-Za-z]\w*(?:\.(?:gz|bz2|xz|fz))?)$"
_BY_FOLDER, _BY_FOLDER_AND_VIEW = "^([^/]+)/", f"^{_GALAXY}/(?:.*/)?{_NAME}"
_BY_PATH = "^(?:([^/]+)/)?(?:([^/]+)/)?([^/]+)$"


@dataclass(frozen=True)
class Naming:
    """The ``paths`` of files below their common folder, under an ``id_pattern`` or the usual rule."""

    paths: Sequence[str]
    are_images: bool
    id_pattern: str | None = None

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        pattern = self.id_pattern or (None if self.are_images else _FILE_ID)
        try:
            return [image_ids(path, pattern) for path in self.paths]
        except UnusableImageError:
            return []

    @cached_property
    def ids(self) -> set[str]:
        return {image for image, _ in self._pairs}

    @cached_property
    def galaxies(self) -> set[str]:
        return {galaxy for _, galaxy in self._pairs}

    @property
    def is_unique(self) -> bool:
        return len(self.ids) == len(self.paths)

    def by_number(self) -> Iterator["Naming"]:
        """Yield one in which the galaxy ``halo_17`` is called ``17``, if all differ in one number alone."""
        names = sorted(self.galaxies)
        start, end = shared_ends(names)
        start, end = start.rstrip(DIGITS), end.lstrip(DIGITS)
        before, after = re.escape(start), re.escape(end)
        views = self.id_pattern or _by_words_for_views({file_stem(path) for path in self.paths}) or ""
        if len(self.galaxies) == len(self.paths):
            pattern = rf"^{before}(\d+){after}[._/-]"
        else:
            pattern = views.replace(_GALAXY, rf"{before}(?P<galaxy>\d+){after}")
        numbered = replace(self, id_pattern=pattern)
        if (start or end) and numbered.is_unique and len(numbered.galaxies) == len(names):
            yield numbered


def show_one_galaxy(files: Sequence[str]) -> bool:
    """Say whether the files of a folder are one, or have names that differ only in words for a view."""
    names = {f"galaxy_{file_stem(url)}" for url in files}
    if len(names) == 1 or not (pattern := _by_words_for_views(names)):
        return len(names) == 1
    return len(Naming([*names], True, pattern).galaxies) == 1


def put_naming(entry: Entry, files: Sequence[str], folder: str, *, are_images: bool) -> Naming:
    """Give an entry any `id_pattern` that its names call for, or ask for one where they leave doubt."""
    usual = Naming([url[len(folder) + 1 :] for url in files], are_images)
    if not usual.is_unique:
        return _put_folders(entry, usual)
    if not (are_images and usual.ids == usual.galaxies and (pattern := suspected_views([*usual.ids]))):
        return usual
    if _by_words_for_views(usual.ids) and (naming := replace(usual, id_pattern=pattern)).is_unique:
        entry.put("id_pattern", pattern, "The names show several views of each galaxy, which count as one.")
        return naming
    entry.ask(
        "id_pattern",
        f"Do names such as {' and '.join(usual.paths[:2])} show views of one galaxy? If they are other bands "
        "or variants, narrow `images` to one of those, and delete this key.\n"
        f"  For views:    '{pattern}'\n  For galaxies: '{_NAME}'",
    )
    return usual


def _put_folders(entry: Entry, usual: Naming) -> Naming:
    """Take IDs from the folders, where the files' own names repeat."""
    are_views = usual.are_images and all(map(show_one_galaxy, split_by(usual.paths, urls.parent).values()))
    for pattern in (_BY_FOLDER, _BY_FOLDER_AND_VIEW) if are_views else (_BY_FOLDER,):
        if (naming := replace(usual, id_pattern=pattern)).is_unique:
            entry.put("id_pattern", pattern, "Each folder is one galaxy.")
            return naming
    entry.ask(
        "id_pattern",
        "Several files would get the same ID. If they show the same galaxy, narrow the pattern of files to "
        f"one of each, and delete this key.\n  For other galaxies: '{_BY_PATH}'",
    )
    return usual
