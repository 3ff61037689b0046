"""Impostors that were written after the statistics were fixed, without sight of them.

Each loses or misplaces about half of the true structure. Most size their false features by what each galaxy
has lost, so that the LLR follows the truth galaxy by galaxy and not only in the mean.
"""

import math

import numpy as np
from scipy import fft, ndimage

from benchmarks.validation.kinds import Kind, Subject
from llrcore.arrays import Array

_KEPT = 0.5
"""The share of the true structure that remains beside a false feature."""
_SEEING_ARCSEC = 0.55
"""The σ of the blur through which the prominence of a feature is measured."""


class _Parts:
    """A galaxy as its smooth body and its true structure, with coordinates in half-light radii."""

    def __init__(self, one: Subject) -> None:
        self.one = one
        self.body = one.render(0)
        self.structure: Array = one.render() - self.body
        size = len(self.body)
        self.x = ((np.arange(size) - (size - 1) / 2) / one.pixels(one.galaxy.re_arcsec)).astype("float32")
        self.y = self.x[:, None]
        cos, sin = math.cos(one.galaxy.angle_rad), math.sin(one.galaxy.angle_rad)
        self.along = self.x * cos + self.y * sin
        self.across = (self.y * cos - self.x * sin) / float(one.galaxy.axis_ratio)
        self.radius: Array = np.sqrt(self.along**2 + self.across**2 + 1e-4)

    def drawn(self, structure: Array) -> Array:
        """Return the body with another structure, with no negative pixel and the same total light."""
        image = np.maximum(self.body + structure, 0.05 * self.body)
        return np.asarray(image * (self.body.sum() / image.sum()), "float32")

    def traded(self, feature: Array, strength: float) -> Array:
        """Return the galaxy with half its structure, and a feature about as prominent as what it lost."""
        # The feature's light is taken from the body in a way that keeps the mean radius.
        modes = np.stack([self.body, self.body * np.tanh(self.radius / 2)]).reshape(2, -1)
        moments = np.stack([np.ones_like(self.radius), self.radius]).reshape(2, -1)
        taken = np.linalg.solve(moments @ modes.T, moments @ feature.ravel()) @ modes
        feature = feature - taken.reshape(feature.shape)
        scale = strength * self._prominence(self.structure) / self._prominence(feature)
        return self.drawn(_KEPT * self.structure + scale * feature)

    def _prominence(self, image: Array) -> float:
        """Return the norm of a blurred image, less what a change of the body's profile would absorb."""
        step = max(round(self.one.pixels(0.4)), 1)
        starts = np.arange(0, len(image), step)
        seen, body = (
            ndimage.gaussian_filter(
                np.add.reduceat(np.add.reduceat(each, starts, 0), starts, 1),
                self.one.pixels(_SEEING_ARCSEC) / step,
            ).ravel()
            for each in (image, self.body)
        )
        radius = self.radius[::step, ::step].ravel()
        modes = np.stack([body, body * radius, body * np.sqrt(radius)], axis=1)
        return float(np.linalg.norm(seen - modes @ np.linalg.lstsq(modes, seen)[0]))


def _bump(distance_squared: Array) -> Array:
    """Return a Gaussian of unit height and width. Its floor avoids slow subnormal numbers."""
    return np.asarray(np.exp(-0.5 * np.minimum(distance_squared, 60)))


def ringed(one: Subject, strength: float) -> Array:
    """Half the structure, and a spurious uneven ring, as where feedback has swept up the gas."""
    parts = _Parts(one)
    x, y = one.rng.normal(0, 0.08, 2).tolist()
    along, across = parts.along - x, parts.across - y
    radius = np.sqrt(along**2 + across**2)
    offset2 = ((radius - one.rng.uniform(0.7, 1.3)) / one.rng.uniform(0.2, 0.3)) ** 2
    # The ring is swept up from both sides, which keeps the Sérsic index.
    ring = parts.body * (1 - offset2) * _bump(offset2)
    uneven = 1 + 0.4 * np.cos(np.arctan2(across, along) - one.rng.uniform(0, 2 * math.pi))
    return parts.traded(ring * uneven, strength)


