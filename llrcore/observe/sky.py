"""The sky library: patches of real fields, cut once, that twins and simulated galaxies are placed in."""

import io
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import sep

from llrcore.arrays import Array, Shape
from llrcore.errors import DamagedFileError, UnusableImageError
from llrcore.imaging.background import Noise, measure_noise
from llrcore.imaging.correlation import LINEAR, STRONG, WHITE, Correlation
from llrcore.imaging.detection import source_pixels
from llrcore.imaging.geometry import middle_slices, turned
from llrcore.imaging.pixels import DEFAULT_STAMP_PX, cutout_px, needed_px
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder, FolderWriter, read_stored
from llrcore.io.schema import Schema
from llrcore.observe.conditions import CORRELATION_COLUMNS, Conditions, correlation_cells, correlation_in
from llrcore.surveys.observations import Observation
from llrcore.surveys.psf import PSF_PX
from llrcore.surveys.settings import Survey

MAX_SKY_SPREAD = 3.0
"""The most that the sky level may vary over a field (5th to 95th percentile), in units of its noise."""
MAX_NOISE_RATIO = 2.0
"""The most that a patch is scaled, up or down, to reach a galaxy's noise level."""

_SPLITS = ("train", "test")
_TEST_COLUMNS = 0.25
_PATCH = {
    **dict.fromkeys(("source", "field", "split"), "str"),
    **dict.fromkeys(("y_px", "x_px", "size_px"), "int64"),
    **dict.fromkeys(("sky_rms_nmgy", "electrons_per_nmgy"), "float64"),
    **CORRELATION_COLUMNS,
    "overlaps": "boolean",
}
_INDEX = Schema("index", _PATCH | {"offset": "int64", "crc32": "uint32"})
HELD_OUT_FILES = ("index.parquet", "test.npy")
"""All that scoring needs of a part of the library."""
_FEWEST_CHOICES = 64
_NOISE_ROWS = 256
_MOST_GIVEN = LINEAR + 0.1
"""The most correlation that a patch is given. Beyond it, adjacent pixels say too little of the rest."""


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A square of sky in nMgy per pixel, with its neighbours. ``psf`` is all zeros where it is unknown.

    ``correlation`` is that of its field's noise, where that was measured and may differ from a galaxy's.
    """

    pixels: Array
    psf: Array
    sky_rms_nmgy: float
    electrons_per_nmgy: float
    correlation: Correlation | None = None

    def resampled(self, like: Correlation | None) -> "Patch":
        """Return it as it would be had it been resampled as a galaxy with that correlation was.

        Raises
        ------
        UnusableImageError
            If no filter can make the two agree.
        """
        if not (like and self.correlation and like.differs(self.correlation)):
            return self
        wanted, own = like.or_white(), self.correlation.or_white()
        if not can_match(wanted, own):
            raise UnusableImageError(
                f"its noise has a correlation of {like.mean:.2f} between adjacent pixels, and the sky "
                f"field's {own.mean:.2f}; give `sky` fields that were resampled as it was"
            )
        pixels, rms = wanted.given_to(self.pixels, own), self.sky_rms_nmgy * own.gain / wanted.gain
        return replace(self, pixels=pixels, sky_rms_nmgy=rms, correlation=like)


def can_match(galaxy: Correlation, sky: Correlation) -> bool:
    """Say whether sky has a galaxy's correlation, or can be given it."""
    return not galaxy.differs(sky) or (galaxy.mean <= _MOST_GIVEN and max(sky.x, sky.y) <= STRONG)


class Sky(Protocol):
    """Where patches come from. `SkyLibrary.draw` describes the method."""

    def draw(self, rng: np.random.Generator, *, test: bool, like: Conditions | None = None) -> Patch: ...


