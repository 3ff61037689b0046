"""Finding the stars of an image, and telling them from galaxies, cosmic rays and saturated stars."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import sep
from scipy import ndimage, special

from llrcore.arrays import Array

REACH_PX = 25
OFFSETS = np.arange(-REACH_PX, REACH_PX + 1)
"""Of the rows and columns of a source's stamp."""
RADII_PX = np.hypot(OFFSETS, OFFSETS[:, None])
FEWEST_STARS = 8

_LEAST_SNR, _MOST_SNR = 20, 100
"""Above the second, a star's own shot noise and the PSF's variation count for more than the sky's noise."""
_MOST_SOURCES = 400
_SIZES_PX = (0.6, 5.0)
"""Anything sharper is a cosmic ray or a hot pixel."""
_MOST_ELLIPTICITY = 0.3
_FLAT_TOP = 0.99
"""A source whose three brightest pixels are this alike is saturated."""
_SKY_RING = (7, 12)
"""In units of a source's size."""
_SPREADS = np.array([0.005, 0.01, 0.02, 0.03, 0.045, 0.06, 0.08, 0.1, 0.125, 0.15, 0.2])
_GALAXY_RANGE = np.log(2.5)
_STRAY_DENSITY = 0.02
_LEAST_EVIDENCE = 5.0
"""The log of the odds, for a locus against galaxies alone."""
_STAR_SHAPES, _GALAXY_SHAPES = 0.03, 0.16
"""The scatter of each part of the ellipticity in SDSS fields. That of galaxies is before the PSF."""


@dataclass(frozen=True)
class Sources:
    """Compact, isolated sources, along the first axis.

    ``stamps`` are in units of their noise, with NaN on neighbours. ``centre_px`` is (y, x) from the middle.
    ``size_px`` is the σ of the round Gaussian that fits best, and ``ellipticity`` is complex.
    """

    stamps: Array
    centre_px: Array
    size_px: Array
    ellipticity: Array
    snr: Array

    def __len__(self) -> int:
        return len(self.snr)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, one.name)[chosen] for one in fields(self)))

    @property
    def error(self) -> Array:
        """That of the log of each size, and of each part of the ellipticity."""
        return np.asarray(1.3 / np.minimum(self.snr, _MOST_SNR))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)))

    @classmethod
    def of(cls, stamps: Array) -> Self:
        """Measure adaptive moments (Bernstein & Jarvis 2002) with a round weight."""
        light, centre = np.nan_to_num(stamps), np.zeros((len(stamps), 2))
        size = np.full(len(stamps), 1.5)
        with np.errstate(all="ignore"):  # what is not a source ends as NaN
            for _ in range(12):
                offsets = OFFSETS - centre[..., None]
                weights = np.exp(-((offsets / size[:, None, None]) ** 2) / 2)
                powers = np.stack([weights, weights * offsets, weights * offsets**2], axis=-1)
                sums = powers[:, 0].mT @ light @ powers[:, 1]
                moments = sums / sums[:, :1, :1]
                variance = moments[:, 2, 0] + moments[:, 0, 2]
                centre = np.clip(centre + 2 * moments[:, [1, 0], [0, 1]], -3, 3)
                size = np.clip(variance / size, 0.4, 8)
            shape = (moments[:, 0, 2] - moments[:, 2, 0] + 2j * moments[:, 1, 1]) / variance
            return cls(stamps, centre, size, shape, sums[:, 0, 0] / (np.sqrt(np.pi) * size))


