"""The sky library: patches of real fields, cut once, that twins and simulated galaxies are placed in."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import sep

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import DETECTION_KERNEL, noise_rms
from llrcore.imaging.geometry import turned
from llrcore.imaging.pixels import STAMP_PX, VIEW_PX
from llrcore.store import urls
from llrcore.store.manifest import Folder, FolderWriter
from llrcore.store.tables import stack
from llrcore.survey.observations import Observation
from llrcore.survey.psf import PSF_PX

MAX_COVERED = 0.10
"""A field is crowded when sources cover more of it than this. Ordinary SDSS fields have 1–3%."""
MAX_SKY_SPREAD = 3.0
"""The most that the sky level may vary over a field (5th to 95th percentile), in units of its noise."""
MAX_NOISE_RATIO = 2.0
"""The most that a patch is scaled, up or down, to reach a galaxy's noise level."""

_SPLITS = ("train", "test")
_TEST_COLUMNS = 0.25
_RECORD = np.dtype([("pixels", "<f2", (STAMP_PX, STAMP_PX)), ("psf", "<f4", (PSF_PX, PSF_PX))])
_INDEX = ["source", "field", "split", "y_px", "x_px", "sky_rms_nmgy", "electrons_per_nmgy"]
_FEWEST_CHOICES = 64


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A square of sky in nMgy per pixel, with its neighbours. ``psf`` is all zeros where it is unknown."""

    pixels: Array
    psf: Array
    sky_rms_nmgy: float
    electrons_per_nmgy: float


def cut_patches(
    field: Observation, psf: Array | None, *, source: str, most: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Array]:
    """Segment a field and return the index rows and records of up to ``most`` patches.

    As in RealSim, a patch is centred on a pixel that belongs to no source, in the central 80% of each
    axis. There is at most one in each cell the size of a network's view. Test patches come from the last
    quarter of those columns and share no pixel with training patches; the division is by column because
    consecutive SDSS fields overlap in rows.

    Raises
    ------
    UnusableImageError
        If the field is crowded, uneven or too small.
    """
    height, width = field.image.shape
    half = STAMP_PX // 2
    if min(height, width) < 4 * STAMP_PX:
        raise UnusableImageError(f"the field is {width} × {height} pixels; sky needs at least {4 * STAMP_PX}")
    image, empty = _segment(field.image)
    top, left = max(half, height // 10), max(half, width // 10)
    divide = round(width - left - _TEST_COLUMNS * (width - 2 * left))
    strips = {"train": (left, divide - half), "test": (divide + half, width - left + 1)}

    rows, records = [], []
    for split, (first, last) in strips.items():
        cells = [
            (y, x, min(y + VIEW_PX, height - top), min(x + VIEW_PX, last))
            for y in range(top, height - top, VIEW_PX)
            for x in range(first, last, VIEW_PX)
        ]
        share = _TEST_COLUMNS if split == "test" else 1 - _TEST_COLUMNS
        for y0, x0, y1, x1 in rng.permutation(cells)[: int(np.ceil(most * share))]:
            if not len(free := np.argwhere(empty[y0:y1, x0:x1])):
                continue
            y, x = (rng.choice(free) + np.array([y0, x0])).tolist()
            pixels = image[y - half : y + half, x - half : x + half]
            if not np.abs(pixels).max() < np.finfo("float16").max or not (rms := noise_rms(pixels)) > 0:
                continue
            local = field.psfield.at(row=y + 0.5, column=x + 0.5) if field.psfield else psf
            rows.append((source, field.field or "", split, y, x, rms, field.electrons_per_nmgy))
            records.append((pixels, 0 if local is None else local))
    if not rows:
        raise UnusableImageError("the field has no patch without missing pixels")
    return pd.DataFrame(rows, columns=_INDEX), np.array(records, _RECORD)


def _segment(pixels: Array) -> tuple[Array, Array]:
    """Return a field less its sky level, and its pixels that belong to no source, by RealSim's settings."""
    missing = np.isnan(pixels)
    if missing.mean() > 0.5:
        raise UnusableImageError("most of the field's pixels are missing")
    image = (pixels - np.nanmedian(pixels)).astype("float32")
    filled = np.where(missing, 0, image)
    if not filled.std() > 0 or not (rms := noise_rms(image[: 2 * STAMP_PX])) > 0:
        raise UnusableImageError("the field has no sky noise")
    background = sep.Background(filled, mask=missing | (filled > max(filled.std(), 4 * rms)), bw=32, bh=32)
    level = background.back()
    if (spread := np.ptp(np.percentile(level, [5, 95])) / background.globalrms) > MAX_SKY_SPREAD:
        raise UnusableImageError(
            f"the field is crowded or uneven: its background varies by {spread:.0f} times the noise"
        )
    sep.set_extract_pixstack(image.size)
    # Only the union of the segments matters here, so blends are left whole.
    labels = sep.extract(
        filled - level,
        1.0,
        err=background.rms(),
        mask=missing,
        filter_kernel=DETECTION_KERNEL,
        filter_type="conv",
        deblend_nthresh=1,
        deblend_cont=1.0,
        segmentation_map=True,
    )[1]
    if (covered := (labels > 0).mean()) > MAX_COVERED:
        raise UnusableImageError(f"the field is crowded: sources cover {covered:.0%} of it")
    return image, labels == 0


