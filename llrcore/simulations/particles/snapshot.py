"""A whole box in many chunks, and which of their rows hold each galaxy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.gadget.files import chunk_number, in_order
from llrcore.simulations.particles.assembly import GAS_RADIUS_KPC, Sphere
from llrcore.simulations.particles.hdf5 import GAS, STARS, ParticleFile, blocks, open_particles
from llrcore.simulations.particles.layout import Layout
from llrcore.simulations.particles.reading import Place, Run

_RUN_ROWS = 2048
"""A box without an index is indexed in runs of this many rows, each by the corners of its extent."""
_RUNS_AT_ONCE = 256
_CELLS = ("Counts", "OffsetsInFile", "Files", "MinPositions", "MaxPositions")


class Snapshot:
    """Opens every chunk for its header, and reads none of its particles.

    ``rows`` counts those of each kind in each chunk, and ``kpc`` is the physical unit of its coordinates.

    Raises
    ------
    InputError
        If a chunk is missing, the files are of several snapshots, or the units or the box are unknown.
    """

    def __init__(self, pattern: str, layout: Layout) -> None:
        if not (files := urls.find(pattern)):
            raise urls.MissingFileError(
                f"No file matches {pattern}. Give all chunks, as in `snap_099.*.hdf5`."
            )
        self.pattern, self.layout, self.files = pattern, layout, files
        if len(files) > 1:  # alone, a name such as snap_z0.27.hdf5 numbers no chunk
            self.files = in_order(files, pattern)
        numbers = [chunk_number(file.url) for file in self.files]
        if len(files) > 1 and numbers != list(range(len(files))):
            raise InputError(f"{pattern} matches files that are not the numbered chunks of one snapshot.")
        self.rows: dict[str, list[int]] = {STARS: [], GAS: []}
        headers, kpc = [], None
        for one in self.files:
            with open_particles(one.url, layout) as file:
                headers.append(file.frame.header)
                if (headers[-1].redshift, headers[-1].time) != (headers[0].redshift, headers[0].time):
                    raise InputError(f"{pattern} matches several snapshots: {one.url} is of another time.")
                if (stated := headers[-1].files) and stated != len(files):
                    raise InputError(
                        f"{pattern} matches {len(files)} of its {stated} chunks: a file is missing."
                    )
                for kind, counts in self.rows.items():
                    counts.append(file.count(kind))
                if kpc is None and self.rows[STARS][-1]:
                    self.frame, kpc, total = file.frame, file.kpc(STARS), _stated_stars(file)
        if kpc is None:
            raise InputError(f"{pattern} holds no stars ({STARS}).")
        if headers[0].files is None and total > sum(self.rows[STARS]) and numbers[0] == 0:
            raise InputError(
                f"{pattern} has {sum(self.rows[STARS]):,} of {total:,} stars: a file is missing."
            )
        if (box_kpc := self.frame.box_kpc(kpc)) is None:
            raise InputError(
                f"{pattern} does not state the size of its box. Set `box_size` under `layout`, in the "
                "unit of its coordinates, or to 0 if it is not periodic."
            )
        self.kpc, self.box_kpc = kpc, box_kpc

    def runs(self, kind: str, first: Array, length: Array) -> list[list[Run]]:
        """Divide stretches of rows, which are counted through all chunks, among the chunks that hold them."""
        edges = np.cumsum([0, *self.rows[kind]])
        found = []
        for start, stop in zip(first.tolist(), (first + length).tolist(), strict=True):
            chunks = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
            spans = (
                (k, int(max(start - edges[k], 0)), int(min(stop, edges[k + 1]) - edges[k])) for k in chunks
            )
            found.append([(self.files[k].url, begin, end) for k, begin, end in spans if end > begin])
        return found

    def places(
        self, centres_kpc: Array, stars: Sequence[Sequence[Run]], gas: Sequence[Sequence[Run]] | None
    ) -> list[Place]:
        box = self.box_kpc.tolist()
        return [
            Place(centre_kpc=centre, box_kpc=box, stars=stars[k], gas=gas[k] if gas else None)
            for k, centre in enumerate(centres_kpc.tolist())
        ]

    def around(self, centres_mpc: Array, radius_kpc: float, *, gas: bool) -> list[Place]:
        """Find the rows that may lie near some comoving positions.

        That takes one pass over the coordinates, unless the snapshot has SWIFT's index of cells.
        """
        centres = centres_mpc * 1000 / (1 + self.frame.redshift)
        if self.box_kpc.all() and (np.abs(centres) > 1.01 * self.box_kpc).any():
            side_mpc = self.box_kpc[0] * (1 + self.frame.redshift) / 1000
            raise InputError(
                f"The catalogue's positions reach {np.abs(centres_mpc).max():,.4g} Mpc, but the box of "
                f"{self.pattern} is {side_mpc:,.4g} Mpc wide. Give their `unit` under `columns`."
            )
        of_gas = self._near(GAS, centres, min(radius_kpc, GAS_RADIUS_KPC)) if gas else None
        found = self.places(centres, self._near(STARS, centres, radius_kpc), of_gas)
        return [replace(place, radius_kpc=radius_kpc) for place in found]

    def _near(self, kind: str, centres_kpc: Array, radius_kpc: float) -> list[list[Run]]:
        found: list[list[Run]] = [[] for _ in centres_kpc]
        for number, one in enumerate(self.files):
            with open_particles(one.url, self.layout) as file:
                for start, stop, low, high in _extents(file, kind, number):
                    whole = self._touches(centres_kpc, low.min(axis=0), high.max(axis=0), radius_kpc)
                    for galaxy in np.flatnonzero(whole):
                        for run in np.flatnonzero(self._touches(centres_kpc[galaxy], low, high, radius_kpc)):
                            _extend(found[galaxy], (one.url, int(start[run]), int(stop[run])))
        return found

    def _touches(self, centres_kpc: Array, low: Array, high: Array, radius_kpc: float) -> Array:
        """Tell whether spheres may reach boxes with these corners. Either may be one, and the other many."""
        apart = Sphere((low + high) / 2, self.box_kpc).offsets(centres_kpc)
        return np.asarray(~(np.abs(apart) > (high - low) / 2 + radius_kpc).any(axis=1))


def _extents(file: ParticleFile, kind: str, number: int) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Give some runs at a time: their first rows, their ends, and the two corners of each one's extent."""
    count, cells = file.count(kind), [file.member(f"Cells/{name}/{kind}") for name in _CELLS]
    if count and all(one is not None for one in cells):
        length, start, chunk, low, high = (one[()] for one in cells)
        own = np.flatnonzero((chunk == number) & (length > 0))
        if length[own].sum() == count:  # a file cut from a snapshot may keep the whole one's index
            own, kpc = own[np.argsort(start[own])], file.kpc(kind)
            for part in np.array_split(own, -(-len(own) // _RUNS_AT_ONCE)):
                yield start[part], start[part] + length[part], low[part] * kpc, high[part] * kpc
            return
    for rows in blocks(0, count):
        position = file.positions_kpc(kind, rows)
        start = np.arange(0, len(position), _RUN_ROWS)
        stop = np.minimum(start + _RUN_ROWS, len(position))
        low, high = (extreme.reduceat(position, start) for extreme in (np.minimum, np.maximum))
        yield rows.start + start, rows.start + stop, low, high


def _extend(runs: list[Run], run: Run) -> None:
    if runs and runs[-1][::2] == run[:2]:
        run = (run[0], runs.pop()[1], run[2])
    runs.append(run)


def _stated_stars(file: ParticleFile) -> int:
    totals = file.stated.values("NumPart_Total")
    return int(totals[4]) if len(totals) > 4 else 0