class Layout:
    """Where in a field the patches of each split may be centred.

    As in RealSim, that is the central 80% of each axis. Test patches come from the last quarter of those
    columns and share no pixel with training patches; the division is by column because consecutive SDSS
    fields overlap in rows. ``galaxies`` gives, by split, the ``(n, 2)`` x and y of those that are cut from
    the field. What a network sees of a patch never overlaps what it sees of a galaxy of the other split.
    """

    def __init__(
        self, shape: Shape, stamp_px: int = DEFAULT_STAMP_PX, galaxies: Mapping[str, Array] | None = None
    ) -> None:
        self.stamp_px, self.patch_px, self._galaxies = stamp_px, cutout_px(stamp_px), galaxies or {}
        self.has_room = min(shape) >= 4 * self.patch_px
        (height, width), half = shape, self.patch_px // 2
        top, left = max(half, height // 10), max(half, width // 10)
        divide = round(width - left - _TEST_COLUMNS * (width - 2 * left))
        self.rows = range(top, height - top)
        self.columns = {"train": range(left, divide - half), "test": range(divide + half, width - left + 1)}

    def is_taken(self, x_px: int, y_px: int, split: str) -> bool:
        """Say whether a patch there would overlap a galaxy of the other split, at any rotation."""
        others = self._galaxies.get("train" if split == "test" else "test", np.empty((0, 2)))
        reach = needed_px(self.stamp_px, rotated=True)
        return bool((np.abs(others - (x_px, y_px)).max(axis=1) < reach).any())


class Segmented(NamedTuple):
    """An image less its sky level, its pixels that belong to no source, and how uneven its background is."""

    image: Array
    empty: Array
    spread_rms: float


def cut_patches(
    field: Observation,
    psf: Array | None,
    *,
    source: str,
    most: int,
    rng: np.random.Generator,
    layout: Layout | None = None,
    max_source_fraction: float = Survey.model_fields["max_source_fraction"].default,
    correlated: bool = False,
    overlaps: bool = False,
) -> tuple[pd.DataFrame, Array]:
    """Segment a field and return the index rows and records of up to ``most`` patches.

    A patch is centred on a pixel that belongs to no source, where ``layout`` allows. There is at most one in
    each cell the size of a network's view. ``correlated`` is as in `measure_noise`, and ``overlaps`` as in
    `SkyField`.

    Raises
    ------
    UnusableImageError
        If the field is crowded, uneven or too small.
    """
    height, width = field.image.shape
    layout = layout or Layout(field.image.shape)
    size, step, half = layout.patch_px, layout.stamp_px, layout.patch_px // 2
    if not layout.has_room:
        raise UnusableImageError(f"the field is {width} × {height} pixels; sky needs at least {4 * size}")
    image, empty, spread_rms = segment(field.image, correlated=correlated)
    if spread_rms > MAX_SKY_SPREAD:
        raise UnusableImageError(
            f"the field is crowded or uneven: its background varies by {spread_rms:.0f} times the noise"
        )
    if (covered := 1 - empty.mean()) > max_source_fraction:
        raise UnusableImageError(
            f"the field is crowded: sources cover {covered:.0%} of it (see `max_source_fraction`)"
        )

    middle = middle_slices(image.shape, (min(height, 4 * size), min(width, 4 * size)))
    noise = sky_noise(image[middle], empty[middle], correlated=correlated)
    of_field = (field.electrons_per_nmgy, *correlation_cells(noise.correlation).values(), overlaps)
    rows, records = [], []
    for split in _SPLITS:
        ys, xs = layout.rows, layout.columns[split]
        cells = [
            (y, x, min(y + step, ys.stop), min(x + step, xs.stop)) for y in ys[::step] for x in xs[::step]
        ]
        share = _TEST_COLUMNS if split == "test" else 1 - _TEST_COLUMNS
        for y0, x0, y1, x1 in rng.permutation(cells)[: int(np.ceil(most * share))].tolist():
            if not len(free := np.flatnonzero(empty[y0:y1, x0:x1])):
                continue
            y, x = divmod(int(free[rng.integers(len(free))]), x1 - x0)
            y, x = y0 + y, x0 + x
            square = np.s_[y - half : y + half, x - half : x + half]
            if layout.is_taken(x, y, split) or np.isnan(pixels := image[square].copy()).any():
                continue
            if not (rms := sky_noise(pixels, empty[square], correlated=noise.is_strong).rms) > 0:
                continue
            if np.abs(pixels := pixels / _stored_unit(rms)).max() >= np.finfo("float16").max:
                continue
            local = field.psfield.at(row=y + 0.5, column=x + 0.5) if field.psfield else psf
            rows.append((source, field.field or "", split, y, x, size, rms, *of_field))
            records.append((pixels, 0 if local is None else local))
    if not rows:
        raise UnusableImageError(
            "the field has no patch that is free of missing pixels and catalogue galaxies"
        )
    return pd.DataFrame(rows, columns=list(_PATCH)), np.array(records, _record(size))


def sky_noise(pixels: Array, empty: Array, *, correlated: bool) -> Noise:
    """Return a patch's noise as a galaxy's is measured: without its sources, which add 1.4% in SDSS."""
    return measure_noise(np.where(empty, pixels, np.nan), correlated=correlated)


def _record(size_px: int) -> np.dtype[np.void]:
    return np.dtype([("pixels", "<f2", (size_px, size_px)), ("psf", "<f4", (PSF_PX, PSF_PX))])


def _stored_unit(rms_nmgy: float) -> float:
    """Return a power of two at which half precision spans a thousandth to a million times the noise."""
    return float(2 ** (np.ceil(np.log2(rms_nmgy)) + 4))


def segment(pixels: Array, *, correlated: bool = False) -> Segmented:
    """Find the sources in a field, or in a part of one, by RealSim's settings.

    Raises
    ------
    UnusableImageError
        If it has no noise, or most of its pixels are missing.
    """
    missing = np.isnan(pixels)
    if np.count_nonzero(missing) > missing.size / 2:
        raise UnusableImageError("most of the field's pixels are missing")
    image = np.subtract(pixels, np.nanmedian(pixels.flat[::9]), out=np.empty(pixels.shape, "float32"))
    filled, present_rows = image, np.arange(len(image))
    if missing.any():
        filled, present_rows = np.where(missing, 0, image), np.flatnonzero(missing.mean(axis=1) <= 0.5)
    noise = measure_noise(image[present_rows[:_NOISE_ROWS]], correlated=correlated)
    if not (scatter := filled.std()) > 0 or not (rms := noise.rms) > 0:
        raise UnusableImageError("the field has no sky noise")
    background = sep.Background(filled, mask=missing | (filled > max(scatter, 4 * rms)), bw=32, bh=32)
    level = background.back()
    spread_rms = np.ptp(np.percentile(level[::8, ::8], [5, 95])) / background.globalrms
    threshold = background.rms()
    threshold *= noise.detection_rms / rms
    marked = source_pixels(np.subtract(filled, level, out=level), threshold, missing)
    return Segmented(image, ~marked, spread_rms)


def write_patches(writer: FolderWriter, fields: Sequence[tuple[pd.DataFrame, Array]]) -> None:
    """Store the results of `cut_patches` as one part of a library."""
    index = stack([_INDEX.of(), *(rows for rows, _ in fields)]).assign(offset=0)
    records = [record for _, of_field in fields for record in of_field[:, None]]
    index["crc32"] = np.array([zlib.crc32(record.view("u1").data) for record in records], "uint32")
    kind = records[0].dtype if records else np.dtype("u1")
    for split in _SPLITS:
        chosen, header = np.flatnonzero(index["split"] == split), io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, {"descr": kind.descr, "fortran_order": False, "shape": (len(chosen),)}
        )
        index.loc[chosen, "offset"] = header.tell() + kind.itemsize * np.arange(len(chosen))
        # Joined from views, so that the patches are copied only once.
        views = (records[row].view("u1").data for row in chosen)
        writer.write(f"{split}.npy", b"".join([header.getvalue(), *views]))
    _INDEX.write(writer, index)