def find_sources(image: Array, *, but_middle: bool = False) -> Sources:
    """Return the brightest sources that could be stars. Missing pixels are NaN, and the sky may be present.

    Nothing is deblended, so a galaxy keeps its clumps. ``but_middle`` leaves out the subject of a cutout.
    """
    missing, stamps = ~np.isfinite(image), []
    light = np.ascontiguousarray(np.where(missing, 0, image), "float32")
    if missing.mean() < 0.9 and (sky := sep.Background(light, mask=missing, bw=128, bh=128)).globalrms > 0:
        light = (light - sky.back()) / sky.globalrms
        light[missing] = 0
        smooth = ndimage.gaussian_filter(light, 1.3, truncate=2.5)
        labels = ndimage.label(smooth > 1, np.ones((3, 3)))[0]
        subject = labels[len(labels) // 2, labels.shape[1] // 2] if but_middle else 0
        peaks = []
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            own = np.where(labels[box] == label, smooth[box], 0)
            if label != subject and own.max() > 3:
                y, x = np.unravel_index(own.argmax(), own.shape)
                peaks.append((own.max(), label, box[0].start + y, box[1].start + x))
        light[missing] = np.nan
        light, labels = np.pad(light, REACH_PX, constant_values=np.nan), np.pad(labels, REACH_PX)
        for _, label, y, x in sorted(peaks, reverse=True)[:_MOST_SOURCES]:
            box = np.s_[y : y + len(OFFSETS), x : x + len(OFFSETS)]
            others = ndimage.maximum_filter((labels[box] != label) & (labels[box] > 0), 5)
            stamps.append(np.where(others, np.nan, light[box]))
    rough = Sources.of(np.reshape(stamps, (-1, len(OFFSETS), len(OFFSETS))))
    rough = rough[rough.size_px < _SIZES_PX[1]]
    found = Sources.of(without_sky(rough.stamps, rough.size_px))
    core = (3 * found.size_px + 1)[:, None, None] > RADII_PX
    brightest = np.sort(np.where(core, found.stamps, 0).reshape(len(found), RADII_PX.size))[:, -3:]
    return found[
        (brightest[:, 0] < _FLAT_TOP * brightest[:, 2])
        & (found.snr > _LEAST_SNR)
        & (found.size_px > _SIZES_PX[0])
        & (found.size_px < _SIZES_PX[1])
        & (np.abs(found.ellipticity) < _MOST_ELLIPTICITY)
        & (np.abs(found.centre_px) < 1.5).all(axis=1)
        & ~(np.isnan(found.stamps) & core).any(axis=(1, 2))
    ]


def sky_ring(size_px: Array | float) -> Array:
    """Mark where the sky is measured around sources of these sizes."""
    outer = np.clip(_SKY_RING[1] * np.asarray(size_px), 10, REACH_PX)[..., None, None]
    return np.asarray((outer > RADII_PX) & (outer * _SKY_RING[0] / _SKY_RING[1] < RADII_PX))


def without_sky(stamps: Array, size_px: Array | float) -> Array:
    """Subtract the plane that fits a ring around each source. All is NaN if most of the ring is missing."""
    ring = sky_ring(size_px)
    used = ring & np.isfinite(stamps)
    terms = np.stack(np.broadcast_arrays(1.0, OFFSETS, OFFSETS[:, None]))
    normal = np.tensordot(used, terms[:, None] * terms, ((1, 2), (2, 3)))
    sums = np.tensordot(np.where(used, stamps, 0), terms, ((1, 2), (1, 2)))
    planes = (np.linalg.pinv(normal) @ sums[..., None])[..., 0]
    planes[used.sum(axis=(1, 2)) < ring.sum(axis=(-2, -1)) / 2] = np.nan
    return np.asarray(stamps - np.tensordot(planes, terms, 1))


@dataclass(frozen=True)
class Locus:
    """Which sources are stars, and the ``spread`` of the log of their sizes beyond their errors."""

    members: Array
    spread: float


def stellar_locus(sources: Sources, expected_px: Array | float = 1.0) -> Locus | None:
    """Find the stars, or return None if there are too few to be told from galaxies.

    In the log of their size over the ``expected_px``, stars are Gaussian, galaxies fill the range above them
    evenly, and a few strays lie anywhere. Galaxies differ more in shape, the more so the better they are
    resolved. The most likely such mixture is found on a grid.
    """
    if len(sources) < FEWEST_STARS:
        return None
    sizes = np.log(sources.size_px / expected_px)
    centres = np.quantile(sizes, np.linspace(0, 0.8, 60))[:, None, None]
    widths = np.hypot(_SPREADS[:, None], sources.error)
    above = (sizes - centres) / widths
    peak = np.exp(-(above**2) / 2) / (np.sqrt(2 * np.pi) * widths)
    galaxies = (special.ndtr(above) - special.ndtr(above - _GALAXY_RANGE / widths)) / _GALAXY_RANGE
    shares = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])[:, None, None, None]
    resolved = np.maximum(1 - np.exp(-2 * (sizes - centres)), 0)
    galaxies *= _odds_of_shapes(sources, _GALAXY_SHAPES * resolved)
    stars, others = shares * peak, (1 - shares) * galaxies + _STRAY_DENSITY
    likelihood = np.log(stars + others).sum(axis=-1)
    best = np.unravel_index(likelihood.argmax(), likelihood.shape)
    members = stars[best] > others[best]
    if members.sum() < FEWEST_STARS or likelihood[best] - likelihood[0].max() < _LEAST_EVIDENCE:
        return None
    return Locus(members, float(_SPREADS[best[-1]]))


def _odds_of_shapes(sources: Sources, scatter: Array) -> Array:
    """Return how much likelier each ellipticity is with some ``scatter`` beyond that of stars."""
    shapes = sources.ellipticity
    offsets = np.abs(shapes - np.median(shapes.real) - 1j * np.median(shapes.imag))
    of_stars = sources.error**2 + _STAR_SHAPES**2
    wider = of_stars + scatter**2
    return np.asarray(of_stars / wider * np.exp(np.minimum(offsets**2 / 2 * (1 / of_stars - 1 / wider), 30)))