def write_patches(writer: FolderWriter, fields: Sequence[tuple[pd.DataFrame, Array]]) -> None:
    """Store the results of `cut_patches` as one part of a library."""
    index = stack([pd.DataFrame(columns=_INDEX), *(rows for rows, _ in fields)]).assign(offset=0)
    records = np.concatenate([np.empty(0, _RECORD), *(records for _, records in fields)])
    for split in _SPLITS:
        chosen = (index["split"] == split).to_numpy()
        buffer = io.BytesIO()
        np.save(buffer, records[chosen])
        index.loc[chosen, "offset"] = buffer.tell() - _RECORD.itemsize * np.arange(chosen.sum(), 0, -1)
        writer.write(f"{split}.npy", buffer.getvalue())
    writer.write_table("index", index)


class SkyLibrary:
    """Draws patches from stored parts, reading only the bytes of each patch drawn."""

    def __init__(self, parts: Sequence[Folder]) -> None:
        tables = [part.read_table("index").assign(part=part.url) for part in parts]
        self.index = stack(tables).sort_values(["sky_rms_nmgy", "source", "y_px", "x_px"], ignore_index=True)
        self._splits = {split: self.index[self.index["split"] == split].to_records() for split in _SPLITS}

    def draw(
        self,
        rng: np.random.Generator,
        *,
        test: bool,
        like_rms_nmgy: float | None = None,
        field: str | None = None,
    ) -> Patch:
        """Return a test or training patch, randomly flipped and turned.

        With ``like_rms_nmgy``, it is one of the patches nearest to that noise level, scaled to have exactly
        that level, and it comes from ``field`` if the library has that field.

        Raises
        ------
        UnusableImageError
            If no patch is within `MAX_NOISE_RATIO` of the noise level.
        """
        split = "test" if test else "train"
        choices = self._splits[split]
        if like_rms_nmgy is not None:
            if field and len(own := choices[choices["field"] == field]):
                choices = own
            distance = np.abs(np.log(choices["sky_rms_nmgy"] / like_rms_nmgy))
            if distance.min() > np.log(MAX_NOISE_RATIO):
                raise UnusableImageError(
                    f"its noise, {like_rms_nmgy:.3g} nMgy, is far from that of any sky field (nearest "
                    f"{choices['sky_rms_nmgy'][distance.argmin()]:.3g}); check both zero points"
                )
            reach = max(0.1, np.sort(distance)[:_FEWEST_CHOICES][-1])
            choices = choices[distance <= min(reach, np.log(MAX_NOISE_RATIO))]
        row = choices[rng.integers(len(choices))]
        start = int(row["offset"])
        data = urls.read(f"{row['part']}/{split}.npy", start=start, end=start + _RECORD.itemsize)
        record, code = np.frombuffer(data, _RECORD)[0], int(rng.integers(8))
        rms = like_rms_nmgy or float(row["sky_rms_nmgy"])
        return Patch(
            pixels=turned(record["pixels"], code).astype("float64") * (rms / row["sky_rms_nmgy"]),
            psf=turned(record["psf"], code),
            sky_rms_nmgy=rms,
            electrons_per_nmgy=float(row["electrons_per_nmgy"]),
        )
