"""The Sérsic profile, and a direct renderer that is accurate at the cusp for any index up to 8."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from llrcore.arrays import Array, Shape
from llrcore.imaging.convolution import canvas_shape, frequencies, transfer
from llrcore.imaging.geometry import middle_slices
from llrcore.imaging.resampling import SINC_REACH_PX, sinc_shares

INDEX_RANGE = (0.3, 8.0)


@dataclass(frozen=True, kw_only=True)
class Sersic:
    """I(r) ∝ exp(−b (r / re)^(1/n)), on ellipses.

    ``flux_nmgy`` is the total to infinity and ``re_px`` the semi-major half-light radius. ``angle_rad`` is
    the major axis, counter-clockwise from +x. ``x_px`` and ``y_px`` are the centre's offset from the pixel
    with index ``size // 2``.
    """

    flux_nmgy: float
    re_px: float
    n: float
    axis_ratio: float = 1.0
    angle_rad: float = 0.0
    x_px: float = 0.0
    y_px: float = 0.0

    def vector(self) -> Array:
        """Return ln flux, ln circularised radius, ln n, two shear terms, x and y: smooth even when round."""
        shear = (1 / self.axis_ratio - self.axis_ratio) / 2 * np.exp(2j * self.angle_rad)
        logs = np.log([self.flux_nmgy, self.re_px * np.sqrt(self.axis_ratio), self.n])
        return np.array([*logs, shear.real, shear.imag, self.x_px, self.y_px])

    @classmethod
    def from_vector(cls, vector: Array) -> "Sersic":
        """Invert `vector`."""
        flux, radius, n = np.exp(vector[:3]).tolist()
        shear = float(np.hypot(vector[3], vector[4]))
        ratio = float(np.hypot(1, shear)) - shear
        return cls(
            flux_nmgy=flux,
            re_px=radius / ratio**0.5,
            n=n,
            axis_ratio=ratio,
            angle_rad=float(np.arctan2(vector[4], vector[3]) / 2),
            x_px=float(vector[5]),
            y_px=float(vector[6]),
        )


def _graded_nodes() -> tuple[Array, Array]:
    """Return quadrature offsets and widths: half a pixel far out, shrinking geometrically to the cusp."""
    step, softening = 0.5, 0.002
    t = np.arange(-27.5, 28) * step
    stretched = softening * np.sinh(t)
    return np.arcsinh(stretched), step * softening * np.cosh(t) / np.hypot(1, stretched)


def _fade(offsets: Array) -> Array:
    """Return the part of the integral that the graded nodes take at these offsets from the centre."""
    fade: Array = special.ndtr((4.2 - np.abs(offsets)) / 0.9).round(7)
    return fade


_OFFSETS, _WIDTHS = _graded_nodes()
_WEIGHTS = (_WIDTHS * _fade(_OFFSETS)).astype("float32")


class _Axis:
    """Integrates along one axis: graded nodes near the centre, fading into the pixel centres further out.

    The flux at a graded node is shared among pixels by a windowed sinc. That keeps its position and adds no
    width, so the PSF supplies the only pixel response.
    """

    def __init__(self, size: int, centre: float) -> None:
        pixels = np.arange(size) - size // 2 - centre
        self.size = size
        self.nodes = np.concatenate([pixels, _OFFSETS]).astype("float32")
        reach = _OFFSETS[-1] + SINC_REACH_PX
        self._near = slice(*np.searchsorted(pixels, (-reach, reach)))
        near = pixels[self._near]
        self._coarse = (1 - _fade(near)).astype("float32")
        self._shares = sinc_shares((near - _OFFSETS[:, None]).astype("float32")) * _WEIGHTS[:, None]

    def along_x(self, values: Array) -> Array:
        """Turn values at the nodes of the last axis into pixels, in place."""
        near = values[..., self._near]
        near[:] = near * self._coarse + values[..., self.size :] @ self._shares
        return values[..., : self.size]

    def along_y(self, values: Array) -> Array:
        """Do the same along the axis before it."""
        near = values[..., self._near, :]
        near[:] = near * self._coarse[:, None] + self._shares.T @ values[..., self.size :, :]
        return values[..., : self.size, :]


def _shape_terms(n: float) -> tuple[float, float]:
    """Return b and the log of the central brightness of a round profile of unit flux and radius."""
    b = float(special.gammaincinv(2 * n, 0.5))
    return b, float(2 * n * np.log(b) - np.log(2 * np.pi * n) - special.gammaln(2 * n))


class Renderer:
    """Draws PSF-convolved Sérsic profiles on stamps of one shape. Flux beyond the stamp is left out."""

    def __init__(self, psf: Array, shape: Shape) -> None:
        self._canvas = canvas_shape(shape)
        self._transfer = transfer(psf, self._canvas).astype("complex64")
        ky, kx = frequencies(self._canvas)
        self._slopes = np.stack(np.broadcast_arrays(-1j * kx, -1j * ky)).astype("complex64")
        self._crop = middle_slices(self._canvas, shape)

    def draw(self, profile: Sersic) -> Array:
        """Return the image of a profile, in nMgy per pixel."""
        image: Array = self._planes(profile.vector(), derivatives=False)[0]
        return image

    def derivatives(self, vector: Array) -> Array:
        """Return the image's derivative by each element of `Sersic.vector`. The first is the image itself."""
        return self._planes(vector, derivatives=True)

    def _planes(self, vector: Array, *, derivatives: bool) -> Array:
        log_flux, log_radius, log_n, e1, e2, x0, y0 = vector.tolist()
        rows, columns = _Axis(self._canvas[0], y0), _Axis(self._canvas[1], x0)
        radius, n, c = float(np.exp(log_radius)), float(np.exp(log_n)), float(np.sqrt(1 + e1**2 + e2**2))
        x, y = columns.nodes / radius, rows.nodes[:, None] / radius
        xx, yy, xy = x * x, y * y, (2 * x) * y
        r2 = ((c - e1) * xx + 1e-14) + (c + e1) * yy - e2 * xy
        b, log_peak = _shape_terms(n)
        log_s = np.log(r2) / (2 * n)
        # Far pixels stop at e⁻³⁰ of the peak: denormal floats are slow.
        depth = np.minimum(b * np.exp(log_s), 30)
        planes = np.empty((5 if derivatives else 1, *r2.shape), "float32")
        image = np.exp(log_flux - 2 * log_radius + log_peak - depth, out=planes[0])
        if derivatives:
            b_next, log_peak_next = _shape_terms(n * (1 + 1e-6))
            slope = image * depth / n
            planes[1] = slope - 2 * image
            planes[2] = image * ((log_peak_next - log_peak) * 1e6 + depth * (log_s - (b_next / b - 1) * 1e6))
            slope /= -2 * r2
            planes[3] = slope * ((e1 / c - 1) * xx + (e1 / c + 1) * yy)
            planes[4] = slope * (e2 / c * xx + e2 / c * yy - xy)
        spectra = np.empty((7 if derivatives else 1, *self._transfer.shape), "complex64")
        np.multiply(fft.rfft2(columns.along_x(rows.along_y(planes))), self._transfer, spectra[: len(planes)])
        if derivatives:
            np.multiply(spectra[0], self._slopes, spectra[5:])
        # One axis at a time, so that rows outside the stamp are never finished.
        lines = fft.ifft(spectra, axis=1, overwrite_x=True)[:, self._crop[0]]
        images: Array = fft.irfft(lines, self._canvas[1])[..., self._crop[1]]
        return images
