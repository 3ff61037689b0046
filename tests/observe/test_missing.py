"""Missing pixels: finding them, filling a few, and rejecting the rest."""

from contextlib import suppress

import numpy as np
import pytest
from astropy.io import fits

from builders import ELECTRONS_PER_NMGY, PSF, SKY_RMS_NMGY, blob, noisy, sky_library, stages, write_fits
from llrcore.errors import UnusableImageError
from llrcore.imaging.sersic import Renderer, Sersic
from llrcore.observe.conditions import CONDITIONS, conditions_from, conditions_row
from llrcore.observe.measure import measure, measure_parent
from llrcore.observe.prepare import prepare_pair, prepare_simulated
from llrcore.observe.recipes import FORMAT_1, RECIPES
from llrcore.simulations.noise_free import Mock
from llrcore.surveys.masks import without_fill
from llrcore.surveys.observations import Observation
from llrcore.surveys.reading import GalaxyImage, SurveyReader
from llrcore.surveys.records import Cutout
from llrcore.surveys.settings import DeclaredObservation, Survey

RECIPE = RECIPES["default"]
TRANSFORM = stages(None)[1].transform
LIGHT = Renderer(PSF, (96, 96)).draw(Sersic(flux_nmgy=2000, re_px=12, n=1, axis_ratio=0.8, angle_rad=1))
STRIP = np.s_[:, 54:57]


def parent_of(image, gap, recipe=RECIPE):
    image = image.copy()
    image[gap] = np.nan
    galaxy = GalaxyImage(Observation(image=image, electrons_per_nmgy=ELECTRONS_PER_NMGY), PSF)
    return measure_parent("a", galaxy, TRANSFORM, 0.396, recipe)


def read(url, name="a", **declared):
    reader = SurveyReader(survey=Survey(), entries=[DeclaredObservation(**declared)])
    galaxy = Cutout(id=name, galaxy_id=name, source=url, file=url, entry=0, split="train")
    return reader.cut(reader.open(galaxy), galaxy)


def test_three_columns_of_zeros_in_a_real_image_are_missing(data):
    image = fits.getdata(data / "other-surveys/altered/legacy-zero-stripe.fits")
    assert np.isnan(without_fill(image)).sum() == np.isnan(without_fill(image)[60:200, 128:131]).sum() == 420


@pytest.mark.parametrize("rms", [0.5, 1, 2, 3, 5, 20])
def test_true_zeros_of_whole_counts_stay_and_a_column_of_them_goes(rms):
    image = np.random.default_rng(0).normal(0, rms, (200, 200)).round()
    assert np.isfinite(without_fill(image)).mean() > (0.999 if rms > 0.5 else 0.97)  # blocks of 5 × 5 go too
    image[:, 70] = 0
    assert np.isnan(without_fill(image)[:, 70]).all()


def test_a_slanting_strip_of_zeros_is_missing():
    image = np.random.default_rng(0).normal(size=(96, 96)) * (1 - np.eye(96))
    np.testing.assert_array_equal(np.isnan(without_fill(image)), np.eye(96))


def test_a_mask_marks_what_is_not_zero_and_must_fit(tmp_path):
    mask, image = np.zeros((96, 96), "int16"), noisy(LIGHT, np.random.default_rng(0))
    mask[10, 20] = 4
    write_fits(tmp_path / "masks/a.fits", mask)
    write_fits(tmp_path / "masks/small.fits", mask[:50])
    url = str(tmp_path / "a.fits")
    fits.HDUList([fits.PrimaryHDU(image), fits.ImageHDU(mask, name="BAD")]).writeto(url)
    keys = {"zero_point_mag": 22.5, "psf_fwhm_arcsec": 1.4, "hdu": 0}
    in_files = {"mask": f"{tmp_path}/masks/{{id}}.fits"}
    for where in (in_files, {"mask_hdu": "BAD"}):
        np.testing.assert_array_equal(np.isnan(read(url, **keys, **where).observation.image), mask != 0)
    for name, reason in (("small", "shape"), ("absent", "does not exist")):
        with pytest.raises(UnusableImageError, match=reason):
            read(url, name, **keys, **in_files)


