from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from builders import (
    ELECTRONS_PER_NMGY,
    PSF,
    SKY_RMS_NMGY,
    blob,
    conditions,
    moments,
    noisy,
    sky_library,
    stages,
)
from llrcore.errors import UnusableImageError
from llrcore.imaging.pixels import PixelTransform
from llrcore.imaging.sersic import Renderer, Sersic
from llrcore.observe.measure import measure, measure_parent
from llrcore.observe.observer import Observer
from llrcore.observe.prepare import prepare_closure, prepare_controls, prepare_pair, prepare_simulated
from llrcore.observe.recipes import FORMAT_1, METHOD_VERSION, RECIPES
from llrcore.simulations.noise_free import Mock
from llrcore.surveys.observations import Observation
from llrcore.surveys.reading import GalaxyImage
from llrcore.surveys.settings import Survey

TRUTH = Sersic(flux_nmgy=400, re_px=7, n=2.5, axis_ratio=0.5, angle_rad=1, x_px=1.3, y_px=-0.6)
CATALOG = {"mag": 15.0, "re_arcsec": 4.0, "sersic_n": 1.0, "axis_ratio": 0.8, "angle_deg": 30.0}
RELEASED = {
    "default": {
        "observed": -2.14084,
        "repeat": -2.083117,
        "twin": -2.232624,
        "simulated": -2.630858,
        "simulated again": -2.651451,
        "empty_sky": -0.020297,
        "particle_sampled": -2.137066,
        "blurred": -1.855742,
        "psf_width": -2.082056,
        "centring": -1.998619,
        "sky_level": -2.145658,
        "zero_point": -1.93984,
    },
    "paper": {
        "observed": -21.338366,
        "repeat": -22.299427,
        "twin": -18.373551,
        "simulated": -24.301527,
        "simulated again": -24.391476,
        "empty_sky": -0.620362,
        "particle_sampled": -18.941626,
        "blurred": -18.676642,
        "psf_width": -20.589723,
        "centring": -20.101476,
        "sky_level": -21.387001,
        "zero_point": -19.664971,
    },
}


@pytest.fixture(scope="module")
def sky(tmp_path_factory):
    return sky_library(tmp_path_factory.mktemp("sky"), {"field": 0.04}, psf=blob(51, 3))


def preparation(sky, recipe="default", **options):
    return stages(sky, FORMAT_1[recipe], Survey().softening_nmgy, **options)


def measured(prepare, number=0, catalog=None):
    image = noisy(Renderer(PSF, (110, 110)).draw(TRUTH), np.random.default_rng(number)) + 5.8
    galaxy = GalaxyImage(Observation(image=image, electrons_per_nmgy=ELECTRONS_PER_NMGY), PSF, catalog)
    return measure_parent(str(number), galaxy, prepare[1].transform, 0.396, prepare[0].recipe)


def pair(prepare, number=0, **options):
    return prepare_pair(measured(prepare, number, **options), *prepare, held_out=True)


def test_the_twin_of_a_sersic_galaxy_differs_from_it_by_noise_alone(sky):
    prepare = preparation(sky)
    parents, twins = np.array(
        [[one.pixels[0] for one in pair(prepare, number)] for number in range(30)]
    ).swapaxes(0, 1)
    error = np.sqrt((parents.var(axis=0) + twins.var(axis=0)) / 30)
    assert np.mean(((parents - twins).mean(axis=0) / error) ** 2) < 1.25
    # The library's noise is 0.04; the twins have their parents' 0.03, and their shot noise.
    assert twins[:, :3].std(axis=0, ddof=1).mean() == pytest.approx(
        prepare[1].transform.sky_rms(SKY_RMS_NMGY), rel=0.04
    )
    assert twins.std(axis=0)[14:18, 14:18].mean() == pytest.approx(
        parents.std(axis=0)[14:18, 14:18].mean(), rel=0.2
    )


