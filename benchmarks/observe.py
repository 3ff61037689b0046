"""Mock observation of 512 px images, against the same steps in GalSim."""

import tempfile
from functools import partial
from itertools import cycle, islice, product

import numpy as np
from scipy import ndimage

from benchmarks.best_settings import Trial, fastest_within, trials_table
from benchmarks.galsim_steps import Field, Telescope, in_sky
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
_TOLERANCE_PERCENT = 1.0
"""How far GalSim's worst pixel may be from ours before noise is added, as a share of the image's peak."""
_SETTINGS = [Telescope(*values) for values in product((2, 4), (1, 1.5, 2), ("cubic", "quintic"))]

Scene = tuple[Mock, Conditions]


def run(galaxies: int = 1000, fields: int = 10) -> list[Result]:
    """Time both from images in memory to a noisy galaxy in its sky."""
    rng = np.random.default_rng(0)
    skies = [toy.random_night(rng).field(FIELD_SHAPE, rng) / toy.COUNTS_PER_NMGY for _ in range(fields)]
    scenes = [(_mock(rng), _conditions(rng)) for _ in range(_DIFFERENT_MOCKS)]
    every = list(islice(cycle(scenes), galaxies))
    trials = [_trial(telescope, scenes) for telescope in _SETTINGS]
    best = fastest_within(trials, [_TOLERANCE_PERCENT])

    with tempfile.TemporaryDirectory() as folder:
        library_ms, (library,) = cpu_ms_each(lambda images: _library(images, folder, rng), [skies])
        galaxy_ms, _ = cpu_ms_each(partial(_ours, library, rng), every)
    their_field_ms, prepared = cpu_ms_each(Field, skies)
    their_galaxy_ms, _ = cpu_ms_each(partial(_galsim, best.settings, prepared, rng), every)

    note = (
        f"Processor time on one thread for each of {galaxies:,} galaxies, with its share of preparing "
        f"{fields} toy fields of SDSS's size. Neither side reads a FITS file. Ours also measures the noise "
        f"of {len(library.index):,} patches and stores them; the baseline keeps its fields in memory. It is "
        f"the fastest of these within {_TOLERANCE_PERCENT:g}% of our peak before noise: {best.settings}."
        f"\n\n{trials_table(trials, 'Worst pixel')}"
    )
    return [
        Result(
            work=f"Mock observation of a {_MOCK_PX} px image",
            ours=galaxy_ms + library_ms / galaxies,
            baseline=their_galaxy_ms + their_field_ms * fields / galaxies,
            unit="ms",
            min_ratio=3,
            note=note,
        ),
        Result(work="… each galaxy alone", ours=galaxy_ms, baseline=their_galaxy_ms, unit="ms"),
        Result(work="… each field alone", ours=library_ms / fields, baseline=their_field_ms, unit="ms"),
        Result(work="… worst pixel against GalSim", ours=best.errors[0], unit="% of the peak"),
    ]


def _trial(telescope: Telescope, scenes: list[Scene]) -> Trial[Telescope]:
    """Time the noise-free images, after a first pass that compares them with ours."""
    worst = 0.0
    for scene in scenes:
        ours, theirs = _light(*scene), telescope.light(*scene, toy.PIXEL_ARCSEC)
        worst = np.maximum(worst, 100 * np.abs(theirs - ours).max() / ours.max())
    ms, _ = cpu_ms_each(lambda scene: telescope.light(*scene, toy.PIXEL_ARCSEC), 3 * scenes)
    return Trial(telescope, ms, [float(worst)])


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


def _conditions(rng: np.random.Generator) -> Conditions:
    return Conditions(
        psf=PSF,
        sky_rms_nmgy=SKY_RMS_NMGY,
        electrons_per_nmgy=ELECTRONS_PER_NMGY,
        offset_px=(rng.uniform(-0.5, 0.5), rng.uniform(-0.5, 0.5)),
        shape=SHAPE,
    )


def _light(mock: Mock, conditions: Conditions) -> Array:
    return through_telescope(mock, conditions, pixel_scale_arcsec=toy.PIXEL_ARCSEC, pixel_once=True)


def _ours(library: SkyLibrary, rng: np.random.Generator, scene: Scene) -> None:
    patch = library.draw(rng, test=True, like=scene[1])
    add_noise(_light(*scene), patch.pixels, electrons_per_nmgy=ELECTRONS_PER_NMGY, rng=rng)


def _galsim(telescope: Telescope, fields: list[Field], rng: np.random.Generator, scene: Scene) -> None:
    in_sky(telescope.light(*scene, toy.PIXEL_ARCSEC), fields[rng.integers(len(fields))], scene[1], rng)
