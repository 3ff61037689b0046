"""The IDs that a study will give a simulation's files, and which of them show one galaxy."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.simulations.particles.sources import FILE_ID
from llrcore.surveys.identifiers import (
    file_stem,
    image_ids,
    suspected_views,
    views_by_their_words,
    without_views,
)
from llrjobs.study.drafting.entry import Entry
from llrjobs.study.drafting.files import split_by
from llrjobs.study.drafting.patterns import DIGITS, shared_ends

_GALAXY = "(?P<galaxy>[^/]+?)"
_NAME = r"([^/]+?)(?:\.[A-Za-z]\w*(?:\.(?:gz|bz2|xz|fz))?)$"
_BY_FOLDER, _BY_FOLDER_AND_VIEW = "^([^/]+)/", f"^{_GALAXY}/(?:.*/)?{_NAME}"
_BY_PATH = "^(?:([^/]+)/)?(?:([^/]+)/)?([^/]+)$"
_VIEWS_BY_FOLDER = "^([^/]+)/(?:.*/)?" + _NAME.replace("([^/]+?)", _GALAXY)
_GALAXY_FOLDER = re.compile(r"(?i)((sub)?halo|sub|sh|gal|galaxy|subfind|cutout)[_-]?(id)?[_-]?\d+/")
_SNAPSHOT = re.compile(r"(?i)(snap(shot|num)?|output)[_-]?\d+")
_NARROW = (
    "If they are other bands, variants or times of it, narrow the pattern of files to one of those, and "
    "delete this key."
)


@dataclass(frozen=True)
class Naming:
    """The ``paths`` of files below their common folder, under an ``id_pattern`` or the usual rule."""

    paths: Sequence[str]
    are_images: bool
    id_pattern: str | None = None

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        pattern = self.id_pattern or (None if self.are_images else FILE_ID)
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

    def doubtful(self) -> list[str]:
        """Return two paths that may be other bands, variants or times of one galaxy, if there are such."""
        galaxy_of = {path: galaxy for path, (_, galaxy) in zip(self.paths, self._pairs, strict=True)}
        [(most_seen, _)] = Counter(galaxy_of.values()).most_common(1)
        views = {_seen_in(path): path for path in self.paths if galaxy_of[path] == most_seen}
        if len(views) > 1:
            return [*views.values()][:2]
        path_of = {galaxy: path for path, galaxy in galaxy_of.items()}
        return [path_of[galaxy] for galaxy in _namesakes([*path_of])]

    @property
    def is_unique(self) -> bool:
        return len(self.ids) == len(self.paths)

    def by_number(self) -> Iterator["Naming"]:
        """Yield one in which the galaxy ``halo_17`` is called ``17``, if all differ in one number alone."""
        names = sorted(self.galaxies)
        start, end = shared_ends(names)
        start, end = start.rstrip(DIGITS), end.lstrip(DIGITS)
        before, after = re.escape(start), re.escape(end)
        views = self.id_pattern or views_by_their_words({file_stem(path) for path in self.paths}) or ""
        if len(self.galaxies) == len(self.paths):
            pattern = rf"^{before}(\d+){after}[._/-]"
        else:
            pattern = views.replace(_GALAXY, rf"{before}(?P<galaxy>\d+){after}")
        numbered = replace(self, id_pattern=pattern)
        if (start or end) and numbered.is_unique and len(numbered.galaxies) == len(names):
            yield numbered


def show_one_galaxy(files: Sequence[str]) -> bool:
    """Say whether the files of a folder are one, or have names that differ only in words for a view."""
    return all(_seen_in(url) == _seen_in(files[0]) for url in files)


def _seen_in(path: str) -> str:
    return without_views(f"_{file_stem(path)}")


def _namesakes(names: Sequence[str]) -> list[str]:
    """Return two names that share a number, unless one of their numbers tells all names apart.

    A snapshot's number does not count, since a galaxy lives through many.
    """
    timeless = (_SNAPSHOT.sub("", name) for name in names)
    numbers = [re.findall(r"\d+", name) or [name] for name in timeless]
    keys = ([own[: place + 1][-1] for own in numbers] for place in range(max(map(len, numbers))))
    best = max(keys, key=lambda one: len(set(one)))
    [(key, count)] = Counter(best).most_common(1)
    return [name for name, own in zip(names, best, strict=True) if own == key][:2] if count > 1 else []


def put_naming(entry: Entry, files: Sequence[str], folder: str, *, are_images: bool) -> Naming:
    """Give an entry any `id_pattern` that its names call for, or ask for one where they leave doubt."""
    usual = Naming([url[len(folder) + 1 :] for url in files], are_images)
    if not usual.is_unique:
        return _put_folders(entry, usual)
    naming = usual
    if are_images and usual.ids == usual.galaxies and (pattern := suspected_views([*usual.ids])):
        if not (views_by_their_words(usual.ids) and (naming := replace(usual, id_pattern=pattern)).is_unique):
            entry.ask(
                "id_pattern",
                f"Do names such as {' and '.join(usual.paths[:2])} show one galaxy? {_NARROW}\n"
                f"  For views:          '{pattern}'\n  For other galaxies: '{_NAME}'",
            )
            return usual
        entry.put("id_pattern", pattern, "The names show several views of each galaxy, which count as one.")
    if pair := naming.doubtful():
        entry.ask(
            "id_pattern",
            f"Do {' and '.join(pair)} show the same galaxy? {_NARROW} For views, give a pattern such as "
            "`halo_(?P<galaxy>[0-9]+)_(.+)[.]fits`. All files as they are count as "
            f"{len(naming.galaxies):,} galaxies.\n  For all as they are: "
            + (f"'{naming.id_pattern}'" if naming.id_pattern else "delete this key"),
        )
    return naming


def _put_folders(entry: Entry, usual: Naming) -> Naming:
    """Take IDs from the folders, where the files' own names repeat."""
    are_views = usual.are_images and all(map(show_one_galaxy, split_by(usual.paths, urls.parent).values()))
    patterns = (_BY_FOLDER, _BY_FOLDER_AND_VIEW) if are_views else (_BY_FOLDER,)
    naming = next((one for each in patterns if (one := replace(usual, id_pattern=each)).is_unique), None)
    if naming and all(map(_GALAXY_FOLDER.match, usual.paths)):
        entry.put("id_pattern", naming.id_pattern, "Each folder is one galaxy.")
        return naming
    has_views = usual.are_images and (usual.ids != usual.galaxies or views_by_their_words(usual.ids))
    lines = [
        f"Several files would get the same ID. Do they show one galaxy? {_NARROW} To pool snapshots, list "
        "each under `snapshots`."
    ]
    if naming or not has_views:
        lines.append(f"  For other galaxies: '{naming.id_pattern if naming else _BY_PATH}'")
    if usual.are_images and not has_views:
        lines.append(f"  For views:          '{_VIEWS_BY_FOLDER}'")
    entry.ask("id_pattern", "\n".join(lines))
    return usual
