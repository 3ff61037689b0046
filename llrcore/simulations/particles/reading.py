"""Reading one galaxy: from a file of its own, or from its rows in a snapshot."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from llrcore.errors import InputError, UnusableImageError
from llrcore.io.gadget.files import HDF5_SUFFIX, DamagedHdf5Error, chunk_number
from llrcore.simulations.particles.assembly import (
    POSITION,
    Columns,
    Sphere,
    centred,
    galaxy_of,
    lightless,
    require_few_enough,
)
from llrcore.simulations.particles.frame import Frame
from llrcore.simulations.particles.galaxy import Particles
from llrcore.simulations.particles.hdf5 import GAS, STARS, ParticleFile, blocks, open_particles
from llrcore.simulations.particles.layout import Layout
from llrcore.simulations.particles.tables import read_star_table

Run = tuple[str, int, int]
"""A chunk, a first row in it, and the row after the last."""
NO_STARS = f"it holds no stars ({STARS})"
_GAS_FIELDS = ("mass_msun", "density_msun_kpc3", "metallicity", "neutral_hydrogen_fraction")


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a galaxy is in a snapshot. With ``radius_kpc``, its runs hold other particles too.

    ``gas`` is None if it is not needed.
    """

    centre_kpc: Sequence[float]
    box_kpc: Sequence[float]
    stars: Sequence[Run]
    gas: Sequence[Run] | None = None
    radius_kpc: float | None = None


def read_file(url: str, layout: Layout, *, gas: bool, light: bool = False) -> Particles:
    """Read a file of one galaxy, and with ``gas`` any gas that it has.

    If its ``light`` is needed, a file that cannot give any is refused before it is asked for units.

    Raises
    ------
    UnusableImageError
        If it is damaged HDF5, or holds no galaxy.
    InputError
        If a unit or another fact is unknown, or a table cannot be read.
    """
    if layout.is_of_tables or not HDF5_SUFFIX.search(url):
        return read_star_table(url, layout, light=light)
    try:
        with open_particles(url, layout) as file:
            return _whole(file, gas, light)
    except DamagedHdf5Error as error:
        raise UnusableImageError(f"it {error.problem}") from error


def read_place(place: Place, layout: Layout) -> Particles:
    """Read a galaxy's rows of a snapshot. A damaged chunk raises `InputError`, since it has many galaxies."""
    if place.radius_kpc is None:
        require_few_enough(sum(stop - start for _, start, stop in place.stars), "stars")
    centre, box, radius = np.array(place.centre_kpc), np.array(place.box_kpc), place.radius_kpc or np.inf
    frames: list[Frame] = []

    def read(runs: Sequence[Run], kind: str, radius_kpc: float) -> Iterator[Columns]:
        for url, own in groupby(runs, lambda run: run[0]):
            with open_particles(url, layout) as file:
                frames.append(file.frame)
                for _, start, stop in own:
                    yield from _within(file, kind, start, stop, Sphere(centre, box, radius_kpc))

    columns = _joined(read(place.stars, STARS, radius), STARS)
    stars, sphere = centred(columns, frames[0], box, centre)
    gas = None if place.gas is None else _joined(read(place.gas, GAS, min(radius, sphere.radius_kpc)), GAS)
    return galaxy_of(stars, gas, sphere, frames[0].known_redshift)


def _whole(file: ParticleFile, with_gas: bool, light: bool) -> Particles:
    if (file.frame.header.files or 1) > 1 and chunk_number(file.url) >= 0:
        raise InputError(
            f"{file.url} is one chunk of a whole box. Give its chunks as `snapshot`, with a `catalog`."
        )
    if re.search(r"\bhalo\b", str(file.stated.values("CutoutType"))):
        raise InputError(f"{file.url} is a cutout of a whole halo, with its satellites. Download subhalos.")
    if not (count := file.count(STARS)):
        if file.member("Header") is None:
            raise InputError(
                f"{file.url} is no snapshot's HDF5. If it is a table of stars, set `table` under `layout`."
            )
        raise UnusableImageError(NO_STARS)
    if light and not file.has_light:
        raise lightless(file.url)
    require_few_enough(count, "stars")
    box = file.frame.box_kpc(file.kpc(STARS))
    everywhere = Sphere(np.zeros(3), None)
    stars, sphere = centred(_joined(_within(file, STARS, 0, count, everywhere), STARS), file.frame, box)
    gas = None
    if with_gas and file.count(GAS):
        gas = _joined(_within(file, GAS, 0, file.count(GAS), sphere), GAS)
    elif with_gas and (file.member(GAS) is not None or GAS in str(file.stated.values("CutoutRequest"))):
        gas = _no_gas()  # it was saved or asked for, so the galaxy has none
    return galaxy_of(stars, gas, sphere, file.frame.known_redshift)


def _within(file: ParticleFile, kind: str, start: int, stop: int, sphere: Sphere) -> Iterator[Columns]:
    """Read the coordinates of some rows, and the other datasets only where those are in the sphere."""
    if stop > file.count(kind):
        raise InputError(f"{file.url} has changed since the run was planned. Start the run again.")
    for rows in blocks(start, stop):
        position = file.positions_kpc(kind, rows)
        if len(inside := np.flatnonzero(kept := sphere.holds(position))):
            first, last = int(inside[0]), int(inside[-1]) + 1
            narrowed = slice(rows.start + first, rows.start + last)
            yield file.columns(kind, narrowed, position[first:last], kept[first:last])


def _joined(pieces: Iterable[Columns], kind: str) -> Columns:
    kept, count = [], 0
    for piece in pieces:
        kept.append(piece)
        count += len(piece[POSITION])
        require_few_enough(count, "stars" if kind == STARS else "gas particles")
    if not kept and kind == STARS:
        raise UnusableImageError("it has no stars; check the catalogue's positions, and their unit")
    if any(piece.keys() != kept[0].keys() for piece in kept):
        raise InputError(f"The chunks of a snapshot do not all have the same datasets under {kind}.")
    return (
        {name: np.concatenate([piece.pop(name) for piece in kept]) for name in [*kept[0]]}
        if kept
        else _no_gas()
    )


def _no_gas() -> Columns:
    return {POSITION: np.zeros((0, 3))} | dict.fromkeys(_GAS_FIELDS, np.zeros(0))
