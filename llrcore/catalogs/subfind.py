"""The Subfind catalogues of Arepo and Gadget-4: whole chunks, or the TNG web API's files of one field."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields as fields_of
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.gadget.files import chunk_number, in_order, member, open_in_part
from llrcore.io.gadget.header import Attributes, Header, read_header
from llrcore.io.tables.stored import check_size, read_datasets

GAS, STARS = 0, 4
"""Their places in a field that has a value for each type of particle."""
COUNT, POSITION = "Subhalo/SubhaloLenType", "Subhalo/SubhaloPos"
GROUP, FIRST = "Subhalo/SubhaloGrNr", "Group/GroupFirstSub"
TOTALS = {"Subhalo": ("Nsubgroups_Total", "Nsubhalos_Total"), "Group": ("Ngroups_Total",)}
_OFFSET, _GROUP_COUNT = "Subhalo/SubhaloOffsetType", "Group/GroupLenType"
_GADGET4_NAMES = {GROUP: "Subhalo/SubhaloGroupNr"}


class Members(NamedTuple):
    """Each subhalo's ``first`` row in the snapshot, its number of rows, and its centre in the file's unit."""

    first: Array
    length: Array
    centre: Array


def read_fields(pattern: str, names: Iterable[str], kind: int) -> tuple[dict[str, Array], Header]:
    """Join each field that is there over the files, and keep one ``kind`` of particle.

    A subhalo's ID is its row, so a chunk that is missing or out of place is refused.
    """
    if not (files := in_order(urls.find(pattern), pattern)):
        raise InputError(f"No group catalogue matches {pattern}.")
    parts, chunks, header, facts = defaultdict(list), defaultdict(list), Header(), dict[str, float]()
    for url in (file.url for file in files):
        with open_in_part(url) as file:
            own, stated = read_header(file, url), Attributes(file, url)
            totals = {group: stated.number(*keys) for group, keys in TOTALS.items()}
            for key, value in {"HubbleParam": own.hubble, "Redshift": own.redshift, **totals}.items():
                if value is not None and facts.setdefault(key, value) != value:
                    raise InputError(f"{pattern} matches several snapshots: {url} differs from the first.")
            known = {one.name: getattr(own, one.name) for one in fields_of(own)}
            header = replace(
                header, **{name: value for name, value in known.items() if value not in (None, {})}
            )
            for name in names:
                found = (member(file, one, url) for one in (name, _GADGET4_NAMES.get(name)) if one)
                if (dataset := next((one for one in found if one is not None), None)) and len(dataset):
                    [values] = read_datasets(url, dataset)
                    parts[name].append(_of_kind(values, kind, url) if name.endswith("Type") else values)
                    chunks[name].append(chunk_number(url))
                    check_size(pattern, rows=sum(map(len, parts[name])))

    fields = {name: np.concatenate(parts.pop(name)) for name in chunks}
    for name, values in fields.items():
        if len(chunks[name]) > 1 and (len(set(chunks[name])) < len(chunks[name]) or -1 in chunks[name]):
            raise InputError(f"{pattern} matches {name} more than once, or in chunks that have no numbers.")
        if len(values) != (expected := int(facts.setdefault(name.partition("/")[0], len(values)))):
            raise InputError(
                f"{pattern} has {len(values):,} of the {expected:,} rows of {name}: a file is missing."
            )
    return fields, header


def read_members(pattern: str, kind: int, rows_in_snapshot: int) -> Members:
    """Find where each subhalo's particles of one kind lie in a snapshot that has so many of them.

    A snapshot holds each group's subhalos in turn, and then the group's unbound particles.
    """
    fields, _ = read_fields(pattern, (COUNT, POSITION, _OFFSET, GROUP, _GROUP_COUNT), kind)
    if absent := [name for name in (COUNT, POSITION) if name not in fields]:
        raise InputError(f"{pattern} lacks {absent[0]}, which is needed to find a subhalo's particles.")
    count = fields[COUNT].astype("int64")
    first = np.cumsum(count) - count
    if _OFFSET in fields:
        first = fields[_OFFSET].astype("int64")
    elif {GROUP, _GROUP_COUNT} <= set(fields):
        group, sizes = fields[GROUP].astype("int64"), fields[_GROUP_COUNT].astype("int64")
        if (np.diff(group) < 0).any() or not 0 <= group[0] <= group[-1] < len(sizes):
            raise InputError(
                f"{pattern} does not list its subhalos group by group, as a snapshot holds them."
            )
        first += (np.cumsum(sizes) - sizes)[group] - first[np.searchsorted(group, group)]
    elif count.sum() != rows_in_snapshot:
        raise InputError(
            f"{pattern} lacks {_GROUP_COUNT} or {GROUP}, which are needed to skip unbound particles."
        )
    if (needed := (first + count)[count > 0].max(initial=0)) > rows_in_snapshot:
        raise InputError(
            f"{pattern} lists {needed:,} particles of type {kind}, but the snapshot has "
            f"{rows_in_snapshot:,}. Give the whole snapshot, and its own catalogue."
        )
    return Members(first, count, fields[POSITION])


def _of_kind(values: Array, kind: int, url: str) -> Array:
    if values.shape[1] <= kind:
        raise InputError(f"{url} lists no stars: its run has only {values.shape[1]} types of particle.")
    return values[:, kind].copy()