class _Patches:
    """The index of one split, in order of noise, so that a draw takes no longer in a large library."""

    def __init__(self, index: pd.DataFrame) -> None:
        self._rows, self._of_field = index.to_records(), index.groupby("field").indices
        self._all, self._log_rms = np.arange(len(index)), np.log(index["sky_rms_nmgy"].to_numpy("float64"))

    def choose(self, rng: np.random.Generator, like_rms_nmgy: float | None, field: str | None) -> Any:
        choices, log_rms = self._all, self._log_rms
        if like_rms_nmgy is not None:
            if field and field in self._of_field:
                choices, log_rms = self._of_field[field], log_rms[self._of_field[field]]
            wanted, furthest = np.log(like_rms_nmgy), np.log(MAX_NOISE_RATIO)
            middle = int(np.searchsorted(log_rms, wanted))
            near = log_rms[max(middle - _FEWEST_CHOICES, 0) : middle + _FEWEST_CHOICES]
            if (distance := np.abs(near - wanted)).min() > furthest:
                raise UnusableImageError(
                    f"its noise, {like_rms_nmgy:.3g} nMgy, is far from that of any sky field (nearest "
                    f"{np.exp(near[distance.argmin()]):.3g}); check both zero points"
                )
            reach = np.clip(np.sort(distance)[:_FEWEST_CHOICES][-1], 0.1, furthest) + 1e-9
            choices = choices[slice(*np.searchsorted(log_rms, [wanted - reach, wanted + reach]))]
        return self._rows[choices[rng.integers(len(choices))]]


