"""Spreading particles over pixels with the two-dimensional cubic spline, integrated over each pixel.

The spline is replaced by the two leading terms of its separable expansion, W(x, y) = Σ λ f(x) f(y), which
differ from it by 0.3% of a particle's flux. A pixel's share is then a product of differences of ∫f, and the
shares add up to 1 whatever the kernel's size.
"""

from functools import cache

import numpy as np
from numba import njit

from llrcore.arrays import Array

_CELLS = 256
_NARROWEST_PX = 1e-4


def spline(q: Array) -> Array:
    """Return h² W at q = r / h. It integrates to 1 over the plane, and is 0 beyond q = 1."""
    shape = np.where(q < 0.5, 1 - 6 * q**2 + 6 * q**3, 2 * np.maximum(1 - q, 0) ** 3)
    return np.asarray(40 / (7 * np.pi) * shape)


def spread(xy_px: Array, support_px: Array, flux: Array, size_px: int) -> Array:
    """Return a square image of particles at (n, 2) places from its middle. Light beyond its edge is lost."""
    image, kernels = np.zeros((size_px, size_px)), _kernels(xy_px, support_px, flux, size_px)
    _deposit(kernels, *_expansion(), image, np.empty((4, size_px)))
    # The expansion dips below zero in a kernel's corners, by 0.05% of its flux.
    total, image = image.sum(), np.maximum(image, 0)
    return image * (total / image.sum()) if total > 0 else np.zeros_like(image)


def column_above(places_px: Array, xyz_px: Array, support_px: Array, mass: Array, size_px: int) -> Array:
    """Return the mass per pixel of the particles at a greater z than each of (n, 3) places.

    The particles are spread from the top down, and each place reads the image as it stands at its own height.
    """
    downwards = np.argsort(-xyz_px[:, 2])
    above = np.searchsorted(-xyz_px[downwards, 2], -places_px[:, 2])
    kernels, columns = _kernels(xyz_px, support_px, mass, size_px)[downwards], np.empty(len(above))
    xy_px = np.clip(places_px[:, :2] + (size_px - 1) / 2, 0, size_px - 1.001)
    image, work = np.zeros((size_px, size_px)), np.empty((4, size_px))
    _sweep(kernels, *_expansion(), image, work, xy_px, above, np.argsort(above), columns)
    return np.asarray(columns.clip(0))


def _kernels(xy_px: Array, support_px: Array, flux: Array, size_px: int) -> Array:
    """Return rows of x and y from the image's corner, support and flux."""
    kernels = np.empty((len(flux), 4))
    kernels[:, :2], kernels[:, 3] = xy_px[:, :2] + size_px / 2, flux
    kernels[:, 2] = np.maximum(support_px, _NARROWEST_PX)
    return kernels


@cache
def _expansion() -> tuple[Array, Array]:
    """Return ∫f of both terms at the edges of `_CELLS` cells from −h to h, and their λ."""
    centres = (np.arange(_CELLS) + 0.5) * 2 / _CELLS - 1
    values, vectors = np.linalg.eigh(spline(np.hypot(centres[:, None], centres)))
    leading = np.argsort(-np.abs(values))[:2]
    integrals = np.pad(np.pad(vectors[:, leading].cumsum(axis=0), ((1, 0), (0, 0))), ((0, 1), (0, 0)), "edge")
    return np.ascontiguousarray(integrals), values[leading] / (values[leading] @ integrals[-1] ** 2)


@njit(cache=True)
def _sweep(
    kernels: Array,
    integrals: Array,
    terms: Array,
    image: Array,
    work: Array,
    xy_px: Array,
    above: Array,
    order: Array,
    columns: Array,
) -> None:
    done = 0
    for place in order:
        _deposit(kernels[done : above[place]], integrals, terms, image, work)
        done, x, y = above[place], xy_px[place, 0], xy_px[place, 1]
        column, row = int(x), int(y)
        lower = image[row, column] * (column + 1 - x) + image[row, column + 1] * (x - column)
        upper = image[row + 1, column] * (column + 1 - x) + image[row + 1, column + 1] * (x - column)
        columns[place] = lower * (row + 1 - y) + upper * (y - row)


@njit(cache=True, fastmath=True)
def _deposit(kernels: Array, integrals: Array, terms: Array, image: Array, work: Array) -> None:
    for at in range(len(kernels)):
        x, y, support, flux = kernels[at, 0], kernels[at, 1], kernels[at, 2], kernels[at, 3]
        left, width = _shares(x, support, integrals, work, 0)
        bottom, height = _shares(y, support, integrals, work, 2)
        for row in range(height if width else 0):
            first, second = flux * terms[0] * work[2, row], flux * terms[1] * work[3, row]
            for column in range(width):
                share = first * work[0, column] + second * work[1, column]
                image[np.uint64(bottom + row), np.uint64(left + column)] += share


@njit(cache=True, fastmath=True, inline="always")
def _shares(centre: float, support: float, integrals: Array, work: Array, row: int) -> tuple[int, int]:
    """Integrate both terms over one axis's pixels, into two rows. Return the first pixel and the count."""
    size = float(work.shape[1])
    first = int(min(max(centre - support, 0.0), size))
    count = int(min(max(centre + support + 1, 0.0), size)) - first
    cells_per_px, before_0, before_1 = _CELLS / 2 / support, 0.0, 0.0
    for edge in range(count + 1):
        at = min(max(_CELLS / 2 + (first + edge - centre) * cells_per_px, 0.0), float(_CELLS))
        cell, after = np.uint32(at), np.uint32(at + 1)
        upto_0 = integrals[cell, 0] + (at - cell) * (integrals[after, 0] - integrals[cell, 0])
        upto_1 = integrals[cell, 1] + (at - cell) * (integrals[after, 1] - integrals[cell, 1])
        if edge:
            work[row, edge - 1], work[row + 1, edge - 1] = upto_0 - before_0, upto_1 - before_1
        before_0, before_1 = upto_0, upto_1
    return first, count