@pytest.mark.parametrize("gap", [STRIP, np.s_[20:40, 55:75]])
def test_a_gap_in_a_smooth_galaxy_is_filled_with_its_light_and_white_noise(gap):
    rms = np.sqrt(SKY_RMS_NMGY**2 + LIGHT / ELECTRONS_PER_NMGY)
    parents = [parent_of(noisy(LIGHT, np.random.default_rng(seed)), gap) for seed in range(30)]
    residuals = np.array([(one.stamp.image - LIGHT) / rms for one in parents])
    inside = residuals[:, *gap]
    assert abs(inside.mean() - residuals.mean()) < 0.05
    assert inside.std() == pytest.approx(1, abs=0.03)
    assert abs((inside[:, 1:] * inside[:, :-1]).mean() - inside.mean() ** 2) < 0.04
    assert abs((inside[1:] * inside[:-1]).mean() - inside.mean() ** 2) < 0.04
    assert np.mean([one.fit.profile.flux_nmgy for one in parents]) == pytest.approx(2000, rel=0.01)


def test_an_arm_goes_on_across_a_strip():
    arm = (
        np.exp(-(((np.arange(96) - 66) / 3) ** 2))[:, None] * np.exp(-(((np.arange(96) - 50) / 15) ** 2)) / 3
    )
    parent = parent_of(noisy(LIGHT + arm, np.random.default_rng(0)), STRIP)
    assert (parent.stamp.image - LIGHT)[65:68, 54:57].mean() > 0.6 * arm[65:68, 54:57].mean()


@pytest.mark.parametrize(
    ("gap", "recipe", "reason"),
    [
        (np.s_[16:46, 16:46], RECIPE, "900 of the central"),
        (np.s_[42:54, 42:54], RECIPE, "of its light"),
        (STRIP, FORMAT_1["default"], "192 of the central"),
    ],
)
def test_a_large_gap_or_a_lost_core_is_a_reject(gap, recipe, reason):
    with pytest.raises(UnusableImageError, match=reason):
        parent_of(noisy(LIGHT, np.random.default_rng(0)), gap, recipe)


def test_twins_and_simulated_galaxies_lose_the_same_pixels_and_all_are_flagged(tmp_path):
    prepare, image = stages(sky_library(tmp_path, {"": 0.03}), RECIPE), noisy(LIGHT, np.random.default_rng(0))
    parent = parent_of(image, STRIP)
    borrowed = conditions_from(CONDITIONS.of([conditions_row("a", parent.conditions)]))
    mock = Mock(image=blob(101, 9) * 300, pixel_scale_arcsec=0.2)
    made = [*prepare_pair(parent, *prepare, held_out=True), *prepare_simulated("b", mock, borrowed, *prepare)]
    assert all("filled" in one.measured["flags"].split() for one in made)
    assert "filled" not in parent_of(image, np.s_[:3]).columns(0.396, morphology=False)["flags"]
    image[30, 55] = image[30, 60] = 1
    seen = measure(image, borrowed[0]).stamp.image
    assert seen[30, 55] < 0.5 < seen[30, 60]


def test_few_real_spirals_are_lost_to_their_masked_neighbours(data):
    folder, lost, gaps = data / "cutouts/gzbuilder", 0, 0
    keys = {"psf": f"{folder}/psf/{{id}}.fits", "mask": f"{folder}/mask/{{id}}.fits"}
    for path in sorted(folder.glob("images/*.fits")):
        galaxy = read(str(path), path.stem, **keys)
        np.testing.assert_array_equal(np.isnan(galaxy.observation.image), fits.getdata(path) == 0)
        with suppress(UnusableImageError):
            TRANSFORM.crop(galaxy.observation.image)
            continue
        gaps += 1
        try:
            assert np.isfinite(measure_parent(path.stem, galaxy, TRANSFORM, 0.396, RECIPE).stamp.image).all()
        except UnusableImageError:
            lost += 1
    assert gaps > 65
    assert lost <= 5
