"""Correlated noise: reading it, and giving it to twins, simulated galaxies and controls."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage

from builders import ELECTRONS_PER_NMGY, PSF, SKY_RMS_NMGY, blob, conditions, noisy, stages
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import border, measure_noise, subtract_sky
from llrcore.imaging.correlation import WHITE, Correlation
from llrcore.imaging.geometry import block_sum
from llrcore.imaging.sersic import Renderer, Sersic
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.observe.conditions import CONDITIONS, conditions_from, conditions_row
from llrcore.observe.measure import measure_parent
from llrcore.observe.prepare import prepare_controls, prepare_pair, prepare_simulated
from llrcore.observe.recipes import FORMAT_1, RECIPES
from llrcore.observe.sky import SkyLibrary, cut_patches, write_patches
from llrcore.simulations.noise_free import Mock
from llrcore.surveys.masks import without_fill
from llrcore.surveys.observations import Observation
from llrcore.surveys.reading import GalaxyImage
from llrcore.surveys.units import flux_nmgy

LIGHT = Renderer(PSF, (128, 128)).draw(Sersic(flux_nmgy=300, re_px=4, n=1, axis_ratio=0.7, angle_rad=1))
MOCK = Mock(image=blob(101, 5) * 300, pixel_scale_arcsec=0.2)
RESAMPLINGS = {
    "none": lambda image: image,
    "linear": lambda image: ndimage.shift(image, (0.3, 0.15), order=1, mode="mirror"),
    "cubic": lambda image: ndimage.shift(image, (0.4, 0.4), order=3, mode="mirror"),
    "enlarged": lambda image: ndimage.gaussian_filter(image, 1.2),
}


def library(folder, kind, *, correlated=True):
    rng, writer = np.random.default_rng(0), FolderWriter(str(folder / kind), "key")
    image = RESAMPLINGS[kind](rng.normal(5, SKY_RMS_NMGY, (600, 1200)))
    field = Observation(image=image, electrons_per_nmgy=ELECTRONS_PER_NMGY)
    write_patches(writer, [cut_patches(field, PSF, source="", most=100, rng=rng, correlated=correlated)])
    writer.finish()
    return SkyLibrary([Folder(writer.url)])


def parent_of(kind, number, recipe=RECIPES["default"]):
    image = RESAMPLINGS[kind](noisy(LIGHT, np.random.default_rng(number)))
    galaxy = GalaxyImage(Observation(image=image, electrons_per_nmgy=ELECTRONS_PER_NMGY), PSF)
    return measure_parent(str(number), galaxy, stages(None, recipe)[1].transform, 0.396, recipe)


@pytest.mark.parametrize(
    ("folder", "name", "hdu", "zero_point_mag", "noise_nmgy"),
    [
        ("euclid-cutout", "*", "VIS_BGSUB", 24.6, 0.00042),
        ("euclid-cutout", "*", "NIR_H_BGSUB", 29.9, 0.00055),
        ("hsc-cutout", "3243*", 1, 27, 0.00021),
        ("hsc-cutout", "astroquery*", 1, 27, 0.00084),
        ("legacy-subimage", "*", 3, 22.5, 0.0023),
        ("panstarrs-cutout", "*", 0, 32.14, 0.011),
    ],
)
def test_the_noise_of_real_coadds_is_read(data, folder, name, hdu, zero_point_mag, noise_nmgy):
    (path,) = (data / "other-surveys" / folder).glob(name)
    image = without_fill(fits.getdata(path, hdu)) * flux_nmgy(zero_point_mag)
    stamp = subtract_sky(image, correlated=True)
    assert stamp.sky_rms_nmgy == pytest.approx(noise_nmgy, rel=0.06)  # the answers have two digits
    assert stamp.correlation.differs(WHITE)


def test_linear_interpolation_gives_its_known_correlation_and_blur():
    noise = measure_noise(RESAMPLINGS["linear"](np.random.default_rng(0).normal(size=(700, 700))))
    kept = [f**2 + (1 - f) ** 2 for f in (0.15, 0.3)]
    found = noise.correlation
    assert (found.x, found.y) == pytest.approx((0.15 * 0.85 / kept[0], 0.3 * 0.7 / kept[1]), abs=0.01)
    assert noise.rms == pytest.approx(np.prod(kept) ** 0.5, rel=0.01)
    assert noise.rms * found.gain == pytest.approx(1, rel=0.01)
    assert found.blur_px2 == pytest.approx((0.15 * 0.85 + 0.3 * 0.7) / 2, rel=0.1)


def test_the_error_of_a_correlation_is_its_scatter():
    rng = np.random.default_rng(0)
    found = [
        measure_noise(np.where(border((96, 96)), rng.normal(size=(96, 96)), np.nan)).correlation
        for _ in range(400)
    ]
    assert np.std([one.mean / one.error for one in found]) == pytest.approx(1, abs=0.1)
    assert not any(one.differs(WHITE) for one in found)


def test_a_galaxy_that_overfills_its_cutout_is_not_taken_for_correlated_noise():
    rng = np.random.default_rng(0)
    disc = 8 * np.exp(-np.hypot(*np.mgrid[-48:48, -48:48] * [[[1]], [[4]]]) / 40)
    arms = disc * 6 * ndimage.gaussian_filter(rng.normal(size=disc.shape), 1.5).clip(-0.1, 0.1)
    image = disc + arms + rng.normal(size=disc.shape) * 0.5
    assert measure_noise(np.where(border(disc.shape), image, np.nan)).correlation.differs(WHITE)
    assert not subtract_sky(image, correlated=True).correlation.differs(WHITE)


@pytest.mark.parametrize(
    ("galaxies", "fields"),
    [
        ("linear", "none"),
        ("cubic", "none"),
        ("none", "linear"),
        ("linear", "linear"),
        ("enlarged", "enlarged"),
    ],
)
def test_twins_simulations_and_controls_get_the_noise_that_a_network_sees(tmp_path, galaxies, fields):
    prepare, images = stages(library(tmp_path, fields), RECIPES["default"], softening_nmgy=100), []
    for number in range(16):
        parent = parent_of(galaxies, number)
        borrowed = conditions_from(CONDITIONS.of([conditions_row("", parent.conditions)]))
        pair = prepare_pair(parent, *prepare, held_out=False)
        made = [*pair, *prepare_simulated(parent.id, MOCK, borrowed, *prepare)]
        controls = prepare_controls(parent, *prepare)
        made += [controls["zero_point"], controls["blurred"]]
        images.append([one.pixels[0] for one in made])
    sky = np.array(images)[:, :, np.r_[:8, 24:32]]
    for pixels in (sky, sky[..., 1:] + sky[..., :-1]):
        observed, *others = pixels.std(axis=(2, 3)).mean(axis=0)
        assert others == pytest.approx([observed] * 4, rel=0.05)


def test_a_galaxys_shot_noise_is_correlated_as_its_sky_is(tmp_path):
    observer, rng = stages(library(tmp_path, "none"), RECIPES["default"])[0], np.random.default_rng(0)
    bright = np.full((128, 128), 100.0)
    exposure = observer.expose(parent_of("linear", 0).conditions, rng, test=True)
    made, real = exposure.of(bright) - bright, RESAMPLINGS["linear"](noisy(bright, rng)) - bright
    for binning in (1, 2):
        assert block_sum(made, binning).std() == pytest.approx(block_sum(real, binning).std(), rel=0.05)


def test_the_papers_recipe_resamples_its_sky_too(tmp_path):
    observer = stages(library(tmp_path, "none"), RECIPES["paper"])[0]
    like = conditions(correlation=Correlation(0.3, 0.1, 0.01))
    found = measure_noise(observer.expose(like, np.random.default_rng(0), test=True).sky).correlation
    assert (found.x, found.y) == pytest.approx((0.3, 0.1), abs=0.03)


@pytest.mark.parametrize(("galaxy", "fields"), [("enlarged", "none"), ("none", "enlarged")])
def test_noise_that_no_filter_can_match_is_a_reject(tmp_path, galaxy, fields):
    sky = library(tmp_path, fields)
    like = replace(parent_of(galaxy, 0).conditions, sky_rms_nmgy=sky.index["sky_rms_nmgy"].median())
    with pytest.raises(UnusableImageError, match="resampled as it was"):
        sky.draw(np.random.default_rng(0), test=True, like=like)


def test_white_noise_keeps_its_pixels_and_a_released_recipe_measures_no_correlation(tmp_path):
    pixels = []
    for recipe in (FORMAT_1["default"], RECIPES["default"]):
        sky = library(tmp_path / recipe.sky_noise, "none", correlated=recipe.sky_noise == "correlated")
        parent, prepare = parent_of("none", 0, recipe), stages(sky, recipe)
        made = [*prepare_pair(parent, *prepare, held_out=True), *prepare_controls(parent, *prepare).values()]
        pixels.append([one.pixels for one in made])
    np.testing.assert_array_equal(*pixels)
    assert parent_of("linear", 0, FORMAT_1["default"]).conditions.correlation is None
