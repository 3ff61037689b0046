"""Small files and images of known content."""

import numpy as np
from astropy.io import fits

from llrcore.imaging.convolution import moffat_psf
from llrcore.imaging.geometry import central
from llrcore.imaging.pixels import PixelTransform
from llrcore.io.fits.files import open_fits
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.observe.conditions import Conditions
from llrcore.observe.observer import Observer
from llrcore.observe.pixelise import Pixeliser
from llrcore.observe.recipes import FORMAT_1
from llrcore.observe.sky import SkyLibrary, cut_patches, write_patches
from llrcore.simulations.formats import read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import mock_from
from llrcore.simulations.sources import ImageFiles, SimulatedGalaxy
from llrcore.surveys.observations import Observation, survey_image

PSF = central(moffat_psf(3.6), (51, 51))
SKY_RMS_NMGY = 0.03
ELECTRONS_PER_NMGY = 900.0


def write_fits(path, image, **cards):
    path.parent.mkdir(parents=True, exist_ok=True)
    fits.PrimaryHDU(image, fits.Header(cards)).writeto(path, overwrite=True)
    return str(path)


def read_observation(url, declared, survey):
    image = survey_image(open_fits(url), url, declared, survey)
    return image.observation(image.pixels())


def read_mock(url, declared, band):
    return mock_from(read_view(ImageFile(url), declared, band), declared, url)


def read_simulated(url, declared, survey):
    return ImageFiles(declared, survey, url).load(SimulatedGalaxy(id="", galaxy_id="", source=url))


def stages(sky, recipe=FORMAT_1["default"], softening_nmgy=5.0, **options):
    """An observer and a pixeliser for SDSS."""
    transform = PixelTransform(softening_nmgy, rotations=recipe.rotations)
    return Observer(recipe, sky, 0.396), Pixeliser(transform, 0.396, seed=0, **options)


def blob(size=65, sigma=4.0):
    """A centred Gaussian that sums to 1."""
    offsets = np.arange(size) - (size - 1) / 2
    image = np.exp(-np.add.outer(offsets**2, offsets**2) / (2 * sigma**2))
    return image / image.sum()


def moments(image):
    """The centroid (x, y) from the pixel ``size // 2``, and the variance along one axis."""
    y, x = (index - size // 2 for index, size in zip(np.indices(image.shape), image.shape, strict=True))
    x0, y0 = np.average(x, weights=image), np.average(y, weights=image)
    return x0, y0, np.average((x - x0) ** 2 + (y - y0) ** 2, weights=image) / 2


def noisy(image, rng):
    return image + rng.normal(size=image.shape) * np.sqrt(
        SKY_RMS_NMGY**2 + image.clip(0) / ELECTRONS_PER_NMGY
    )


def conditions(**changes):
    usual = {"psf": PSF, "sky_rms_nmgy": SKY_RMS_NMGY, "electrons_per_nmgy": ELECTRONS_PER_NMGY}
    return Conditions(**usual | {"offset_px": (0.0, 0.0), "shape": (96, 96)} | changes)


def sky_library(folder, noise_by_field, psf=PSF):
    """A library of fields of pure noise."""
    rng, writer = np.random.default_rng(0), FolderWriter(str(folder), "key")
    fields = [
        Observation(image=rng.normal(5, rms, (600, 1200)), electrons_per_nmgy=ELECTRONS_PER_NMGY, field=name)
        for name, rms in noise_by_field.items()
    ]
    write_patches(
        writer, [cut_patches(field, psf, source=field.field, most=500, rng=rng) for field in fields]
    )
    writer.finish()
    return SkyLibrary([Folder(str(folder))])