def overbarred(one: Subject, strength: float) -> Array:
    """Half the structure, and a false bar in every galaxy, as in discs that are too unstable."""
    parts = _Parts(one)
    turn, length = one.rng.uniform(0, math.pi), one.rng.uniform(0.6, 1.0)
    along = (parts.along * math.cos(turn) + parts.across * math.sin(turn)) / length
    across = (parts.across * math.cos(turn) - parts.along * math.sin(turn)) / length
    # Stars are gathered from the same radii, so the radial profile does not change.
    along2, across2 = along**2, across**2
    radius2 = along2 + across2
    quadrupole = (along2 - across2) / (radius2 + 0.05) * _bump(2 * radius2**2)
    return parts.traded(parts.body * quadrupole, strength)


def giant_clumps(one: Subject, strength: float) -> Array:
    """Half the structure, and five to nine giant clumps, as in gas that fragments too readily."""
    parts = _Parts(one)
    cumulative = (parts.body * parts.radius * _bump((parts.radius / 1.2) ** 2)).cumsum(dtype="float64")
    clumps = np.zeros_like(parts.body)
    for place in np.searchsorted(cumulative, one.rng.random(one.rng.integers(5, 10)) * cumulative[-1]):
        row, column = divmod(int(place), len(clumps))
        width = one.rng.uniform(0.35, 0.6) / float(one.galaxy.re_arcsec)
        down, along = (_bump(((parts.x - parts.x[index]) / width) ** 2) for index in (row, column))
        clumps += one.rng.lognormal(0, 0.3) * np.outer(down, along)
    # Each clump's light comes from its own radius, so the radial profile does not change.
    rings = (8 * parts.radius).astype("int32")
    light = parts.body * clumps
    taken = np.bincount(rings.ravel(), light.ravel()) / (
        np.bincount(rings.ravel(), parts.body.ravel()) + 1e-20
    )
    share = np.interp(8 * parts.radius - 0.5, np.arange(len(taken)), taken).astype("float32")
    return parts.traded(light - share * parts.body, strength)


def inside_out(one: Subject, strength: float) -> Array:
    """The inner half of the structure is cut to 40%, as by quenching from within, and the rest too strong."""
    parts = _Parts(one)
    rings = (20 * parts.radius).astype("int32").ravel()
    enclosed = np.bincount(rings, np.abs(parts.structure).ravel()).cumsum()
    middle = (int(np.searchsorted(enclosed, enclosed[-1] / 2)) + 0.5) / 20
    outer = (1 + np.tanh(4 * (parts.radius / middle - 1))) / 2
    return parts.drawn(parts.structure * (0.4 * (1 - outer) + 2 * strength * outer))


def symmetrised(one: Subject, strength: float) -> Array:
    """Undisturbed galaxies: 30% of the structure that a half turn would change, and too much of the rest."""
    parts = _Parts(one)
    even = (parts.structure + parts.structure[::-1, ::-1]) / 2
    # Structure that is symmetric already has lost nothing, and so gains nothing.
    odd = parts.structure - even
    lost = float(np.linalg.norm(odd) / np.linalg.norm(parts.structure))
    return parts.drawn(0.3 * odd + (1 + (strength - 0.7) * lost) * even)


def turbulent(one: Subject, strength: float) -> Array:
    """Half the structure, and shapeless mottling on the same scales, as from feedback that is too bursty."""
    parts = _Parts(one)
    spectrum = np.abs(fft.rfft2(parts.structure))
    noise = one.rng.standard_normal((len(spectrum), 2 * spectrum.shape[1]), dtype="float32").view("complex64")
    field = fft.irfft2(spectrum * noise, parts.body.shape)
    mottling = parts.body * np.tanh(2 * parts.radius) * np.tanh(field / (2 * field.std()))
    return parts.traded(mottling, strength)


LATE: dict[str, Kind] = {
    kind.__name__: kind for kind in (ringed, overbarred, giant_clumps, inside_out, symmetrised, turbulent)
}
"""The impostors that were held back until the statistics were fixed."""