class SkyLibrary:
    """Draws patches from stored parts, reading only the bytes of each patch drawn."""

    def __init__(self, parts: Sequence[Folder]) -> None:
        tables = [_INDEX.read(part).assign(part=part.url) for part in parts]
        self.index = stack(tables).sort_values(["sky_rms_nmgy", "source", "y_px", "x_px"], ignore_index=True)
        self._splits = {split: _Patches(self.index[self.index["split"] == split]) for split in _SPLITS}
        self.overlaps = bool(self.index["overlaps"].any())
        self._typical = correlation_in(self.index[list(CORRELATION_COLUMNS)].median()) or WHITE

    def draw(self, rng: np.random.Generator, *, test: bool, like: Conditions | None = None) -> Patch:
        """Return a test or training patch, randomly flipped and turned.

        With ``like``, it is one of the patches nearest to that noise level, scaled to have exactly that
        level and correlation, and it comes from that field if the library has it.

        Raises
        ------
        UnusableImageError
            If no patch is within `MAX_NOISE_RATIO` of the noise level, or it cannot be given the correlation.
        DamagedFileError
            If the patch differs from its checksum.
        """
        split, like_rms_nmgy = "test" if test else "train", like.sky_rms_nmgy if like else None
        if (
            like
            and like.correlation
            and like.correlation.differs(self._typical)
            and can_match(like.correlation, self._typical)
        ):
            like_rms_nmgy = like.sky_rms_nmgy * like.smoothing.gain / self._typical.or_white().gain
        row = self._splits[split].choose(rng, like_rms_nmgy, like.field if like else None)
        start, kind = int(row["offset"]), _record(int(row["size_px"]))
        data = read_stored(url := f"{row['part']}/{split}.npy", start=start, end=start + kind.itemsize)
        if len(data) != kind.itemsize or zlib.crc32(data) != row["crc32"]:
            raise DamagedFileError(url)
        record, code = np.frombuffer(data, kind)[0], int(rng.integers(8))
        rms = like_rms_nmgy or float(row["sky_rms_nmgy"])
        scale = _stored_unit(row["sky_rms_nmgy"]) * rms / row["sky_rms_nmgy"]
        correlation = correlation_in(row)
        patch = Patch(
            pixels=turned(record["pixels"], code).astype("float64") * scale,
            psf=turned(record["psf"], code),
            sky_rms_nmgy=rms,
            electrons_per_nmgy=float(row["electrons_per_nmgy"]),
            correlation=correlation and correlation.turned(code),
        )
        if not like:
            return patch
        patch = patch.resampled(like.correlation)
        scaled = patch.pixels * (like.sky_rms_nmgy / patch.sky_rms_nmgy)
        return replace(patch, pixels=scaled, sky_rms_nmgy=like.sky_rms_nmgy)