def test_fading_scales_the_structure_and_keeps_the_noise():
    rng, model = np.random.default_rng(0), Renderer(PSF, (96, 96)).draw(replace(TRUTH, flux_nmgy=4000))
    galaxy = measure(noisy(model * (1 + 0.2 * np.sin(np.arange(96) / 2)), rng), conditions())
    faded, transform = galaxy.faded(0.75, rng), PixelTransform(5.0)
    change = faded.residuals(transform)["residual_medium"] - galaxy.residuals(transform)["residual_medium"]
    assert change == pytest.approx(np.log(0.75), abs=0.02)
    assert np.diff(faded.stamp.image[:10]).std() == pytest.approx(
        np.diff(galaxy.stamp.image[:10]).std(), rel=0.05
    )


def test_a_twin_can_follow_catalogue_values(sky):
    prepare = preparation(sky)
    twin = pair(prepare, catalog=CATALOG)[1]
    for name in ("mag", "re_arcsec", "sersic_n", "axis_ratio"):
        assert twin.measured[name] == pytest.approx(CATALOG[name], rel=0.02)
    with pytest.raises(UnusableImageError, match="re_arcsec is nan"):
        measured(prepare, catalog=CATALOG | {"re_arcsec": np.nan})


def test_a_simulated_galaxy_borrows_its_conditions(sky):
    mock = Mock(image=blob(101, 5) * 300, pixel_scale_arcsec=0.2)
    donors = [conditions(offset_px=(3.0, -1.0), sky_rms_nmgy=0.025)]
    (sample, repeat), (again,) = (
        prepare_simulated("7", mock, donors, *preparation(sky), repeat=flag) for flag in (True, False)
    )
    np.testing.assert_array_equal(sample.pixels, again.pixels)
    assert not np.array_equal(sample.pixels, repeat.pixels)
    expected = {"mag": 16.307, "re_arcsec": 1.177, "sersic_n": 0.5, "axis_ratio": 1, "noise_nmgy": 0.025}
    assert {name: sample.measured[name] for name in expected} == pytest.approx(expected, rel=0.05)
    assert sample.pixels[0, :8].std() == pytest.approx(0.025 / 2 / Survey().softening_nmgy, rel=0.1)
    # A network pixel covers two survey pixels, so its centre lies a quarter of it further on.
    assert moments(sample.pixels[0] * sample.footprint)[:2] == pytest.approx((1.25, -0.75), abs=0.05)


def test_a_simulated_galaxy_is_not_lost_to_one_unlucky_draw(sky):
    mock = Mock(image=blob(101, 5) * 300, pixel_scale_arcsec=0.2)
    hidden = conditions(offset_px=(20.0, 0.0))
    for number in range(12):
        (image,) = prepare_simulated(str(number), mock, [hidden, *[conditions()] * 3], *preparation(sky))
        assert image.measured["mag"] < 17
    with pytest.raises(UnusableImageError):
        prepare_simulated("0", mock, [hidden], *preparation(sky))


def snapshot(prepare):
    """Project every kind of image on a fixed pattern, so that each pixel's sky and noise counts."""
    galaxy, mock = measured(prepare), Mock(image=blob(101, 5) * 300, pixel_scale_arcsec=0.2)
    images = {
        **dict(zip(("observed", "twin"), pair(prepare), strict=True)),
        "repeat": prepare[1].turned(galaxy.id, galaxy.stamp.image),
        **dict(
            zip(
                ("simulated", "simulated again"),
                prepare_simulated("7", mock, [conditions()], *prepare, repeat=True),
                strict=True,
            )
        ),
        **prepare_controls(galaxy, *prepare),
    }
    pattern = np.sin(np.arange(32 * 32) ** 2).reshape(32, 32)
    return {name: float((image.pixels * pattern).sum()) for name, image in images.items()}


@pytest.mark.parametrize("recipe", RELEASED)
def test_regression_the_released_recipes_give_the_released_pixels(sky, recipe):
    """A snapshot, not a known answer. Stored references rest on these pixels, so it never changes."""
    now = snapshot(preparation(sky, recipe))
    assert {name: now[name] for name in RELEASED[recipe]} == pytest.approx(RELEASED[recipe], abs=5e-5)


