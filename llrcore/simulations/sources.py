"""A simulation as a source that lists and loads galaxies, so that files and arrays enter alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import FWHM_PER_SIGMA, frequencies
from llrcore.rejects import Rejects
from llrcore.simulations.already_observed import ObservedMock, observed_mock_from
from llrcore.simulations.formats import read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import Mock, mock_from
from llrcore.simulations.view import View
from llrcore.surveys.psf import PSF_PX, read_psf
from llrcore.surveys.records import Listed, list_images
from llrcore.surveys.settings import DeclaredMock, Survey
from llrcore.surveys.units import parse_unit

_COARSEST_RATIO, _NARROWEST_PX = 8, 4
"""In the survey's pixels: the largest pixel, and the smallest image."""
RECIPE, STAR_PARTICLES = "rendering_recipe", "star_particles"
"""Catalogue columns: how an image was rendered, in sentences, and from how many stars."""


def id_prefix(snapshot: str) -> str:
    """Return what starts the IDs of a pooled snapshot, whose name holds no slash."""
    return f"{snapshot}/" if snapshot else ""


@dataclass(frozen=True, kw_only=True)
class SimulatedGalaxy(Listed):
    """One view of a simulated galaxy. A ``repeated`` one is observed twice.

    ``snapshot`` names its source, in a simulation that pools several. Its sky, seeing and orientation follow
    from ``draw_id`` or, without one, from its ID. ``place`` tells a source of particles where to read them.
    """

    repeated: bool = False
    snapshot: str = ""
    draw_id: str = ""
    place: str = ""

    @property
    def unpooled(self) -> Self:
        """It under the ID that its source gave it, as the source must be asked for it."""
        return replace(self, id=self.id.removeprefix(id_prefix(self.snapshot)), snapshot="")


@dataclass(frozen=True)
class Source(ABC):
    """The galaxies of one simulation, with what the user has declared of them, in a survey's band."""

    declared: DeclaredMock
    survey: Survey

    @abstractmethod
    def galaxies(self, rejects: Rejects) -> list[SimulatedGalaxy]:
        """List them, without reading any."""

    @abstractmethod
    def view(self, galaxy: SimulatedGalaxy) -> View:
        """Return one as it is stored."""

    def measured(self, galaxy: SimulatedGalaxy) -> dict[str, Any]:
        """Return the catalogue columns that the galaxy itself gives. An image gives none."""
        return {}

    def variants(self, galaxy: SimulatedGalaxy) -> list[tuple[str, "Source"]]:
        """Name other ways to draw a galaxy, and give their sources. A finished image has none."""
        return []

    def load(self, galaxy: SimulatedGalaxy, view: View | None = None) -> Mock | ObservedMock:
        """Return a galaxy in nMgy, as the kind that was declared. Pass its ``view`` if that has been read.

        Raises
        ------
        UnusableImageError
            If it is damaged, lacks the band, or does not show a galaxy as the study says.
        InputError
            If a fact is unknown, or the source and the study disagree.
        """
        view, survey = view or self.view(galaxy), self.survey
        if self.declared.already_observed:
            return observed_mock_from(view, self.declared, survey, url=galaxy.source, image_id=galaxy.id)
        mock = mock_from(view, self.declared, galaxy.source)
        ratio = mock.pixel_scale_arcsec / survey.pixel_scale_arcsec
        if ratio > _COARSEST_RATIO or ratio * min(mock.image.shape) < _NARROWEST_PX:
            raise UnusableImageError(
                f"its {min(mock.image.shape)} pixels of {mock.pixel_scale_arcsec:.3g}″ cannot show a galaxy "
                f"on the survey's of {survey.pixel_scale_arcsec:g}″; check the unit of its pixel size"
            )
        return replace(mock, psf=self._held_psf(galaxy))

    def _held_psf(self, galaxy: SimulatedGalaxy) -> Array | None:
        """Return the blur of a noise-free image. A width alone is a Gaussian's, as smoothing usually is."""
        if self.declared.psf:
            return read_psf(self.declared, self.survey, galaxy.id)
        if not self.declared.psf_fwhm_arcsec:
            return None
        sigma_px = self.declared.psf_fwhm_arcsec / self.survey.pixel_scale_arcsec / FWHM_PER_SIGMA
        ky, kx = frequencies((PSF_PX, PSF_PX))
        return np.asarray(
            fft.fftshift(fft.irfft2(np.exp(-(kx**2 + ky**2) * sigma_px**2 / 2), (PSF_PX, PSF_PX)))
        )


@dataclass(frozen=True)
class ImageFiles(Source):
    """The files that match a glob ``pattern``: one for each view, in any of `formats.FORMATS`."""

    pattern: str
    id_pattern: str | None = None

    def galaxies(self, rejects: Rejects) -> list[SimulatedGalaxy]:
        return [SimulatedGalaxy(**vars(one)) for one in list_images(self.pattern, self.id_pattern, rejects)]

    def view(self, galaxy: SimulatedGalaxy) -> View:
        return read_view(ImageFile(galaxy.source), self.declared, self.survey.band)


@dataclass(frozen=True)
class Arrays(Source):
    """Images in memory, by ID. An Astropy quantity keeps its unit, and masked pixels are missing."""

    images: Mapping[str, ArrayLike]
    psf: ArrayLike | None = None

    def galaxies(self, rejects: Rejects) -> list[SimulatedGalaxy]:
        return [SimulatedGalaxy(id=name, galaxy_id=name, source=f"image {name}") for name in self.images]

    def view(self, galaxy: SimulatedGalaxy) -> View:
        image, plane = self.images[galaxy.id], self.declared.plane
        pixels, unit = _values(image), str(getattr(image, "unit", ""))
        if pixels.ndim == 3 and plane is not None and plane < len(pixels):
            pixels = pixels[plane]
        if np.squeeze(pixels).ndim != 2 or not pixels.size:
            raise UnusableImageError(
                f"its shape is {pixels.shape}; expected a 2-D image, or a cube and `plane`"
            )
        return View(
            format="array",
            pixels=np.squeeze(pixels),
            unit=parse_unit(unit, self.declared.wavelength_um),
            unit_text=unit,
            observed=None,
            psf=None if self.psf is None else _values(self.psf),
        )


def _values(image: Any) -> Array:
    return np.ma.filled(np.ma.asarray(getattr(image, "value", image)).astype("float64"), np.nan)
