"""Mock observation of 512 px images, against RealSim's steps done for each galaxy."""

import tempfile
from itertools import cycle, islice

import numpy as np
from scipy import ndimage

from benchmarks import realsim_steps
from benchmarks.result import Result
from benchmarks.scenes import ELECTRONS_PER_NMGY, PSF, SHAPE, SKY_RMS_NMGY
from benchmarks.timing import cpu_ms_each
from llrcore.arrays import Array
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.mock import toy_galaxy as toy
from llrcore.observe.conditions import Conditions
from llrcore.observe.observer import add_noise, through_telescope
from llrcore.observe.sky import SkyLibrary, cut_patches, write_patches
from llrcore.simulations.noise_free import Mock
from llrcore.surveys.observations import Observation
from llrcore.surveys.sdss import FIELD_SHAPE
from llrjobs.study.settings import Study

_MOCK_PX, _MOCK_SCALE_ARCSEC = 512, 0.108
"""As in RealSim's examples: pixels of 98 pc at redshift 0.046."""
_DIFFERENT_MOCKS = 10
_FIELDS_PER_PART = 4  # as the sky step stores them


def run(galaxies: int = 1000, fields: int = 10, baseline_galaxies: int = 10) -> list[Result]:
    """Time both from images in memory to a noisy galaxy in its sky."""
    rng = np.random.default_rng(0)
    skies = [toy.random_night(rng).field(FIELD_SHAPE, rng) / toy.COUNTS_PER_NMGY for _ in range(fields)]
    mocks = [_mock(rng) for _ in range(_DIFFERENT_MOCKS)]

    with tempfile.TemporaryDirectory() as folder:
        library_ms, (library,) = cpu_ms_each(lambda images: _library(images, folder, rng), [skies])
        galaxy_ms, _ = cpu_ms_each(lambda mock: _observe(mock, library, rng), islice(cycle(mocks), galaxies))
    baseline_ms, _ = cpu_ms_each(
        lambda number: realsim_steps.observe(
            mocks[number % len(mocks)].image,
            skies[number % fields],
            PSF,
            ratio=toy.PIXEL_ARCSEC / _MOCK_SCALE_ARCSEC,
            electrons_per_nmgy=ELECTRONS_PER_NMGY,
            rng=rng,
        ),
        range(baseline_galaxies),
    )
    note = (
        f"Processor time a galaxy. Ours is {galaxy_ms:.1f} ms for each of {galaxies:,} galaxies, plus a "
        f"share of {library_ms / fields:.0f} ms for segmenting each of {fields} toy fields of SDSS's size "
        f"and storing its patches. The baseline is the mean over only {baseline_galaxies} galaxies, as it "
        "shares no work between them: it segments the field, rebins in a Python loop and convolves "
        "directly. It follows RealSim's description, and is not RealSim itself. Neither reads a FITS file."
    )
    return [
        Result(
            work=f"Mock observation of a {_MOCK_PX} px image",
            ours=galaxy_ms + library_ms / galaxies,
            baseline=baseline_ms,
            unit="ms",
            min_ratio=100,
            note=note,
        )
    ]


def _mock(rng: np.random.Generator) -> Mock:
    image = toy.render(toy.random_galaxy(rng)).astype("float64")
    finer = ndimage.zoom(image, _MOCK_PX / len(image), order=1)
    return Mock(image=finer * image.sum() / finer.sum(), pixel_scale_arcsec=_MOCK_SCALE_ARCSEC)


def _library(skies: list[Array], folder: str, rng: np.random.Generator) -> SkyLibrary:
    """Cut as many patches as a study does by default, store them, and open them."""
    most, parts = Study().sky_patches // len(skies), []
    for first in range(0, len(skies), _FIELDS_PER_PART):
        writer, patches = FolderWriter(f"{folder}/{first}", "benchmark"), []
        for number, sky in enumerate(skies[first : first + _FIELDS_PER_PART], first):
            field = Observation(image=sky, electrons_per_nmgy=ELECTRONS_PER_NMGY)
            patches.append(cut_patches(field, PSF, source=str(number), most=most, rng=rng))
        write_patches(writer, patches)
        writer.finish()
        parts.append(Folder(writer.url))
    return SkyLibrary(parts)


def _observe(mock: Mock, library: SkyLibrary, rng: np.random.Generator) -> None:
    conditions = Conditions(
        psf=PSF,
        sky_rms_nmgy=SKY_RMS_NMGY,
        electrons_per_nmgy=ELECTRONS_PER_NMGY,
        offset_px=(rng.uniform(-0.5, 0.5), rng.uniform(-0.5, 0.5)),
        shape=SHAPE,
    )
    patch = library.draw(rng, test=True, like=conditions)
    light = through_telescope(mock, conditions, pixel_scale_arcsec=toy.PIXEL_ARCSEC, pixel_once=True)
    add_noise(light, patch.pixels, electrons_per_nmgy=ELECTRONS_PER_NMGY, rng=rng)