def test_the_method_version_belongs_to_these_recipes():
    """Tasks are keyed by the version, so a change to RECIPES must raise it."""
    choices = {"sky_noise": "correlated", "missing_pixels": "fill"}
    assert (5, {name: replace(one, **choices) for name, one in FORMAT_1.items()}) == (METHOD_VERSION, RECIPES)


def test_the_papers_recipe_takes_the_psf_and_noise_of_the_sky(sky):
    default, paper = (pair(prepare)[1] for prepare in (preparation(sky), preparation(sky, "paper")))
    assert paper.pixels.shape == (10, 32, 32)
    assert paper.pixels.max() < 0.7 * default.pixels.max()


def test_the_second_opinion_measures_the_same_images(sky):
    prepare = preparation(sky, morphology=True)
    values = pair(prepare)[0].measured
    assert 2.8 < values["concentration"] < 4
    assert abs(values["asymmetry"]) < 0.1


def closure_error(sky, observer_kind=Observer):
    """Return how far a profile's peak by the simulations' path, which turns it, lies from its twin's."""
    observer, pixeliser = preparation(sky)
    galaxy, observer = measured((observer, pixeliser)), observer_kind(**vars(observer))
    ratios = []
    for seed in range(12):
        pixeliser = replace(pixeliser, seed=seed)
        twin = prepare_pair(galaxy, observer, pixeliser, held_out=True)[1]
        ratios.append(
            prepare_closure(galaxy, observer, pixeliser)["closure"].pixels.max() / twin.pixels.max()
        )
    return abs(np.mean(ratios) - 1)


def test_closure_repeats_the_twin_unless_the_simulations_path_is_wrong(sky):
    class Blurring(Observer):
        def observe(self, mock, exposure):
            return super().observe(replace(mock, image=ndimage.gaussian_filter(mock.image, 2)), exposure)

    assert closure_error(sky) < 0.02 < 0.1 < closure_error(sky, Blurring)


def test_controls_whose_fit_changes_are_fitted_again(sky):
    prepare = preparation(sky)
    galaxy = measured(prepare)
    own, controls = prepare[1].measured("7", galaxy), prepare_controls(galaxy, *prepare)
    assert controls["blurred"].measured["sersic_n"] < 0.9 * own.measured["sersic_n"]
    assert controls["zero_point"].measured == {"mag": pytest.approx(own.measured["mag"] + 0.1)}
    change = (controls["missing_cores"].pixels - own.pixels)[0]
    assert change[15:17, 15:17].mean() < -0.05 * own.pixels.max()
    assert np.abs(change[:6]).max() < 1e-6


@pytest.mark.parametrize("index", [0.499999999999999, 0.500000000000001])
def test_an_index_that_galsim_cannot_draw_gives_the_same_twin(sky, index):
    awkward, plain = (pair(preparation(sky), catalog=CATALOG | {"sersic_n": n})[1] for n in (index, 0.5))
    np.testing.assert_allclose(awkward.pixels, plain.pixels, atol=0.01 * plain.pixels.max())


def test_a_twin_that_cannot_be_fitted_is_flagged_and_has_no_properties(sky):
    twin = pair(preparation(sky), catalog=CATALOG | {"mag": 30})[1]
    assert twin.measured == {"flags": "fit_failed"}


@pytest.mark.parametrize(
    ("changes", "flags"), [({}, ""), ({"re_px": 0.6, "n": 1}, "unresolved"), ({"n": 0.2}, "at_bound")]
)
def test_doubtful_fits_are_flagged(changes, flags):
    image = noisy(Renderer(PSF, (96, 96)).draw(replace(TRUTH, **changes)), np.random.default_rng(0))
    assert measure(image, conditions()).columns(0.396, morphology=False)["flags"] == flags
