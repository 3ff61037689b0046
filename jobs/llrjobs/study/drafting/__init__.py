"""Writing a study from a simulation's files, for ``llr init simulation``. No fact is guessed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from llrcore.errors import InputError
from llrcore.surveys.settings import DeclaredMock, Survey
from llrjobs.study.blanks import FILL_IN
from llrjobs.study.drafting import bands, catalogs, particles
from llrjobs.study.drafting.entry import Entry
from llrjobs.study.drafting.files import Files, Kind
from llrjobs.study.drafting.grouping import Group, grouped, names_of
from llrjobs.study.drafting.identities import put_naming
from llrjobs.study.drafting.images import put_images
from llrjobs.study.drafting.patterns import pattern_for
from llrjobs.study.settings import Study
from llrjobs.study.wrong_keys import validated

_SHARED_IDS = 0.5
"""The share of the smaller simulation's galaxy IDs that makes two a suite."""
_SUITE = (
    "These simulations share galaxy IDs. A run compares their galaxies in pairs only if it finds them to be "
    "the same. Delete this key if the simulations are unrelated. For the best value of a parameter, give "
    "each its `parameters`."
)


def draft(
    locations: Sequence[str],
    given: Mapping[str, Any],
    *,
    band: str | None = None,
    survey: Survey | None = None,
    name: str | None = None,
) -> dict[str, Entry]:
    """Return the entry of each simulation at some locations, by name. Its paths are absolute.

    ``given`` has the keys that the user states. ``survey`` is the reference's, if that is known. A
    ``band`` is the user's word for the files; without one they are read in the survey's, or in r. With a
    ``name``, all files are one simulation.

    Raises
    ------
    InputError
        If there is no simulation, or one that no key would make readable.
    """
    validated(DeclaredMock, given, "Wrong option")
    validated(Study, {"simulations": {} if name is None else {name: {"images": "*"}}}, "Wrong --name")
    drafter = _Drafter(Files(), given, survey.band if survey else band or "r", bool(band), survey)
    groups, listed = grouped(locations, drafter.files, band=drafter.band, as_one=name is not None)
    owned = drafter.share_out(listed, groups)
    entries, galaxies = dict[str, Entry](), dict[str, set[str]]()
    for called, group, own in zip(names_of(groups, name), groups, owned, strict=True):
        entries[called] = entry = Entry(notes=group.notes)
        entry.put(group.key, pattern_for(group.files, drafter.files.listing))
        fill = drafter.fill_snapshot if group.key == "snapshot" else drafter.fill_galaxies
        galaxies[called] = fill(entry, group, own)
    for key in given:
        if not any(key in entry.keys for entry in entries.values()):
            kinds = "; ".join(entry.summary for entry in entries.values())
            raise InputError(
                f"--{key.replace('_', '-')} means nothing for these files: {kinds}. Leave it out."
            )
    _put_suites(entries, galaxies)
    return entries


@dataclass(frozen=True)
class _Drafter:
    files: Files
    given: Mapping[str, Any]
    band: str
    band_is_stated: bool
    survey: Survey | None

    def share_out(self, listed: Sequence[str], groups: Sequence[Group]) -> list[list[str]]:
        """Return the catalogues that the user gave for each simulation."""
        if len(groups) == 1 or not listed:
            return [list(listed) for _ in groups]
        near = [
            {
                *self.files.listing(group.folder),
                *self._beside(group),
                *catalogs.group_catalogs_of(group.files[0], self.files),
            }
            for group in groups
        ]
        if strays := set(listed).difference(*near):
            raise InputError(
                f"It is not clear which simulation {min(strays)} belongs to. Put it in that one's folder, or "
                "leave it out and add it to the study as `catalog`."
            )
        return [[url for url in listed if url in own] for own in near]

    def fill_galaxies(self, entry: Entry, group: Group, listed: list[str]) -> set[str]:
        """Fill in the entry of files that show one galaxy each, and return the galaxies' IDs."""
        naming = put_naming(entry, group.files, group.folder, are_images=group.key == "images")
        if group.key == "images":
            code, state_band = put_images(entry, group.files, self.given, self.band, self.survey)
            if not state_band:
                bands.put_band(entry, group.files, self.band, is_stated=self.band_is_stated)
        else:
            as_tables = not self.files.by_kind(group.files[:1])[Kind.PARTICLES]
            code, redshifts = particles.put_particles(entry, group.files, as_tables=as_tables, band=self.band)
            particles.put_rendering(entry, self.given, redshifts, self.band)
        if chunks := self.files.by_kind(listed)[Kind.GROUPCAT]:
            catalogs.put_group_catalog(entry, chunks, self.files)
        else:
            tables, trusted = listed or self._beside(group), partial(self._is_own, group)
            naming = catalogs.put_table(entry, tables, naming, given=bool(listed), trusted=trusted)
        count, galaxies = len(group.files), len(naming.galaxies)
        what = "image" if group.key == "images" else "particle file"
        entry.summary = f"{count:,} {what}{'s' * (count > 1)} ({code})"
        if galaxies < count and entry.keys.get("id_pattern") != FILL_IN:
            entry.summary += f" of {galaxies:,} {'galaxies' if galaxies > 1 else 'galaxy'}"
        return naming.galaxies

    def fill_snapshot(self, entry: Entry, group: Group, listed: list[str]) -> set[str]:
        """Fill in the entry of a whole box. Its IDs are row numbers, which say nothing of a suite."""
        code, header = particles.put_snapshot(entry, entry.keys["snapshot"], group.files[0])
        particles.put_rendering(entry, self.given, [header.redshift or 0], self.band)
        chunks = f" in {len(group.files):,} chunks" if group.files[1:] else ""
        entry.summary = f"A snapshot ({code}){chunks}"
        given = self.files.by_kind(listed)
        beside = [] if given[Kind.TABLE] else catalogs.group_catalogs_of(group.files[0], self.files)
        if not (found := given[Kind.GROUPCAT] or beside):
            catalogs.put_centres(entry, given[Kind.TABLE])
        elif (rows := catalogs.put_group_catalog(entry, found, self.files, hubble=header.hubble)) is not None:
            count = catalogs.put_cut(entry, rows)
            entry.summary += f", with {count:,} galaxies above the cut in mass" if count else ""
        return set()

    def _is_own(self, group: Group, table: str) -> bool:
        """Say whether a table can only be this simulation's: no other galaxies share its files' folder."""
        near = self.files.by_kind(self.files.listing(group.folder))
        galaxies = {*near[Kind.IMAGE], *near[Kind.PARTICLES]} - bands.companions(near[Kind.IMAGE], self.band)
        return galaxies <= set(group.files) and catalogs.is_named_for(table, group.folder)

    def _beside(self, group: Group) -> list[str]:
        return catalogs.tables_beside(group.folder, group.files, self.files)


def _title_of(members: Sequence[str]) -> str:
    """Name a suite by the whole words that its members' names start with."""
    pieces = zip(*(re.split(r"([^\W\d_]+)", name) for name in members), strict=False)
    title = "".join(one[0] for one in takewhile(lambda one: len(set(one)) == 1, pieces)).strip("-_. ")
    return "variants" if title.lower() in ("", "suite") else title


def _put_suites(entries: Mapping[str, Entry], galaxies: Mapping[str, set[str]]) -> None:
    def share_ids(one: set[str], other: set[str]) -> bool:
        return len(one & other) > max(_SHARED_IDS * min(len(one), len(other)), 1)

    suites: dict[str, list[str]] = {}
    for name, ids in galaxies.items():
        first = next((first for first in suites if share_ids(ids, galaxies[first])), name)
        suites.setdefault(first, []).append(name)
    titles: list[str] = []
    for members in (one for one in suites.values() if one[1:]):
        title = _title_of(members)
        titles.append(title if title not in titles else f"{title}-{len(titles) + 1}")
        for name in members:
            entries[name].put("suite", titles[-1], _SUITE)
